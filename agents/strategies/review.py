"""One model call, apart from the conversation that proposed them, says which changes the words support."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from autogen_core.tools import ParametersSchema, ToolSchema
from pydantic import BaseModel, StrictBool, ValidationError

from ltm.agents.strategies.model import ManagerModel
from ltm.agents.strategies.rewrite import calls_in, turn_fields
from ltm.agents.tools import Review
from ltm.memory_store.errors import ModelError
from ltm.memory_store.guard import Verdict
from ltm.memory_store.records import Proposal, Turn
from ltm.prompts import as_data

_WHY_CHARS = 300
_VERDICT = {
    "type": "object",
    "properties": {
        "change": {"type": "integer", "description": "The number of the change"},
        "why": {"type": "string", "description": "What the message tells, and how the change agrees or differs"},
        "supported": {"type": "boolean"},
    },
    "required": ["change", "why", "supported"],
}
TOOL = ToolSchema(
    name="review_changes",
    description="Give one verdict for each numbered change.",
    parameters=ParametersSchema(
        type="object", properties={"verdicts": {"type": "array", "items": _VERDICT}}, required=["verdicts"]
    ),
)


class _Answer(BaseModel):
    change: int
    why: str | None = None
    supported: StrictBool


async def review_turn(
    model: ManagerModel, turn: Turn, changes: Sequence[Proposal], background: Sequence[str], *, as_text: bool
) -> Review:
    fields, known = turn_fields(turn, model.context_tokens // 4), "\n".join(map(as_data, background))
    task = model.prompts("review_task", known=known, changes=numbered(list(map(_described, changes))), **fields)
    return await review(model, "review", task, len(changes), as_text=as_text)


def numbered(changes: Sequence[str]) -> str:
    return "\n".join(f"{number}. {as_data(change)}" for number, change in enumerate(changes, 1))


async def review(model: ManagerModel, instructions: str, task: str, count: int, *, as_text: bool) -> Review:
    """`as_text` is for a model that calls no tools. A failure is no error: the changes are then unconfirmed."""
    task += f"\n\n{model.prompts('review_in_prose')}" if as_text else ""
    try:
        reply = await model.complete(instructions, task, tools=[] if as_text else [TOOL], choice="required")
    except ModelError as error:
        return Review({}, (f"The review failed. {error}",))
    written = [call.arguments for call in calls_in(reply, TOOL["name"]) if call.name == TOOL["name"]]
    if as_text and not written:
        written = re.findall(r'\{\s*"verdicts".*', str(reply.content), re.DOTALL)
    model.trace("review", "\n".join(written) or str(reply.content))
    verdicts: dict[int, Verdict] = {}
    for answer in (answer for each in written for answer in _answers(each) if 1 <= answer.change <= count):
        if verdicts.get(answer.change - 1, Verdict(True)).supported:  # of two verdicts, the refusal holds
            verdicts[answer.change - 1] = Verdict(answer.supported, " ".join((answer.why or "").split())[:_WHY_CHARS])
    fault = "was cut off" if reply.finish_reason == "length" else "gave no usable verdict"
    return Review(verdicts, () if verdicts else (f"The review {fault}.",))


def _answers(arguments: str) -> list[_Answer]:
    """One that is garbled does not spoil the others."""
    answers = []
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        for item in json.JSONDecoder().raw_decode(arguments.strip())[0]["verdicts"]:
            with suppress(ValidationError):
                answers.append(_Answer.model_validate(item))
    return answers


def _described(change: Proposal) -> str:
    if change.before and change.after:
        return f'REPLACE "{change.before}" WITH "{change.after}"'
    return f'REMOVE "{change.before}"' if change.before else f'ADD "{change.after}"'
