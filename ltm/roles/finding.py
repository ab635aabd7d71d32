"""The roles in the folder that the user names, and those of installed packages."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from ltm.memory_store.errors import InvalidInputError
from ltm.roles.role import Role
from ltm.roles.sources import read_settings

GROUP = "ltm.roles"
_SUFFIXES = (".yaml", ".yml", ".json")


def all_roles(folder: Path | None) -> list[Role]:
    return [load() for _, load in sorted(_loaders(folder).items())]


def find_role(folder: Path | None, name: str) -> Role:
    """Only that role is loaded, so another's mistake or code plays no part."""
    loaders = _loaders(folder)
    if name not in loaders:
        hint = (
            f"The roles are {', '.join(sorted(loaders))}."
            if loaders
            else "Name their folder with --roles or LTM_ROLES."
        )
        raise InvalidInputError(f"There is no role {name!r}. {hint}")
    return loaders[name]()


def _loaders(folder: Path | None) -> dict[str, Callable[[], Role]]:
    """A role in the folder takes the place of an installed one."""
    loaders: dict[str, Callable[[], Role]] = {
        point.name: partial(_installed, point) for point in entry_points(group=GROUP)
    }
    paths: dict[str, Path] = {}
    for name, path in _files(folder) if folder else ():
        if paths.setdefault(name, path) != path:
            raise InvalidInputError(f"{paths[name]} and {path} are both called {name}.")
    return loaders | {name: partial(Role.load, path) for name, path in paths.items()}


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
