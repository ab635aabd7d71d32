"""One model call, apart from the conversation that proposed them, says which changes the words support."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from autogen_core.models import ChatCompletionClient, LLMMessage, SystemMessage, UserMessage
from autogen_core.tools import ParametersSchema, ToolSchema
from pydantic import BaseModel, StrictBool, ValidationError

from ltm.agents.dependencies import Dependencies
from ltm.agents.strategies.rewrite import calls_in, reply_tokens, turn_fields
from ltm.agents.tools import Review
from ltm.memory_store.errors import ModelError
from ltm.memory_store.guard import Verdict
from ltm.memory_store.records import Proposal, Turn
from ltm.models.chat.hints import Hints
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


class Reviewing(NamedTuple):
    client: ChatCompletionClient
    deps: Dependencies
    in_prose: bool
    """The model calls no tools."""


async def review_turn(by: Reviewing, turn: Turn, changes: Sequence[Proposal], background: Sequence[str]) -> Review:
    fields = turn_fields(turn, by.client.remaining_tokens([]) // 4)
    known = "\n".join(map(as_data, background))
    task = by.deps.prompts("review_task", known=known, changes=numbered(list(map(_described, changes))), **fields)
    return await review(by, "review", task, len(changes))


def numbered(changes: Sequence[str]) -> str:
    return "\n".join(f"{number}. {as_data(change)}" for number, change in enumerate(changes, 1))


async def review(by: Reviewing, instructions: str, task: str, count: int) -> Review:
    """`instructions` names a prompt. A failure is no error: the changes are then unconfirmed."""
    system, tools = SystemMessage(content=by.deps.prompts(instructions)), [] if by.in_prose else [TOOL]
    task += f"\n\n{by.deps.prompts('review_in_prose')}" if by.in_prose else ""
    messages: list[LLMMessage] = [system, UserMessage(content=task, source="UserProxy")]
    arguments = {"temperature": 0, "max_tokens": reply_tokens(by.client), "hints": Hints("manager", (system,))}
    try:
        reply = await by.client.create(messages, tools=tools, tool_choice="required", extra_create_args=arguments)
    except ModelError as error:
        return Review({}, (f"The review failed. {error}",))
    written = [call.arguments for call in calls_in(reply, TOOL["name"]) if call.name == TOOL["name"]]
    if by.in_prose and not written:
        written = re.findall(r'\{\s*"verdicts".*', str(reply.content), re.DOTALL)
    by.deps.trace("review", "\n".join(written) or str(reply.content))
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
