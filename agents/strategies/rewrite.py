"""The `rewrite` strategy: a capable model reads the related facts and calls `rewrite_memory` itself."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from autogen_core import FunctionCall
from autogen_core.models import (
    AssistantMessage,
    ChatCompletionClient,
    CreateResult,
    FunctionExecutionResultMessage,
    LLMMessage,
    SystemMessage,
    UserMessage,
)
from autogen_core.tools import BaseTool

from ltm.agents.proxy import Calls, problem_with
from ltm.agents.strategies import GaveUpError, Strategy
from ltm.agents.tools import READ, REWRITE, Read, said_again
from ltm.memory_store.errors import ContextOverflowError, ToolsUnsupportedError
from ltm.memory_store.language.budget import shortened
from ltm.memory_store.records import NEXT_MESSAGE, Outcome, Turn
from ltm.models.chat.hints import Hints
from ltm.prompts import Prompts, as_block, as_data

R = TypeVar("R")
_MODEL_CALLS = 3
_FAILURES_ALLOWED = 1
_OVERFLOWS_ALLOWED = 3
_REPLY_TOKENS = 4096
# A model may say that nothing changes, in place of an empty call.
NO_CHANGE = re.compile(
    r"""^\W*(nothing|none|known|already)\b|\bno (changes?|edits?|updates?|new)\b|nothing (new|to)|"facts":\s*\[\]""",
    re.IGNORECASE,
)


def rewrite(
    client: ChatCompletionClient, prompts: Prompts, tools: Sequence[BaseTool[Any, Any]], turn: Turn
) -> Strategy[Outcome]:
    def task(read: Read) -> str:
        tokens = client.remaining_tokens([]) // 4
        notes = shortened("\n".join(map(as_data, turn.notes)), tokens // 4)
        return f"{prompts('manager_memory', memory=as_block(str(read)))}\n\n" + prompts(
            "manager_task", notes=notes, **turn_fields(turn, tokens)
        )

    return with_tools(client, prompts, tools, "manager", task, lambda read: Outcome(known=said_again(read.facts, turn)))


def turn_fields(turn: Turn, tokens: int) -> dict[str, str]:
    """The same for the manager and the review, so that each sees what the other saw."""
    return {
        "date": f"{turn.at:%A %Y-%m-%d}",
        "earlier": "\n".join(f"{line.speaker}: {as_data(shortened(line.text, tokens // 8))}" for line in turn.earlier),
        "said": as_block(shortened(turn.said.replace(NEXT_MESSAGE, "\n\n(later)\n"), tokens)),
    }


def reply_tokens(client: ChatCompletionClient) -> int:
    return min(_REPLY_TOKENS, client.remaining_tokens([]) // 3)


async def with_tools(
    client: ChatCompletionClient,
    prompts: Prompts,
    tools: Sequence[BaseTool[Any, Any]],
    instructions: str,
    task: Callable[[Read], str],
    unchanged: Callable[[Read], R],
) -> Strategy[R]:
    """`instructions` names a prompt. The result is that of `rewrite_memory`, or else of `unchanged`."""
    # Code reads, to save a model call. What it read goes in the task: some servers refuse a call that is not theirs.
    read = (yield Calls(calls=[FunctionCall("read", "{}", READ)]))[0].value
    later: list[LLMMessage] = []
    ask = partial(_ask, client, SystemMessage(content=prompts(instructions)), partial(task, read), later, tools)
    failures: list[Exception] = []
    for _ in range(_MODEL_CALLS):
        reply = await ask(room=2 ** len(failures))
        if reply.finish_reason == "length":
            failures.append(GaveUpError("its reply was cut off"))
        elif not (calls := calls_in(reply, REWRITE)):
            if NO_CHANGE.search(str(reply.content)) and not any(isinstance(each, GaveUpError) for each in failures):
                yield unchanged(read)
                return
            failures.append(ToolsUnsupportedError("The model answered in prose, and did not call rewrite_memory."))
            later += [AssistantMessage(content=str(reply.content), source="MemoryManagerAgent")]
            later += [UserMessage(content=prompts("manager_reminder"), source="UserProxy")]
        else:
            calls = _with_one_rewrite(list(map(_without_nulls, calls)), tools)
            results = yield Calls(calls=calls)
            if written := [result.value for result in results if result.name == REWRITE and not result.is_error]:
                yield written[0]
                return
            later += [AssistantMessage(content=calls, thought=reply.thought, source="MemoryManagerAgent")]
            later += [FunctionExecutionResultMessage(content=list(results))]
            failures += [
                GaveUpError(result.content.removeprefix("Error: ").rstrip(".")) for result in results if result.is_error
            ][:1]
        if len(failures) > _FAILURES_ALLOWED:
            raise next((each for each in failures if isinstance(each, GaveUpError)), failures[0])
    raise GaveUpError(f"it had not called {REWRITE} after {_MODEL_CALLS} replies")


async def _ask(
    client: ChatCompletionClient,
    system: SystemMessage,
    task: Callable[[], str],
    later: Sequence[LLMMessage],
    tools: Sequence[BaseTool[Any, Any]],
    room: int,
) -> CreateResult:
    """After an overflow the client has a lower limit, so the task is written afresh."""
    overflows = 0
    while True:
        messages = [system, UserMessage(content=task(), source="UserProxy"), *later]
        arguments = {"temperature": 0, "max_tokens": reply_tokens(client) * room, "hints": Hints("manager", (system,))}
        try:
            return await client.create(messages, tools=tools, extra_create_args=arguments)
        except ContextOverflowError:
            if (overflows := overflows + 1) > _OVERFLOWS_ALLOWED:
                raise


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
