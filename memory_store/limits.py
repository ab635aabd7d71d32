"""The size of every input, and the check that enforces it."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.records import with_offset

FACT_CHARS = 10_000
MESSAGE_CHARS = 200_000
USER_CHARS = 200
NAME_CHARS = 500
TAGS, TAG_CHARS = 100, 200
METADATA_BYTES, METADATA_DEPTH = 16_000, 20
SPACES = 100
HITS = 10_000
CONTEXT_TOKENS, MOST_CONTEXT_TOKENS = 1_000, 2_000_000
"""What memory may take in another program's prompt, by default and at most."""
MESSAGES_LEARNED = 1_000
QUEUED = 500
ADDITIONS_PER_CALL = 200
REMOVALS_WITHOUT_ASKING = 3
"""In one turn; for an outside agent, whose turns cannot be seen, in one minute."""
FILE_BYTES = 100_000_000
JSON_BYTES, JSON_ITEM_CHARS = 20_000_000_000, 1_000_000_000
"""For a file of JSON or an archive within an archive, and for one item of a list, which is held in memory whole."""
IMPORTED_FILES, ARCHIVE_DEPTH = 20_000, 3


def checked_text(text: object, what: str, limit: int) -> str:
    """Return `text` without surrounding space, or refuse it."""
    if not isinstance(text, str):
        raise InvalidInputError(f"{what} must be text, not {type(text).__name__}.")
    if len(text) > limit:
        raise InvalidInputError(f"{what} has {len(text):,} characters; the limit is {limit:,}.")
    trimmed = text.replace("\ufeff", "").strip()
    if not trimmed:
        raise InvalidInputError(f"{what} is empty.")
    if "\0" in trimmed:
        raise InvalidInputError(f"{what} holds a NUL character.")
    try:
        # Under an ASCII locale, Python hands over UTF-8 arguments as escaped bytes.
        return trimmed.encode(errors="surrogateescape").decode()
    except UnicodeError:
        raise InvalidInputError(f"{what} is not valid Unicode; is the terminal set to UTF-8?") from None


def checked_texts(texts: object, what: str = "A fact", limit: int = FACT_CHARS) -> list[str]:
    """One text or several. A dict is neither, though it can be iterated."""
    several = texts if isinstance(texts, Iterable) and not isinstance(texts, str | bytes | Mapping) else [texts]
    return [checked_text(text, what, limit) for text in several]


def checked_number(number: object, what: str, least: int, most: int) -> int:
    if isinstance(number, bool) or not isinstance(number, int) or not least <= number <= most:
        raise InvalidInputError(f"{what} must be a whole number from {least} to {most:,}, not {number!r}.")
    return number


def checked_time(when: object, what: str) -> datetime:
    """`when`, or now, with its offset."""
    try:
        when = datetime.fromisoformat(when) if isinstance(when, str) else when
    except ValueError:
        raise InvalidInputError(f"{what} is not an ISO date or time: {when!r:.50}.") from None
    if when is not None and not isinstance(when, datetime):
        raise InvalidInputError(f"{what} must be a datetime or ISO text, not {type(when).__name__}.")
    if when is not None and not 1900 <= when.year <= 8000:
        raise InvalidInputError(f"{what} must be between the years 1900 and 8000.")
    return with_offset(when)


def storable(text: str) -> str:
    """JSON can hold NUL and half an emoji, which no database takes."""
    return text.replace("\0", "").encode(errors="replace").decode()


def fitted(message: str) -> str:
    """Another program's message, as a query that no check refuses."""
    return storable(message[:MESSAGE_CHARS])


def ends_of(message: str) -> str:
    """Another program's message, to learn from. Of one that is too long, the user's own words are at the two ends."""
    half = MESSAGE_CHARS // 2
    return fitted(message if len(message) <= MESSAGE_CHARS else f"{message[:half]}\n{message[1 - half :]}")
