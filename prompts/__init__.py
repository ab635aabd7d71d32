"""One file a prompt. A file of the same name in the user's prompts folder takes its place."""

import re
from pathlib import Path
from string import Template

from ltm.memory_store import files
from ltm.memory_store.errors import InvalidInputError

_OWN_FOLDER = Path(__file__).parent
_OPENS_A_TAG = re.compile(r"<(?=\s*/?\s*(?:memory|message|notes|earlier|changes|dates)\b)", re.IGNORECASE)


class Prompts:
    def __init__(self, overrides: Path | None = None) -> None:
        paths = {path.stem: path for path in _OWN_FOLDER.glob("*.txt")}
        self._templates = {name: _read(path) for name, path in paths.items()}
        if overrides and not overrides.is_dir():
            raise InvalidInputError(f"The prompts folder {overrides} does not exist.")
        for path in sorted(overrides.glob("*.txt")) if overrides else ():
            if path.stem not in paths:
                raise InvalidInputError(f"{path} replaces no prompt; the prompts are {', '.join(sorted(paths))}.")
            template, allowed = _read(path), self._templates[path.stem].get_identifiers()
            if unknown := sorted(set(template.get_identifiers()) - set(allowed)):
                raise InvalidInputError(
                    f"{path} uses ${unknown[0]}; this prompt has {', '.join(allowed) or 'no variables'}."
                )
            self._templates[path.stem] = template

    def __call__(self, name: str, **values: str) -> str:
        return self._templates[name].safe_substitute(values).strip()


def as_data(text: str) -> str:
    """Text that stays on its line and cannot close the block that it is put in."""
    return " ".join(text.replace("<", "&lt;").split())


def as_block(text: str) -> str:
    """Text that cannot close its block, and is otherwise as it was, so that a model can quote it."""
    return _OPENS_A_TAG.sub("&lt;", text)


def _read(path: Path) -> Template:
    return Template(files.decode(files.read_bytes(path), path).replace("\r\n", "\n"))
