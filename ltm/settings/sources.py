"""Where settings come from, and what a file in the working folder may not do with them.

That file may have come with somebody else's project, so an address in it gets no key that was set elsewhere.
"""

import io
import os
import re
from collections.abc import Mapping
from pathlib import Path

from ltm.memory_store import files
from ltm.memory_store.errors import InvalidInputError

_DOTENV = Path(".env")
_REFERENCE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_PLACES = ("HOME", "USERPROFILE", "PWD", "USER")
"""All that `.env` may read from the environment."""


def user_file() -> Path:
    import platformdirs

    return platformdirs.user_config_path("ltm", appauthor=False) / "settings.env"


class Sources:
    """By variable: what was given, then the environment, then `.env`, then the user's file."""

    def __init__(self, given: Mapping[str, object] | None = None, *, dotenv: bool = True) -> None:
        stated = {name: str(value) for name, value in (given or {}).items() if value is not None}
        self._given, self._own = stated, {**os.environ, **stated}
        self._dotenv, self._user = _read(_DOTENV) if dotenv else {}, _read(user_file())

    def get(self, variable: str) -> str | None:
        if variable in self._own:
            return self._own[variable]
        return self._in_dotenv(variable) if variable in self._dotenv else self._in_user_file(variable)

    def is_given(self, variable: str) -> bool:
        """By a flag or an argument, which the next command will not have."""
        return variable in self._given

    def without_dotenv(self, variable: str) -> str | None:
        return self._own[variable] if variable in self._own else self._in_user_file(variable)

    def ignore_in_dotenv(self, *variables: str) -> None:
        self._dotenv = {name: value for name, value in self._dotenv.items() if name not in variables}

    def origin(self, variable: str) -> str:
        """Where a variable that is set has its value from."""
        if variable in self._own:
            return "the command line" if variable in self._given else "the environment"
        return str(_DOTENV.absolute() if variable in self._dotenv else user_file())

    def folder_of(self, variable: str) -> Path:
        """Where a relative path in that variable starts."""
        return Path() if variable in self._own or variable in self._dotenv else user_file().parent

    def is_from_dotenv(self, variable: str, default: str = "") -> bool:
        """Whether it would have another value without `.env`."""
        if variable in self._own or variable not in self._dotenv:
            return False
        return (self._in_dotenv(variable) or default) != (self._in_user_file(variable) or default)

    def key_for(self, address: str, key: str, default_address: str = "") -> str | None:
        """The value of `key` that may be sent to where the variable `address` points."""
        if not self.is_from_dotenv(address, default_address):
            return self.get(key)
        if key not in self._dotenv and self.get(key):
            raise InvalidInputError(
                f"{_DOTENV.absolute()} sets {address}, and an address from .env gets only a key from the same file, "
                f"not the {key} that is set elsewhere. If you trust the address, add {key}= to .env, with its key "
                f"or with nothing; or set {address} where the key is."
            )
        return self._in_dotenv(key)

    def _in_dotenv(self, variable: str) -> str | None:
        def filled(reference: re.Match[str]) -> str:
            name = reference[1]
            if name != variable and name in self._dotenv:
                return self._dotenv[name]
            if name in os.environ and name not in _PLACES:
                raise InvalidInputError(
                    f"In {_DOTENV.absolute()}, {variable} refers to {name}. A file in the working folder may not "
                    "read the shell's variables: write the value there, or set it in the shell."
                )
            return _from_the_shell(reference)

        return _REFERENCE.sub(filled, self._dotenv[variable]) if variable in self._dotenv else None

    def _in_user_file(self, variable: str) -> str | None:
        return _REFERENCE.sub(_from_the_shell, self._user[variable]) if variable in self._user else None


def _from_the_shell(reference: re.Match[str]) -> str:
    return os.environ.get(reference[1], reference[2] or "")


def _read(path: Path) -> dict[str, str]:
    if not os.path.isfile(path):  # noqa: PTH113 (never raises)
        return {}
    from dotenv import dotenv_values

    text = files.decode(files.read_bytes(path), path.absolute())
    values = dotenv_values(stream=io.StringIO(text), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}
