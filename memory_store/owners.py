"""Whose a memory is, a user's or a space's, and who may do what with a space."""

import hashlib
import shlex
from collections.abc import Mapping
from typing import Literal, NamedTuple

from ltm.memory_store import limits
from ltm.memory_store.errors import InvalidInputError

DEFAULT_USER = "default"
Grant = Literal["read", "write"]
Grants = Mapping[str, Grant]
"""By the name of the space. Whoever may write may also read."""
_GRANTS: dict[str, Grant] = {"read": "read", "write": "write"}


class Owner(NamedTuple):
    name: str
    is_space: bool = False

    def __str__(self) -> str:
        return f"the space {self.name}" if self.is_space else self.name

    @property
    def space(self) -> str | None:
        return self.name if self.is_space else None

    @property
    def flag(self) -> str:
        """For the end of a command in a hint, which would otherwise work on the default user's memory."""
        if self == Owner(DEFAULT_USER):
            return ""
        return f" --{'space' if self.is_space else 'user'} {shlex.quote(self.name)}"

    def checked(self) -> "Owner":
        return Owner((checked_space if self.is_space else checked_user)(self.name), self.is_space)


def private_ending(user: str) -> str:
    """A space whose name ends so holds this user's words alone, and is erased with them. The hook makes such spaces."""
    return "-" + hashlib.sha256(user.encode(errors="replace")).hexdigest()[:8]


def checked_user(user: str) -> str:
    return _checked_name(user, "The user name")


def checked_space(space: str) -> str:
    name = _checked_name(space, "The space's name")
    if "," in name or name.endswith((":read", ":write")) or len(name.splitlines()) > 1:
        raise InvalidInputError(f"A space's name has no comma, line break or ending :read or :write, unlike {name!r}.")
    return name


def checked_grants(given: object, default: Grant | None) -> dict[str, Grant]:
    """From `NAME`, `NAME:read` or `NAME:write`: a list of them, a text with commas between them, or a dict."""
    if isinstance(given, Mapping):
        given = [f"{name}:{_grant(grant)}" for name, grant in given.items()]
    items = [] if given is None or given == "" else limits.checked_texts(given, "A space's name", limits.MESSAGE_CHARS)
    grants: dict[str, Grant] = {}
    for item in (each.strip() for text in items for each in text.split(",")):
        name, colon, ending = item.rpartition(":")
        name, grant = (name, _GRANTS[ending]) if colon and ending in _GRANTS else (item, default)
        if grant is None:
            raise InvalidInputError(f"Give a space as NAME:read or NAME:write, not as {item[:100]!r}.")
        if grants.setdefault(checked_space(name), grant) != grant:
            raise InvalidInputError(f'The space "{name}" is given both for reading only and for writing.')
    if len(grants) > limits.SPACES:
        raise InvalidInputError(f"That makes {len(grants):,} spaces; the limit is {limits.SPACES} at a time.")
    return grants


def _grant(given: object) -> Grant:
    if not isinstance(given, str) or given not in _GRANTS:
        raise InvalidInputError(f"A space is given for read or write, not for {given!r:.50}.")
    return _GRANTS[given]


def _checked_name(name: str, what: str) -> str:
    if isinstance(name, str) and name.strip() and name.replace("\ufeff", " ").strip() != name.replace("\ufeff", " "):
        raise InvalidInputError(f"{what} {name[: limits.USER_CHARS]!r} begins or ends with a space.")
    return limits.checked_text(name, what, limits.USER_CHARS)
