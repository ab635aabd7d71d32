"""What an importer is given and what it returns."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, ValidationError

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.facts.labels import checked_labels, labelled, parsed_metadata, split_tags
from ltm.memory_store.messages.conversations import ImportedConversation
from ltm.memory_store.records import Change, Fact, Labels, with_offset

JSON_SUFFIXES = (".json", ".jsonl")
TEXT_FIELDS = ("text", "memory", "fact", "facts", "memories")
FACT_ID = "^f[0-9a-f]{7}$"
_NOT_SPACE = re.compile(r"\S")


@dataclass
class Source:
    text: str
    suffix: str
    """In lower case, such as ".csv". The content tells the format, and this decides where that leaves doubt."""

    @cached_property
    def json_items(self) -> list[Any] | None:
        """None if it is not JSON."""
        is_json = self.suffix in JSON_SUFFIXES or re.match(r'\s*(\{\s*["}]|\[\s*[{"\]])', self.text)
        return parse_json_items(self.text) if is_json else None


def parse_json_items(text: str) -> list[Any]:
    """The items of an array; or one document, or several in a row as in JSON Lines."""
    documents, end, decoder = [], 0, json.JSONDecoder()
    try:
        while start := _NOT_SPACE.search(text, end):
            document, end = decoder.raw_decode(text, start.start())
            documents.append(document)
    except json.JSONDecodeError as error:
        raise InvalidInputError(f"line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise InvalidInputError("its JSON is nested too deeply, or holds too long a number.") from None
    return documents[0] if len(documents) == 1 and isinstance(documents[0], list) else documents


def _text_or_none(value: object) -> str | None:
    is_blank = not isinstance(value, str) or not value.strip()
    return None if is_blank else limits.checked_text(value, "A text", limits.MESSAGE_CHARS)


OptionalText = Annotated[str | None, BeforeValidator(_text_or_none)]


class _Row(BaseModel):
    text: str = Field(validation_alias=AliasChoices(*TEXT_FIELDS))
    id: Annotated[str, BeforeValidator(lambda value: str(value).strip())] = ""
    source: OptionalText = None
    replaces: OptionalText = None


@dataclass
class Imported:
    facts: list[Fact] = field(default_factory=list)
    """A fact that brings no id has an empty one."""
    conversations: list[ImportedConversation] = field(default_factory=list)
    history: list[Change] = field(default_factory=list)
    pins: dict[str, bool] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """For the user: what was left out or guessed."""
    is_of_a_space: bool = False

    def add_fact(self, fields: Mapping[str, Any], where: str, limit: int = limits.FACT_CHARS) -> None:
        """`fields` has `text`, and perhaps the other fields of a `Fact`. `where` is such as "line 3"."""
        try:
            row = _Row.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            wrong = f"a wrong `{first['loc'][0]}`: {first['msg'].removeprefix('Value error, ').rstrip('.')}"
            problem = "no `text` or `memory`" if first["type"] == "missing" else wrong
            raise InvalidInputError(f"{where} has {problem}.") from None
        stamp = fields.get("learned_at") or fields.get("updated_at") or fields.get("created_at")
        try:
            learned_at = with_offset(datetime.fromisoformat(str(stamp).strip()) if stamp else None)
        except (OverflowError, ValueError):
            # Spreadsheets rewrite dates in the local order, and 01/02 cannot be told from 02/01.
            self.notes.append(f"{where}: {stamp!r} is not an ISO date such as 2026-03-09, so the fact is dated today.")
            learned_at = with_offset()
        text = limits.checked_text(row.text, f"the fact in {where}", limit)
        fact = Fact(row.id if re.match(FACT_ID, row.id) else "", text, learned_at, row.source, row.replaces)
        try:
            self.facts.append(labelled(fact, _labels(fields)))
        except InvalidInputError as error:
            raise InvalidInputError(f"in {where}: {error}") from None

    def for_a_space(self) -> "Imported":
        """Every reader of a space can export it, so it gets nobody's own words, and no user's forgotten facts."""
        facts = [replace(fact, source=None, replaces=None) if not self.is_of_a_space else fact for fact in self.facts]
        is_cut = not self.is_of_a_space and (self.conversations or self.history or facts != self.facts)
        notes = ["A space takes only the facts, so conversations, history and sources were left out."] * bool(is_cut)
        return Imported(facts, [], self.history if self.is_of_a_space else [], self.pins, self.notes + notes)


def _labels(fields: Mapping[str, Any]) -> Labels | None:
    """mem0 has names of its own, and a table holds them as text."""
    given = {name: value for name, value in fields.items() if not isinstance(value, str) or value.strip()}
    tags, metadata = given.get("tags") or given.get("categories"), given.get("metadata")
    if isinstance(metadata, str):
        metadata = parsed_metadata(metadata)
    tags = split_tags(tags) if isinstance(tags, str) else tags
    return checked_labels(tags, metadata, given.get("expires") or given.get("expiration_date"))
