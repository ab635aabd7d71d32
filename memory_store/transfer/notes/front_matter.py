"""What a note's front matter gives its facts."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.facts.labels import checked_labels
from ltm.memory_store.records import Labels
from ltm.memory_store.transfer.dates import earliest_past_time, past_time
from ltm.memory_store.transfer.items import Note
from ltm.memory_store.transfer.rows import EXPIRY_FIELDS, TIME_FIELDS, last_day

_TIME_FIELDS = ("modified", *TIME_FIELDS)
_LONGEST_VALUE, _MOST_VALUES = 1_000, 50


class FrontMatter(NamedTuple):
    title: str
    at: datetime | None
    labels: Labels | None
    notes: list[Note]


def read_front_matter(front: Mapping[str, Any]) -> FrontMatter:
    title, name = (value if isinstance(value := front.get(key), str) else "" for key in ("title", "name"))
    is_a_slug = name == name.lower() and " " not in name  # such as user_profile, which only labels the file
    stamps = [str(front[key]) for key in _TIME_FIELDS if front.get(key)]
    at = next(filter(None, map(past_time, stamps)), None)
    notes = []
    if stamps and not at:
        at = next(filter(None, map(earliest_past_time, stamps)), None)
        what = "taken at their earliest reading, as unclear" if at else "left out, as unclear or in the future"
        notes.append(Note(f"Dates of front matter {what}", stamps[0]))
    expiry = next((front[key] for key in EXPIRY_FIELDS if front.get(key)), None)
    try:
        labels = checked_labels(_tags(front.get("tags")), dict(_metadata(front)), last_day(expiry))
    except InvalidInputError as error:
        raise InvalidInputError(f"in its front matter: {error}") from None
    return FrontMatter(title or name * (not is_a_slug), at, labels, notes)


def _tags(given: object) -> list[str]:
    listed = given.split("," if "," in given else None) if isinstance(given, str) else given
    return (
        [tag.strip("# ") for tag in listed if isinstance(tag, str) and tag.strip("# ")]
        if isinstance(listed, list)
        else []
    )


def _metadata(front: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    nested = front["metadata"] if isinstance(front.get("metadata"), dict) else {}
    for key, value in {**front, **nested}.items():
        values = value if isinstance(value, list) else [value]
        is_plain = len(values) <= _MOST_VALUES and all(isinstance(v, str) and len(v) <= _LONGEST_VALUE for v in values)
        if value and is_plain and key not in ("title", "tags", *_TIME_FIELDS, *EXPIRY_FIELDS):
            yield key, value
