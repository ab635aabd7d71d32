"""`Role`: a name, a prompt, and what it may use. It is checked when it is made."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, Field, ValidationError

from ltm.agents.chat.persona import Access, is_the_user, variables_in
from ltm.memories import FactMemory, PromptMemory
from ltm.memories.base import ModelChoice, Strict
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.owners import Grants, checked_grants
from ltm.roles.files import imported, read_settings
from ltm.settings import Spaces

M = TypeVar("M", bound=BaseModel)
MemorySettings = Mapping[str, Any] | Sequence[Mapping[str, Any]] | str | Path
PROMPT_CHARS = 100_000
_NAME = "[A-Za-z_][A-Za-z0-9_-]*"
_MOST_HANDOFFS, _PURPOSE_CHARS = 50, 1_000
_FORMS = {
    "name": "use letters, digits, _ and - only",
    "prompt": "it is empty",
    "memory_key": "use letters, digits and _ only",
    "url": "expected a URL such as redis://localhost:6379/0",
    "base_url": "expected a URL such as http://localhost:11434/v1",
}
_OUR_TOOLS = re.compile(r"\w+_memory_intent|propose_to_(memory|space)|write_to_scratch_pad|(save|read)_artifact")


class MemoryEntry(NamedTuple):
    kind: type[PromptMemory]
    config: PromptMemory.Config


class _Entry(Strict):
    class_path: Any
    config: dict[str, Any] | None = None


class _Fields(Strict):
    name: str = Field(pattern=f"^{_NAME}$", max_length=64)
    prompt: str = Field(pattern=r"\S", max_length=PROMPT_CHARS)
    access: Literal["none", "read", "write"] = "read"
    description: str = ""
    tools: list[Any] | None = None
    model: Any = None
    memory: Any = None
    spaces: Any = None
    handoffs: Any = None


class Role:
    def __init__(
        self,
        name: str,
        prompt: str,
        *,
        access: Access = "read",
        description: str = "",
        tools: Sequence[Callable[..., Any] | str] = (),
        model: str | Mapping[str, Any] | None = None,
        memory: MemorySettings | None = None,
        spaces: Spaces = None,
        handoffs: Sequence[str] | Mapping[str, str] = (),
    ) -> None:
        given = {"name": name, "prompt": prompt, "access": access, "description": description, "tools": tools}
        self._take(
            given | {"model": model, "memory": memory, "spaces": spaces, "handoffs": handoffs},
            f"the role {name}",
            Path(),
        )

    @classmethod
    def load(cls, source: str | Path | Mapping[str, Any]) -> "Role":
        """From a YAML or JSON file, whose name is the role's unless it gives another, or from a dict."""
        role = cls.__new__(cls)
        if isinstance(source, Mapping):
            role._take(source, f"the role {source.get('name', '')}".strip(), Path())
        else:
            path = Path(source).expanduser()
            given = read_settings(path)
            role._take({"name": path.stem} | given if isinstance(given, dict) else given, str(path), path.parent)
        return role

    def __repr__(self) -> str:
        return f"Role({self.name!r}, access={self.access!r})"

    def _take(self, given: object, source: str, folder: Path) -> None:
        try:
            fields = _checked(_Fields, given, "")
            if is_the_user(fields.name) or fields.name == "assistant":
                raise InvalidInputError(f"name: {fields.name} is how a speaker of every chat is called.")
            self.name, self.prompt, self.access = fields.name, fields.prompt.strip(), fields.access
            self.description = fields.description or " ".join(self.prompt.split())[:200]
            self.source = source
            is_a_name = fields.model is None or isinstance(fields.model, str)
            self.model: str | ModelChoice | None = (
                fields.model if is_a_name else _checked(ModelChoice, fields.model, "model")
            )
            self.tools = _tools(fields.tools or [], folder)
            self.memory = _entries(fields.memory, folder)
            self.spaces = _spaces(fields.spaces, self.access)
            self.handoffs = _handoffs(fields.handoffs, self.name)
            self._check_variables()
        except InvalidInputError as error:
            raise InvalidInputError(f"In {source}, {error}") from None

    def _check_variables(self) -> None:
        keys, used = [entry.config.memory_key for entry in self.memory], variables_in(self.prompt)
        for name in (name for name in used if name not in keys):
            known = f"the keys are {', '.join(keys)}" if keys else "the role has no `memory`"
            raise InvalidInputError(
                f"prompt: no memory_key fills {{{name}}}; {known}. For the text itself, write {{{{{name}}}}}."
            )
        for number, (key, entry) in enumerate(zip(keys, self.memory, strict=True), 1):
            if keys.count(key) > 1:
                raise InvalidInputError(f"memory: two entries have the memory_key {key}.")
            if key not in used:
                raise InvalidInputError(f"memory.{number}: the prompt does not use {{{key}}}.")
            if issubclass(entry.kind, FactMemory) and self.access == "none":
                raise InvalidInputError(f"memory.{number}: facts need `access: read` or `write`.")


