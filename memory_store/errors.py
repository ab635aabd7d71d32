"""The errors that ltm raises. Each message names the cause and, where there is one, the remedy."""

import sys


class LtmError(Exception):
    """Base of every error that ltm raises on purpose."""


class InvalidInputError(LtmError, ValueError):
    """An argument or setting is malformed or past its limit."""


class NotFoundError(LtmError, LookupError):
    """No single fact or change matches what was named."""


class StoreError(LtmError):
    """A file cannot be read or written, or a change cannot be made. Memory is as it was."""


class ConflictError(StoreError):
    """Memory has changed in a way that rules this change out."""


class ReadOnlyError(StoreError):
    """A write was asked of an incognito memory, or of a space that was given for reading."""

    def __init__(self, message: str = "Incognito: memory is read, and nothing is written.") -> None:
        super().__init__(message)


class QueueFullError(StoreError):
    """Too many messages wait to be learned from."""


class ModelError(LtmError):
    """A model cannot be fetched or reached, or gave no usable answer."""


_TYPES = (
    (InvalidInputError, "invalid_request"),
    (ReadOnlyError, "forbidden"),
    (NotFoundError, "not_found"),
    (ConflictError, "conflict"),
    (QueueFullError, "too_many_requests"),
    (ModelError, "model_error"),
)


def type_of(error: Exception) -> str:
    """Its name in JSON, on the command line and over HTTP."""
    return next((name for kind, name in _TYPES if isinstance(error, kind)), "store_error")


class ToolsUnsupportedError(ModelError):
    """The endpoint refuses requests that carry tools."""


class UnusableAnswerError(ModelError):
    """The model was reached, but made nothing of this message, and is unlikely to on another day."""


class ContextOverflowError(ModelError):
    """The prompt was too long. The client has lowered its limit, so a prompt built afresh will be shorter."""


def explained(error: Exception) -> str:
    """For a notice. The message of an error that is not ltm's own may quote anything."""
    return str(error) if isinstance(error, LtmError) else f"Something failed unexpectedly ({type(error).__name__})."


def needs_extra(what: str, extra: str) -> str:
    """This interpreter's pip finds ltm installed, from a clone or a wheel, and fetches only what the extra adds."""
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return f'{what} needs the extra `{extra}`. Install it with: {python} -m pip install "autogen-ltm[{extra}]"'
