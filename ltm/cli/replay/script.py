"""Reads a replay script, and says where it is wrong."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ltm.memory_store import files, limits
from ltm.memory_store.errors import InvalidInputError
from ltm.memory_store.facts import pipe_format
from ltm.memory_store.owners import checked_space

_SCRIPT_BYTES = 5_000_000


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"{text!r} is not a regular expression: {error}") from None
    return text


Patterns = Annotated[
    list[Annotated[str, AfterValidator(_pattern)]], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)
]


Facts = Annotated[list[str], BeforeValidator(lambda v: pipe_format.parse(v) if isinstance(v, str) else v)]
Names = Annotated[list[str], BeforeValidator(lambda v: [v] * bool(v) if isinstance(v, str) else v)]


class Step(BaseModel):
    model_config = ConfigDict(extra="forbid")

    user: str | None = Field(None, min_length=1)
    role: str | None = None
    spaces: Names | None = None
    restart: bool = False
    say: str | None = Field(None, min_length=1, max_length=limits.MESSAGE_CHARS)
    reply_has: Patterns = []
    reply_lacks: Patterns = []
    memory_has: Patterns = []
    memory_lacks: Patterns = []
    space_has: Patterns = []
    space_lacks: Patterns = []

    @property
    def starts_anew(self) -> bool:
        return bool(self.user or self.restart) or self.role is not None or self.spaces is not None

    @model_validator(mode="after")
    def _replies_need_a_message(self) -> Self:
        if (self.reply_has or self.reply_lacks) and self.say is None:
            raise ValueError("an expectation on a reply needs `say` in the same step")
        return self


class Script(BaseModel):
    model_config = ConfigDict(extra="forbid")

    memory: Facts = []
    spaces: dict[Annotated[str, AfterValidator(checked_space)], Facts] = {}
    role: str | None = None
    steps: list[Step] = Field(min_length=1)

    @model_validator(mode="after")
    def _spaces_are_listed(self) -> Self:
        for number, step in enumerate(self.steps, 1):
            if unknown := [name for name in step.spaces or () if name not in self.spaces]:
                raise ValueError(
                    f"step {number} names the space {unknown[0]!r}, which is not among the script's `spaces`"
                )
        return self

    def spoken(self) -> dict[str, Any]:
        """All but the expectations: what a recording must have been made of."""
        steps = [
            [
                step.user,
                step.restart,
                step.say,
                *([step.role, step.spaces] if step.role is not None or step.spaces is not None else []),
            ]
            for step in self.steps
            if step.starts_anew or step.say
        ]
        return {"memory": self.memory, "steps": steps} | self.model_dump(
            include={"spaces", "role"}, exclude_defaults=True
        )


def load_script(path: Path) -> Script:
    data = files.read_bytes(path)
    if len(data) > _SCRIPT_BYTES:
        raise InvalidInputError(f"{path} is larger than the limit of {_SCRIPT_BYTES // 10**6} MB for a replay.")
    try:
        # The base loader keeps every value as text: `say: no` and `06:40` mean what they seem to.
        return Script.model_validate(yaml.load(files.decode(data, path), yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        raise InvalidInputError(
            f"{path} is not valid YAML: {' '.join(str(error).replace('<unicode string>', path.name).split())}"
        ) from None
    except ValidationError as error:
        raise InvalidInputError(f"{path}: {'; '.join(map(_explained, error.errors()[:3]))}") from None


def _explained(problem: Any) -> str:
    place = list(problem["loc"])
    if place[:1] == ["steps"] and len(place) > 1:
        place[:2] = [f"step {place[1] + 1}"]
    known = ", ".join((Step if len(place) > 1 else Script).model_fields)
    message = {"extra_forbidden": f"unknown key; the keys are {known}", "model_type": "expected keys with values"}.get(
        problem["type"], problem["msg"]
    )
    where = ", ".join(part for part in place if isinstance(part, str)) or "the script"
    return f"{where}: {message.removeprefix('Value error, ')}"