def _checked(model: type[M], given: object, where: str) -> M:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        # A misspelt key also makes the right one missing, and is the more useful of the two to hear of.
        first = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
        place = ".".join(
            filter(None, (where, *(str(part) for part in first["loc"] if part not in ("str", "ModelChoice"))))
        )
        problem = {
            "extra_forbidden": "unknown key"
            + f"; the keys are {', '.join(model.model_fields)}" * (len(first["loc"]) == 1),
            "string_pattern_mismatch": _FORMS.get(place.rpartition(".")[2], "this is not of the right form"),
            "missing": "this key is needed",
            "model_type": "expected keys with values",
        }.get(first["type"], first["msg"])
        raise InvalidInputError(f"{place or 'the top level'}: {problem}.") from None


def _tools(given: Sequence[Any], folder: Path) -> list[Callable[..., Any]]:
    from ltm.agents.proxy import as_tool

    tools, names = [], set()
    for number, item in enumerate(given, 1):
        tool = imported(item, folder, f"tools.{number}") if isinstance(item, str) else item
        try:
            name = as_tool(tool).name
        except Exception as error:  # AutoGen has errors of its own for a function that it cannot describe
            raise InvalidInputError(f"tools.{number}: a tool is a function with type annotations ({error}).") from None
        if name in names or _OUR_TOOLS.fullmatch(name):
            raise InvalidInputError(f"tools.{number}: another tool is called {name}.")
        names.add(name)
        tools.append(tool)
    return tools


def _spaces(given: object, access: Access) -> Grants | None:
    """None leaves it those of its memory, to read."""
    try:
        grants = None if given is None else checked_grants(given, "read")
    except InvalidInputError as error:
        raise InvalidInputError(f"spaces: {error}") from None
    if grants and access == "none":
        raise InvalidInputError("spaces: they need `access: read` or `write`.")
    return grants


def _handoffs(given: object, own_name: str) -> dict[str, str]:
    names = [given] if isinstance(given, str) else given or []
    if not isinstance(names, list | tuple | Mapping) or len(names) > _MOST_HANDOFFS:
        raise InvalidInputError(f"handoffs: expected up to {_MOST_HANDOFFS} names, or names with what each is for.")
    for name in names:
        if not (isinstance(name, str) and re.fullmatch(_NAME, name) and len(name) <= 64):
            raise InvalidInputError(f"handoffs: {name!r:.80} is not an agent's name; {_FORMS['name']}.")
        if name == own_name:
            raise InvalidInputError("handoffs: a role cannot hand off to itself.")
    purposes = {name: (names[name] or "") if isinstance(names, Mapping) else "" for name in names}
    if not all(isinstance(purpose, str) and len(purpose) <= _PURPOSE_CHARS for purpose in purposes.values()):
        raise InvalidInputError(f"handoffs: say what each is for in a text of up to {_PURPOSE_CHARS:,} characters.")
    return purposes


def _entries(given: Any, folder: Path) -> list[MemoryEntry]:
    if isinstance(given, str | Path):
        given, folder = read_settings(folder / given), (folder / given).parent
    items = [] if given is None else given if isinstance(given, list | tuple) else [given]
    entries = []
    for number, item in enumerate(items, 1):
        where = f"memory.{number}"
        entry = _checked(_Entry, item, where)
        kind = entry.class_path
        kind = imported(kind, folder, f"{where}.class_path") if isinstance(kind, str) else kind
        if not (isinstance(kind, type) and issubclass(kind, PromptMemory) and kind.load is not PromptMemory.load):
            raise InvalidInputError(
                f"{where}.class_path: {entry.class_path} is not a memory class: a subclass of "
                "ltm.memories.PromptMemory with a `load`."
            )
        entries.append(MemoryEntry(kind, _checked(kind.Config, entry.config or {}, f"{where}.config")))
    return entries
