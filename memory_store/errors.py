"""The errors that ltm raises. Each message names the cause and, where there is one, the remedy."""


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
    """A write was asked of an incognito memory."""


class QueueFullError(StoreError):
    """Too many messages wait to be learned from."""


class ModelError(LtmError):
    """A model cannot be fetched or reached, or gave no usable answer."""
