"""The `rewrite` strategy: a capable model calls the tools itself."""

import json
import re
from collections.abc import Sequence
from typing import Any

from autogen_core.models import (
    AssistantMessage,
    ChatCompletionClient,
    FunctionExecutionResult,
    FunctionExecutionResultMessage,
    LLMMessage,
    SystemMessage,
    UserMessage,
)
from autogen_core.tools import BaseTool

from ltm.agents.manager import GaveUpError, Strategy
from ltm.agents.model_use import Hints
from ltm.memory_store.budget import shortened
from ltm.memory_store.language.voice import NEXT_MESSAGE
from ltm.memory_store.turn import Turn
from ltm.prompts import Prompts, as_data

MODEL_CALLS = 6
_FAILURES_ALLOWED = 2
_REPLY_TOKENS = 4096
_NO_CHANGE = re.compile(
    r"""^\W*(nothing|none|known|already)\b|\bno (changes?|edits?|updates?|new)\b|nothing (new|to)|"facts":\s*\[\]""",
    re.IGNORECASE,
)


class NoToolCallError(GaveUpError):
    """The model answered in prose without calling any tool."""


def rewrite(
    client: ChatCompletionClient,
    prompts: Prompts,
    tools: Sequence[BaseTool[Any, Any]],
    turn: Turn,
    notes: Sequence[str],
) -> Strategy:
    return with_tools(client, prompts, tools, "manager", _task(prompts, turn, notes, client.remaining_tokens([]) // 4))


async def with_tools(
    client: ChatCompletionClient, prompts: Prompts, tools: Sequence[BaseTool[Any, Any]], instructions: str, task: str
) -> Strategy:
    """`instructions` is the name of a prompt."""
    context, system = client.remaining_tokens([]), SystemMessage(content=prompts(instructions))
    messages: list[LLMMessage] = [system, UserMessage(content=task, source="UserProxy")]
    room = min(_REPLY_TOKENS, context // 3)
    failures, has_read = 0, False
    for _ in range(MODEL_CALLS):
        arguments = {"temperature": 0, "max_tokens": room, "hints": Hints("manager", (system,))}
        reply = await client.create(messages, tools=tools, extra_create_args=arguments)
        if reply.finish_reason == "length":
            failures, room, problem = failures + 1, room * 2, "its reply was cut off"
        elif isinstance(reply.content, str):
            if not failures and _NO_CHANGE.search(reply.content):
                return
            if not has_read:
                raise NoToolCallError("it called no tool")
            failures, problem = failures + 1, "it did not call rewrite_memory"
            messages += [AssistantMessage(content=reply.content or "…", source="MemoryManagerAgent")]
            messages += [UserMessage(content=prompts("manager_reminder"), source="UserProxy")]
        else:
            results = yield reply.content
            messages += [AssistantMessage(content=reply.content, source="MemoryManagerAgent")]
            messages += [FunctionExecutionResultMessage(content=results)]
            has_read = True
            problem = " ".join(filter(None, map(_problem, results)))
            if not problem and any(result.name == "rewrite_memory" for result in results):
                return
            failures += bool(problem)
        if failures >= _FAILURES_ALLOWED:
            raise GaveUpError(problem)
    raise GaveUpError(f"it was still calling tools after {MODEL_CALLS} replies")


def _task(prompts: Prompts, turn: Turn, notes: Sequence[str], tokens: int) -> str:
    said = turn.said.replace(NEXT_MESSAGE, "\n\n(later)\n")
    return prompts(
        "manager_task",
        date=f"{turn.at:%A %Y-%m-%d}",
        earlier="\n".join(f"{line.speaker}: {as_data(shortened(line.text, tokens // 16))}" for line in turn.earlier),
        notes=shortened("\n".join(map(as_data, notes)), tokens // 4),
        said=re.sub(r"<(?=\s*/?\s*(message|notes|earlier)\b)", "&lt;", shortened(said, tokens), flags=re.IGNORECASE),
    )


def _problem(result: FunctionExecutionResult) -> str:
    if result.is_error:
        return result.content
    return " ".join(json.loads(result.content)["refused"]) if result.name == "rewrite_memory" else ""
