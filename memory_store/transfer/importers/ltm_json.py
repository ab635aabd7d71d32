"""ltm's own JSON export: facts, with their history, pins and conversations."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError, model_validator

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.facts.labels import checked_labels
from ltm.memory_store.records import Change, Labels, Origin, Reason
from ltm.memory_store.transfer.chats import read_conversation
from ltm.memory_store.transfer.export import JSON_VERSION
from ltm.memory_store.transfer.importers.base import Importer
from ltm.memory_store.transfer.items import Item, Past
from ltm.memory_store.transfer.rows import FACT_ID, read_row
from ltm.memory_store.transfer.source import Source


def _text_or_none(value: object) -> str | None:
    is_blank = not isinstance(value, str) or not value.strip()
    return None if is_blank else limits.checked_text(value, "A text", limits.MESSAGE_CHARS)


OptionalText = Annotated[str | None, BeforeValidator(_text_or_none)]


def _checked(labels: Labels | None) -> Labels | None:
    return labels and checked_labels(labels.tags, labels.metadata, labels.expires)


class _Edit(BaseModel):
    fact_id: str = Field(pattern=FACT_ID)
    before: OptionalText = None
    after: OptionalText = None
    reason: Reason | None = None
    labels: Annotated[Labels | None, AfterValidator(_checked)] = None

    @model_validator(mode="after")
    def _has_a_text(self) -> Self:
        if not (self.before or self.after):
            raise ValueError
        return self


class _Change(BaseModel):
    id: int
    at: Annotated[datetime, AfterValidator(lambda at: limits.checked_time(at, "`at`"))]
    origin: Origin
    edits: list[_Edit]
    said: OptionalText = None
    undoes: int | None = None
    by: OptionalText = None


class LtmJson(Importer):
    name = "ltm's JSON export"

    def recognises(self, source: Source) -> bool:
        return source.has("ltm_export")

    def read(self, source: Source) -> Iterator[Item]:
        whole, *more = source.items()
        if more:
            raise InvalidInputError("it holds several exports in a row. Give each a file of its own.")
        if str(version := whole["ltm_export"]) != str(JSON_VERSION):
            raise InvalidInputError(f"it has export version {version}, and this ltm reads version {JSON_VERSION}.")
        facts, conversations, pins = whole.get("facts", []), whole.get("conversations"), whole.get("pins")
        if not isinstance(facts, list):
            raise InvalidInputError("its `facts` are not a list.")
        pinned = {fact_id: value is True for fact_id, value in pins.items()} if isinstance(pins, dict) else {}
        yield Past(_history(whole.get("history") or []), pinned, bool(whole.get("space")))
        for number, row in enumerate(facts, 1):
            yield from read_row(row, f"item {number}", limit=limits.MESSAGE_CHARS)  # a hand edit may be long
        yield from self.each(
            conversations if isinstance(conversations, list) else [],
            "conversation",
            lambda each: read_conversation(each, each["messages"], is_our_export=True),
        )


def _history(given: object) -> list[Change]:
    try:
        rows = TypeAdapter(list[_Change]).validate_python(given)
    except ValidationError as error:
        number = int([*error.errors()[0]["loc"], 0][0]) + 1
        raise InvalidInputError(f"history entry {number} is not as `ltm export` wrote it.") from None
    if len({row.id for row in rows}) < len(rows):
        raise InvalidInputError("two history entries have the same id.")
    return TypeAdapter(list[Change]).validate_python([row.model_dump() for row in rows])
