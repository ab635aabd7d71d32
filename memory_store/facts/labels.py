"""A fact's tags, metadata and expiry: how they are checked, combined and filtered by."""

import csv
import io
import json
import unicodedata
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from typing import Any, TypeVar

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.records import Fact, Labels, with_offset

F = TypeVar("F", bound=Fact)
Tags = str | Iterable[str] | None
Day = date | str | None


def checked_tags(tags: object) -> tuple[str, ...]:
    given = limits.checked_texts(() if tags is None else tags, "A tag", limits.TAG_CHARS)
    distinct: dict[str, str] = {}
    for tag in given:
        if len(tag.splitlines()) > 1:
            raise InvalidInputError(f"The tag {tag!r} holds a line break.")
        distinct.setdefault(_tag_key(tag), tag)
    if len(distinct) > limits.TAGS:
        raise InvalidInputError(f"That makes {len(distinct):,} tags; the limit is {limits.TAGS} for a fact.")
    return tuple(distinct.values())


def checked_metadata(metadata: object) -> dict[str, Any]:
    """A copy, as it will be read back."""
    if metadata is None:
        return {}
    if not isinstance(metadata, Mapping):
        raise InvalidInputError(f"`metadata` must be a dict or a JSON object, not {type(metadata).__name__}.")
    _require_plain(metadata := dict(metadata), limits.METADATA_DEPTH)
    try:
        size = len((text := json.dumps(metadata, ensure_ascii=False, allow_nan=False)).encode())
    except (TypeError, ValueError) as error:
        raise InvalidInputError(f"`metadata` must hold only what JSON can: {error}.") from None
    if size > limits.METADATA_BYTES:
        raise InvalidInputError(f"`metadata` has {size:,} bytes as JSON; the limit is {limits.METADATA_BYTES:,}.")
    return dict(json.loads(text))


def parsed_metadata(text: str) -> dict[str, Any]:
    try:
        given = json.loads(text)
    except (RecursionError, ValueError):
        raise InvalidInputError(f'`metadata` is not a JSON object such as {{"ticket": 7}}: {text!r:.50}.') from None
    return checked_metadata(given)


def checked_expiry(day: object) -> date | None:
    """Of a time, the day as it is written."""
    if isinstance(day, date) and not isinstance(day, datetime):
        day = datetime.combine(day, time())
    try:
        day = datetime.fromisoformat(day.strip()) if isinstance(day, str) else day
    except ValueError:
        raise InvalidInputError(f"`expires` is not a date such as 2027-01-31: {day!r:.50}.") from None
    if day is not None and not isinstance(day, datetime):
        raise InvalidInputError(f"`expires` must be a date or ISO text, not {type(day).__name__}.")
    return day and day.date()


def checked_labels(tags: object, metadata: object, expires: object) -> Labels | None:
    labels = Labels(checked_tags(tags), checked_metadata(metadata), checked_expiry(expires))
    return None if labels == Labels() else labels


def labels_of(fact: Fact | None) -> Labels:
    return Labels(fact.tags, deepcopy(fact.metadata), fact.expires) if fact else Labels()


def has_labels(fact: Fact) -> bool:
    return bool(fact.tags or fact.metadata or fact.expires)


def with_labels(fact: F, labels: Labels) -> F:
    return replace(fact, tags=labels.tags, metadata=labels.metadata, expires=labels.expires)


def labelled(fact: F, more: Labels | None) -> F:
    """With these tags and keys as well as its own, and with this expiry if there is one."""
    if more is None:
        return fact
    tags, metadata = checked_tags(fact.tags + more.tags), checked_metadata(fact.metadata | more.metadata)
    return with_labels(fact, Labels(tags, metadata, more.expires or fact.expires))


def inheriting(heir: Fact, gone: Fact) -> Fact:
    """For a fact that takes the place of another. It keeps its own values and expiry."""
    return labelled(heir, Labels(gone.tags, gone.metadata | heir.metadata))


def have_same_labels(first: Fact, second: Fact) -> bool:
    return (first.tags, first.expires, keys_of(first)) == (second.tags, second.expires, keys_of(second))


def detached(fact: Fact, space: str | None) -> Fact:
    """For a caller, who may change its metadata without changing what the store holds."""
    metadata = deepcopy(fact.metadata) if fact.metadata else {}
    return Fact(
        fact.id, fact.text, fact.learned_at, fact.source, fact.replaces, fact.tags, metadata, fact.expires, space
    )


def keys_of(thing: Fact | Labels) -> frozenset[object]:
    """One for each tag and each entry of its metadata. Equal keys match in a filter."""
    return frozenset([*map(_tag_key, thing.tags), *((name, _hashable(v)) for name, v in thing.metadata.items())])


def split_tags(cell: str) -> list[str]:
    """From one line of CSV, which is how people write a list: `billing, vip`."""
    try:
        rows = list(csv.reader(io.StringIO(cell, newline=""), skipinitialspace=True))
    except csv.Error as error:
        raise InvalidInputError(f"The tags cannot be read: {error}.") from None
    return [tag for row in rows for tag in row if tag.strip()]


def joined_tags(tags: Iterable[str]) -> str:
    csv.writer(line := io.StringIO(), lineterminator="").writerow(tags)
    return line.getvalue()


@dataclass(frozen=True)
class Filter:
    """Which facts are wanted. All of its conditions must hold."""

    keys: frozenset[object] = frozenset()
    since: datetime | None = None
    until: datetime | None = None

    @classmethod
    def of(cls, tags: Tags = None, metadata: object = None, since: Day = None, until: Day = None) -> "Filter":
        keys = keys_of(Labels(checked_tags(tags), checked_metadata(metadata)))
        first, last = _moment(since, time.min, "`since`"), _moment(until, time.max, "`until`")
        if first and last and first > last:
            raise InvalidInputError("`since` is later than `until`.")
        return cls(keys, first, last)

    def matches(self, fact: Fact) -> bool:
        return self.covers(fact.learned_at) and (not self.keys or self.keys <= keys_of(fact))

    def covers(self, when: datetime) -> bool:
        return (self.since is None or self.since <= when) and (self.until is None or when <= self.until)

    def among(self, facts: list[F]) -> list[F]:
        return facts if self == ANY else list(filter(self.matches, facts))


ANY = Filter()


def _moment(given: object, time_of_a_day: time, what: str) -> datetime | None:
    if given is None:
        return None
    when = limits.checked_time(given.isoformat() if isinstance(given, date) else given, what)
    is_a_day = not isinstance(given, datetime) and len(str(given)) <= len("2026-03-10")
    return with_offset(datetime.combine(when.date(), time_of_a_day)) if is_a_day else when


def _tag_key(tag: str) -> str:
    return unicodedata.normalize("NFC", tag).casefold()


def _hashable(value: object) -> object:
    if isinstance(value, dict):
        return frozenset((name, _hashable(each)) for name, each in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return (bool, value) if isinstance(value, bool) else value  # to Python, True is 1


def _require_plain(value: object, depth: int) -> None:
    """JSON would turn a key that is a number into text without a word."""
    if not isinstance(value, dict | list | tuple):
        return
    if depth == 0:
        raise InvalidInputError(f"`metadata` is nested more than {limits.METADATA_DEPTH} levels deep.")
    if isinstance(value, dict) and not all(isinstance(name, str) for name in value):
        raise InvalidInputError("The keys of `metadata` must be text.")
    for each in value.values() if isinstance(value, dict) else value:
        _require_plain(each, depth - 1)
