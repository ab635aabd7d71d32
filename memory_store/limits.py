"""The size of every input, and the check that enforces it."""

from ltm.memory_store.errors import InvalidInputError

FACT_CHARS = 10_000
MESSAGE_CHARS = 200_000
USER_CHARS = 200
FILE_BYTES = 100_000_000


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
