"""The `rewrite` strategy: a capable model reads the related facts and calls `rewrite_memory` itself."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from autogen_core import FunctionCall
from autogen_core.models import (
    AssistantMessage,
    CreateResult,
    FunctionExecutionResultMessage,
    LLMMessage,
    UserMessage,
)
from autogen_core.tools import BaseTool

from ltm.agents.proxy import FunctionCallingUserProxy, problem_with
from ltm.agents.strategies.model import GaveUpError, ManagerModel
from ltm.agents.tools import READ, REWRITE, Read, said_again
from ltm.memory_store.errors import ContextOverflowError, ToolsUnsupportedError
from ltm.memory_store.language.budget import shortened
from ltm.memory_store.records import NEXT_MESSAGE, Outcome, Turn
from ltm.prompts import as_block, as_data

FACTS_SHOWN = 25
_MODEL_CALLS = 3
_FAILURES_ALLOWED = 1
_OVERFLOWS_ALLOWED = 3
# A model may say that nothing changes, in place of an empty call.
NO_CHANGE = re.compile(
    r"""^\W*(nothing|none|known|already)\b|\bno (changes?|edits?|updates?|new)\b|nothing (new|to)|"facts":\s*\[\]""",
    re.IGNORECASE,
)


async def rewrite(model: ManagerModel, proxy: FunctionCallingUserProxy, turn: Turn) -> Outcome:
    # Code reads, to save a model call. What it read goes in the task: some servers refuse a call that is not theirs.
    read: Read = await proxy.call(READ)

    def task() -> str:
        tokens = model.context_tokens // 4
        notes = shortened("\n".join(map(as_data, turn.notes)), tokens // 4)
        opening = f"{model.prompts('manager_space')}\n\n" if turn.is_for_a_space else ""
        return opening + model.prompts("manager_task", notes=notes, **turn_fields(turn, tokens))

    outcome: Outcome | None = await ask_to_rewrite(model, proxy, "manager", read, task)
    return outcome or Outcome(known=said_again(read.facts, turn))


def turn_fields(turn: Turn, tokens: int) -> dict[str, str]:
    """The same for the manager and the review, so that each sees what the other saw."""
    return {
        "date": f"{turn.at:%A %Y-%m-%d}",
        "earlier": "\n".join(f"{line.speaker}: {as_data(shortened(line.text, tokens // 8))}" for line in turn.earlier),
        "said": as_block(shortened(turn.said.replace(NEXT_MESSAGE, "\n\n(later)\n"), tokens)),
    }


async def ask_to_rewrite(
    model: ManagerModel, proxy: FunctionCallingUserProxy, instructions: str, read: Read, task: Callable[[], str]
) -> Any:
    """Returns what `rewrite_memory` returned, or None if the model says that nothing changes."""
    memory = model.prompts("manager_memory", memory=as_block(str(read)))
    later: list[LLMMessage] = []
    failures: list[Exception] = []

    async def ask(overflows_left: int = _OVERFLOWS_ALLOWED) -> CreateResult:
        try:
            text, factor = f"{memory}\n\n{task()}", 2 ** len(failures)
            return await model.complete(instructions, text, later, tools=proxy.tools, length_factor=factor)
        except ContextOverflowError:  # the client has a lower limit now, so the task will be shorter
            if not overflows_left:
                raise
        return await ask(overflows_left - 1)

    for _ in range(_MODEL_CALLS):
        reply = await ask()
        if reply.finish_reason == "length":
            failures.append(GaveUpError("its reply was cut off"))
        elif calls := calls_in(reply, REWRITE):
            calls = _with_one_rewrite(list(map(_without_nulls, calls)), proxy.tools)
            results = await proxy.execute(calls)
            if written := [result.value for result in results if result.name == REWRITE and not result.is_error]:
                return written[0]
            later += [AssistantMessage(content=calls, thought=reply.thought, source="MemoryManagerAgent")]
            later += [FunctionExecutionResultMessage(content=list(results))]
            errors = [result.content.removeprefix("Error: ").rstrip(".") for result in results if result.is_error]
            failures += map(GaveUpError, errors[:1])
        elif NO_CHANGE.search(str(reply.content)) and not any(isinstance(each, GaveUpError) for each in failures):
            return None
        else:
            failures.append(ToolsUnsupportedError("The model answered in prose, and did not call rewrite_memory."))
            later += [AssistantMessage(content=str(reply.content), source="MemoryManagerAgent")]
            later += [UserMessage(content=model.prompts("manager_reminder"), source="UserProxy")]
        if len(failures) > _FAILURES_ALLOWED:
            raise next((each for each in failures if isinstance(each, GaveUpError)), failures[0])
    raise GaveUpError(f"it had not called {REWRITE} after {_MODEL_CALLS} replies")


def calls_in(reply: CreateResult, tool: str) -> list[FunctionCall]:
    """Also a call of this tool that a small model has written in the middle of its talk."""
    if not isinstance(reply.content, str):
        return reply.content
    opening = re.search(rf'"{tool}",\s*"arguments":\s*(?=\{{)', reply.content)
    if opening and reply.finish_reason != "length":
        with suppress(ValueError, RecursionError):
            _, end = json.JSONDecoder().raw_decode(reply.content, opening.end())
            return [FunctionCall("written01", reply.content[opening.end() : end], tool)]
    return []


def _without_nulls(call: FunctionCall) -> FunctionCall:
    """Models write null for what they leave out, and some servers refuse a schema that allows it."""
    try:
        arguments = json.loads(call.arguments, object_hook=lambda o: {k: v for k, v in o.items() if v is not None})
    except (ValueError, RecursionError):
        return call
    return replace(call, arguments=json.dumps(arguments, ensure_ascii=False))


def _with_one_rewrite(calls: list[FunctionCall], tools: Sequence[BaseTool[Any, Any]]) -> list[FunctionCall]:
    """Several rewrites in one reply are one proposal, with one review. If one is malformed, none is run."""
    rewrites = [call for call in calls if call.name == REWRITE]
    if len(rewrites) < 2:
        return calls
    tool = next(tool for tool in tools if tool.name == REWRITE)
    arguments = next((call.arguments for call in rewrites if problem_with(tool, call.arguments)), None)
    if arguments is None:
        parts = [json.loads(call.arguments) for call in rewrites]
        lists = {name for part in parts for name in part} - {"memory"}
        merged = {name: [item for part in parts for item in part.get(name, ())] for name in sorted(lists)}
        arguments = json.dumps({"memory": "|".join(part["memory"] for part in parts), **merged}, ensure_ascii=False)
    kept = [call for call in calls if call.name != REWRITE or call is rewrites[0]]
    return [replace(call, arguments=arguments) if call is rewrites[0] else call for call in kept]
