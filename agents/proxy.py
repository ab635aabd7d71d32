"""The function-calling UserProxy: it runs the calls that it is sent and replies by itself."""

import inspect
import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from autogen_agentchat.agents import BaseChatAgent
from autogen_agentchat.base import Response
from autogen_agentchat.messages import BaseChatMessage, StructuredMessage
from autogen_core import CancellationToken, FunctionCall
from autogen_core.models import FunctionExecutionResult
from autogen_core.tools import BaseTool, FunctionTool
from pydantic import BaseModel, Field, ValidationError

from ltm.agents.dependencies import Trace
from ltm.memory_store.language.budget import shortened

M = TypeVar("M")
_RESULT_TOKENS = 4_000
CALLS_PER_REPLY = 8


class Calls(BaseModel):
    calls: list[FunctionCall]


class Result(FunctionExecutionResult):
    value: Any = Field(None, exclude=True)
    """What the tool returned. `content` is the same for a model."""


class Results(BaseModel):
    results: list[Result]


class FunctionCallingUserProxy(BaseChatAgent):
    def __init__(self, tools: Sequence[BaseTool[Any, Any]], trace: Trace) -> None:
        super().__init__("UserProxy", "Runs the memory manager's function calls, with no person involved.")
        self.tools, self._trace = tools, trace

    @property
    def produced_message_types(self) -> Sequence[type[BaseChatMessage]]:
        return (StructuredMessage[Results],)

    async def on_messages(self, messages: Sequence[BaseChatMessage], cancellation_token: CancellationToken) -> Response:
        calls = content_of(messages[-1], Calls).calls
        self._trace(messages[-1].source, describe_calls(calls))
        results = await run_calls(self.tools, calls, cancellation_token)
        self._trace(self.name, describe_results(results))
        return Response(chat_message=StructuredMessage[Results](source=self.name, content=Results(results=results)))

    async def execute(self, calls: list[FunctionCall]) -> list[Result]:
        """Send it the manager's calls, and return its reply."""
        message = StructuredMessage[Calls](source="MemoryManagerAgent", content=Calls(calls=calls))
        return content_of((await self.on_messages([message], CancellationToken())).chat_message, Results).results

    async def call(self, tool: str, **arguments: object) -> Any:
        """One call that code makes for the manager. Returns what the tool returned."""
        return (await self.execute([FunctionCall(tool, json.dumps(arguments, ensure_ascii=False), tool)]))[0].value

    async def on_reset(self, cancellation_token: CancellationToken) -> None:
        """It keeps no state."""


def content_of(message: BaseChatMessage, kind: type[M]) -> M:
    assert isinstance(message, StructuredMessage) and isinstance(message.content, kind)
    return message.content


def as_tool(function: Callable[..., Any] | BaseTool[Any, Any]) -> BaseTool[Any, Any]:
    return function if isinstance(function, BaseTool) else FunctionTool(function, inspect.getdoc(function) or "")


async def run_calls(
    tools: Sequence[BaseTool[Any, Any]],
    calls: Sequence[FunctionCall],
    token: CancellationToken,
    *,
    forgiving: bool = False,
) -> list[Result]:
    """Run calls one after another: AutoGen's own agent runs them at once, and two writes then race.

    With `forgiving`, what a tool raises becomes its result.
    """
    by_name = {tool.name: tool for tool in tools}
    results = []
    for number, call in enumerate(calls):
        tool = by_name.get(call.name)
        if tool is None:
            problem = f"There is no such tool; the tools are {', '.join(by_name)}."
        elif number >= CALLS_PER_REPLY:
            problem = f"One reply may make at most {CALLS_PER_REPLY} calls."
        else:
            problem = problem_with(tool, call.arguments)
        value, content = None, ""
        try:
            if tool and not problem:
                value = await tool.run_json(json.loads(call.arguments), token, call.id)
                content = tool.return_value_as_string(value)
        except Exception as error:  # a role's own tool may raise anything
            if not forgiving:
                raise
            problem = f"{type(error).__name__}: {error}"
        content = f"Error: {problem}" if problem else shortened(content, _RESULT_TOKENS) if forgiving else content
        results.append(Result(content=content, name=call.name, call_id=call.id, is_error=bool(problem), value=value))
    return results


def describe_calls(calls: Sequence[FunctionCall]) -> str:
    return "\n".join(f"{call.name}({call.arguments.removeprefix('{').removesuffix('}')})" for call in calls)


def describe_results(results: Sequence[Result]) -> str:
    return "\n".join(result.content.strip() for result in results)


def problem_with(tool: BaseTool[Any, Any], arguments: str) -> str:
    try:
        tool.args_type().model_validate_json(arguments)
    except ValidationError as error:
        return "; ".join(
            f"{'.'.join(map(str, item['loc'])) or 'arguments'}: {item['msg']}" for item in error.errors()[:3]
        )
    # The caller, never the model, says whose memory this is.
    unknown = sorted(set(json.loads(arguments)) - set(tool.args_type().model_fields))
    return f"{tool.name} has no argument {unknown[0]}." if unknown else ""
