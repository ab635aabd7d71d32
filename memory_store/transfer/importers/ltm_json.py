"""ltm's own JSON export: facts, with their history, pins and conversations."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, Field, TypeAdapter, ValidationError, model_validator

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.facts.labels import checked_labels
from ltm.memory_store.records import Change, Labels, Origin, Reason
from ltm.memory_store.transfer.export import JSON_VERSION
from ltm.memory_store.transfer.importers.base import FACT_ID, Imported, OptionalText, Source
from ltm.memory_store.transfer.importers.json_chats import read_conversations
from ltm.memory_store.transfer.importers.json_facts import add_facts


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


def read(source: Source) -> Imported | None:
    whole, *more = source.json_items or [None]
    if more or not isinstance(whole, dict) or "ltm_export" not in whole:
        return None
    if str(version := whole["ltm_export"]) != str(JSON_VERSION):
        raise InvalidInputError(f"it has export version {version}, and this ltm reads version {JSON_VERSION}.")
    conversations, pins = whole.get("conversations"), whole.get("pins")
    found = read_conversations(conversations if isinstance(conversations, list) else [], is_our_export=True)
    found.is_of_a_space = bool(whole.get("space"))
    found.history = _history(whole.get("history") or [])
    found.pins = {fact_id: pinned is True for fact_id, pinned in pins.items()} if isinstance(pins, dict) else {}
    add_facts(found, whole.get("facts", []), limits.MESSAGE_CHARS)  # a hand edit may have made a long one
    return found


def _history(given: object) -> list[Change]:
    try:
        rows = TypeAdapter(list[_Change]).validate_python(given)
    except ValidationError as error:
        number = int([*error.errors()[0]["loc"], 0][0]) + 1
        raise InvalidInputError(f"history entry {number} is not as `ltm export` wrote it.") from None
    if len({row.id for row in rows}) < len(rows):
        raise InvalidInputError("two history entries have the same id.")
    return TypeAdapter(list[Change]).validate_python([row.model_dump() for row in rows])
