"""Which titles and file names say something of the facts under them, and which dates in them date those."""

import re
from collections.abc import Sequence
from datetime import datetime

from ltm.memory_store.transfer.dates import past_time

# A title of only these words says no more than that this is a memory. Any other is kept, which costs only length.
_OF_ANY_TITLE = frozenset(
    "about added agents all chatgpt claude context daily facts gemini human index info information list long longterm "
    "me memories memory model my notes of profile readme saved stored term the user you your".split()
)
_FILE_NAME = re.compile(r"^(?:MEMORY|USER|CLAUDE|AGENTS|GEMINI)(?:\.local)?\.md\b[\s:–—-]*", re.IGNORECASE)
_DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?\.?[ ./](?:\d\d?|[^\W\d]{3,}\.?)[ ./]\d{4}|[A-Z][a-z]{2,8}\.? \d\d?,? \d{4}"
)
_FIRST_YEAR_OF_NOTES = 2015


def says_nothing(title: str) -> bool:
    words = re.findall(r"[^\W_]+", _FILE_NAME.sub("", title).casefold())
    return _OF_ANY_TITLE.issuperset(words) and bool(words or _FILE_NAME.match(title))


def as_an_opening(title: str) -> str:
    return _FILE_NAME.sub("", title).rstrip(":：. ")


def title_of_a_path(parts: Sequence[str]) -> str:
    """In a folder of notes, only its path may say that People/ola.md is about Ola."""
    path = re.sub(r"(\d{4})/(\d\d)/(\d\d)\b", r"\1-\2-\3", "/".join(parts))
    names = (re.sub(r" [\da-f]{32}$", "", name).replace("_", " ") for name in path.split("/"))  # Notion adds an id
    return ": ".join(name for name in names if len(name) > name.isascii() and not says_nothing(name))


def date_in(text: str) -> datetime | None:
    """When it was noted. Not a birthday, the day of a plan, or the date in "Ola (born 2019-03-04)"."""
    if not (match := _DATE.search(text)) or re.search(r"\([^)]*\w\W*$", text[: match.start()]):
        return None
    return when if (when := past_time(match[0])) and when.year >= _FIRST_YEAR_OF_NOTES else None
