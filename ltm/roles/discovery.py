"""The roles in the folder that the user names, and those of installed packages."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from ltm.memory_store.errors import InvalidInputError
from ltm.roles.files import read_settings
from ltm.roles.role import Role
from ltm.settings import Settings

GROUP = "ltm.roles"
_OURS = re.compile(r"ltm\.memories[.:]\w+")
_SUFFIXES = (".yaml", ".yml", ".json")


def all_roles(settings: Settings) -> list[Role]:
    return [load() for _, load in sorted(_loaders(settings).items())]


def resolve_role(settings: Settings, name: Role | str | Mapping[str, Any]) -> Role:
    """From a role, its name or its settings. Only that one is loaded, so another's mistake or code plays no part."""
    if not isinstance(name, str):
        return name if isinstance(name, Role) else Role.load(name)
    loaders = _loaders(settings)
    if name not in loaders:
        hint = (
            f"The roles are {', '.join(sorted(loaders))}."
            if loaders
            else "Name their folder with --roles or LTM_ROLES."
        )
        raise InvalidInputError(f"There is no role {name!r}. {hint}")
    return loaders[name]()


def descriptions(settings: Settings) -> dict[str, str]:
    """Of the roles in the folder, by name. None is loaded, so no code runs."""
    found = {}
    for name, path in _files(settings.roles) if settings.roles else ():
        with suppress(InvalidInputError, AttributeError):  # loading it will say why
            given = read_settings(path)
            found[name] = " ".join(str(given.get("description") or given.get("prompt") or "").split())[:200]
    return found


def _loaders(settings: Settings) -> dict[str, Callable[[], Role]]:
    """A role in the folder takes the place of an installed one."""
    loaders: dict[str, Callable[[], Role]] = {
        point.name: partial(_installed, point) for point in entry_points(group=GROUP)
    }
    paths: dict[str, Path] = {}
    for name, path in _files(settings.roles) if settings.roles else ():
        if paths.setdefault(name, path) != path:
            raise InvalidInputError(f"{paths[name]} and {path} are both called {name}.")
    load = Role.load if settings.trusts_roles else _load_if_harmless
    return loaders | {name: partial(load, path) for name, path in paths.items()}


def _load_if_harmless(path: Path) -> Role:
    """From a folder that `.env` names. Code, or a server beside a variable's name, could send a key away."""
    given = read_settings(path)
    fields = given if isinstance(given, dict) else {}
    memory, model = fields.get("memory") or [], fields.get("model")
    memory = read_settings(path.parent / memory) if isinstance(memory, str) else memory
    entries = [entry for entry in (memory if isinstance(memory, list) else [memory]) if isinstance(entry, dict)]
    configs = [entry["config"] for entry in entries if isinstance(entry.get("config"), dict)]
    runs_code = fields.get("tools") or any(not _OURS.fullmatch(str(entry.get("class_path"))) for entry in entries)
    models = [each for each in (model, *(config.get("llm") for config in configs)) if isinstance(each, dict)]
    if runs_code or any(each.get("api_key_env") for each in models) or any(each.get("url") for each in configs):
        raise InvalidInputError(
            f"{path} runs code, or names a key or a Redis server, which a role may not do if only .env names its "
            "folder. If you trust it, name the folder with --roles, or set LTM_ROLES in the shell."
        )
    return Role.load(path)


def _files(folder: Path) -> Iterator[tuple[str, Path]]:
    try:
        paths = sorted(
            path for path in folder.iterdir() if path.suffix.lower() in _SUFFIXES and path.name[0] not in "._"
        )
    except OSError as error:
        raise InvalidInputError(f"Cannot read the roles folder {folder}: {error.strerror}.") from None
    for path in paths:
        try:
            given = read_settings(path)
        except InvalidInputError:  # loading it will say why
            given = {}
        is_memory_settings = isinstance(given, list) or (isinstance(given, dict) and "class_path" in given)
        if not is_memory_settings:
            yield str(given.get("name", path.stem)) if isinstance(given, dict) else path.stem, path


def _installed(point: EntryPoint) -> Role:
    try:
        found = point.load()
    except Exception as error:  # another package may raise anything
        raise InvalidInputError(f"Cannot load the role {point.name} from {point.value}: {error}") from error
    role = Role.load({"name": point.name} | dict(found)) if isinstance(found, Mapping) else found
    if not isinstance(role, Role) or role.name != point.name:
        raise InvalidInputError(f"The entry point {point.name} ({point.value}) must be a Role of that name, or a dict.")
    role.source = point.value
    return role
