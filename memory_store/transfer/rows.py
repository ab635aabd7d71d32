"""Turns a row of a table, or an object of JSON, into a fact. Programs have several names for each field."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import Any

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.facts.labels import checked_labels, labelled, parsed_metadata, split_tags
from ltm.memory_store.records import ASSISTANT, Fact, Labels, with_offset
from ltm.memory_store.transfer.dates import UnclearDateError, earliest_past_time, read_time
from ltm.memory_store.transfer.items import AGENTS_OWN, DELETED, Account, Item, Note, Skipped

FACT_ID = "^f[0-9a-f]{7}$"
TEXT_FIELDS = ("text", "memory", "fact", "facts", "memories", "content")
TIME_FIELDS = tuple(
    "learned_at updated_at created_at timestamp create_time created_timestamp updated created date".split()
)
EXPIRY_FIELDS = ("expires", "expires_at", "expiry", "expiration_date")
_TAG_FIELDS = ("tags", "categories", "tag", "category")
_DELETED_FIELDS = ("is_deleted", "deleted", "deleted_at")
_STATE_FIELDS = ("event", "state", "status")
_GONE = ("delete", "deleted", "archived", "paused", "superseded")
_NO_VALUE = ("", "-", "n/a", "nan", "never", "none", "null")
_TRUE = ("true", "yes", "y", "x", "wahr", "vrai", "verdadero", "ja", "oui")
_ROLE_FIELDS = ("role", "attributed_to")
FIELDS = frozenset(("id", "source", "replaces", "metadata", "user_id", "agent_id")).union(
    TEXT_FIELDS, TIME_FIELDS, EXPIRY_FIELDS, _TAG_FIELDS, _DELETED_FIELDS, _STATE_FIELDS, _ROLE_FIELDS
)


def field_name(written: str) -> str:
    """`created_at` for "Created at" and `createdAt`."""
    return re.sub(r"[\s-]+|(?<=[a-z])(?=[A-Z])", "_", written.strip().strip("\"'").strip()).lower()


def fact_of(
    text: object, where: str, at: datetime | None = None, labels: Labels | None = None, limit: int = limits.FACT_CHARS
) -> Fact:
    """`where` is such as "line 3"."""
    return labelled(Fact("", limits.checked_text(text, f"the fact in {where}", limit), with_offset(at)), labels)


def read_row(row: object, where: str, *, order: str | None = None, limit: int = limits.FACT_CHARS) -> Iterator[Item]:
    """`order` is that of the file's dates."""
    named = {field_name(name): value for name, value in row.items()} if isinstance(row, Mapping) else {"text": row}
    fields = {name: v for name, v in named.items() if v is not None and (not isinstance(v, str) or v.strip())}
    metadata = fields.get("metadata")
    yield Account.of(fields.get("user_id", metadata.get("user_id") if isinstance(metadata, dict) else None))
    if any(_word(fields, name) in _TRUE or re.search("[1-9]", _word(fields, name)) for name in _DELETED_FIELDS) or any(
        _word(fields, name) in _GONE for name in _STATE_FIELDS
    ):
        yield Skipped(DELETED)
    elif any(_word(fields, name) in (ASSISTANT, "system") for name in _ROLE_FIELDS) or (
        "agent_id" in fields and "user_id" not in fields and all(_word(fields, name) != "user" for name in _ROLE_FIELDS)
    ):
        yield Skipped(AGENTS_OWN, str(_first(fields, TEXT_FIELDS) or ""))
    else:
        yield from _read_fields(fields, where, order, limit)


def _read_fields(fields: dict[str, Any], where: str, order: str | None, limit: int) -> Iterator[Item]:
    if (text := _first(fields, TEXT_FIELDS)) is None:
        raise InvalidInputError(f"{where} has no `text` or `memory`.")
    try:
        labels = _labels(fields, order)
    except InvalidInputError as error:
        raise InvalidInputError(f"in {where}: {error}") from None
    at, stamp = None, _first(fields, TIME_FIELDS)
    try:
        at = read_time(stamp, order) if stamp else None
    except UnclearDateError as error:
        at = earliest_past_time(stamp)
        yield Note(f"Dated {'by the earliest reading' if at else 'today'}, as the date {error}", f"{where}, {stamp}")
    if at and at > with_offset() + timedelta(1) and "learned_at" not in fields:
        at = None
        yield Note("Dated today, as the date is in the future", f"{where}, {stamp}")
    fact = fact_of(text, where, at, labels, limit)
    # ltm's own exports keep what has expired. mem0 no longer shows it.
    if "expiration_date" in fields and fact.has_expired():
        yield Skipped("expired", fact.text)
        return
    fact_id = str(fields.get("id")).strip()
    source, replaces = (
        limits.checked_text(value, f"`{name}` in {where}", limits.MESSAGE_CHARS) if isinstance(value, str) else None
        for name, value in (("source", fields.get("source")), ("replaces", fields.get("replaces")))
    )
    yield replace(fact, id=fact_id if re.match(FACT_ID, fact_id) else "", source=source, replaces=replaces)


def _labels(fields: Mapping[str, Any], order: str | None) -> Labels | None:
    """A table holds them as text."""
    tags, metadata, expiry = _first(fields, _TAG_FIELDS), fields.get("metadata"), _first(fields, EXPIRY_FIELDS)
    if isinstance(metadata, str):
        metadata = parsed_metadata(metadata)
    if isinstance(tags, str):
        is_a_list = re.fullmatch(r"""\[(['"].*['"])?\]""", tags.strip())  # as pandas writes one
        tags = re.findall(r"""['"](.+?)['"]\s*[,\]]""", tags) if is_a_list else split_tags(tags)
    return checked_labels(tags, metadata, last_day(expiry, order))


def last_day(given: object, order: str | None = None) -> date | None:
    if str(given).strip().lower() in _NO_VALUE:
        return None
    with suppress(ValueError):  # also of a year that the clock does not know
        return date.fromisoformat(str(given).strip())
    try:
        return read_time(given, order).date()
    except UnclearDateError as error:
        raise InvalidInputError(f"the expiry date {given!r:.50} {error}. Write it as in 2027-01-31.") from None


def _first(fields: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    return next((fields[name] for name in names if fields.get(name) not in (None, [])), None)


def _word(fields: Mapping[str, Any], name: str) -> str:
    return str(fields.get(name, "")).strip().lower()
