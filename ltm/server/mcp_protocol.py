"""Where ltm's MCP server differs from the SDK's: how it reads arguments, and a resource that depends on the caller."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from mcp.server.lowlevel.helper_types import ReadResourceContents
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ResourceError, ResourceNotFoundError, ToolError
from mcp.types import CallToolResult, InputRequiredResult, Resource, Tool
from pydantic import AnyUrl

_LISTS = ("facts", "replaces", "tags", "include")
_STANDING = Resource(
    uri="ltm://standing",
    name="standing",
    title="Standing facts",
    description="What matters in every conversation with the user: pinned facts, names, allergies, how to answer",
    mime_type="text/plain",
)


class StrictServer(MCPServer[Any]):
    """The SDK drops an argument that it does not know, so a misspelt `replaces` would leave the old fact standing.

    What is clear is accepted: null for an optional argument, and one text for a list of them.
    """

    standing: Callable[[Context[Any, Any]], Awaitable[str]]

    async def list_resources(self) -> list[Resource]:
        return [_STANDING]

    async def read_resource(
        self, uri: AnyUrl | str, context: Context[Any, Any] | None = None
    ) -> list[ReadResourceContents]:
        """The SDK tells a resource with a fixed address nothing of who asks."""
        if str(uri) != _STANDING.uri or context is None:
            raise ResourceNotFoundError(f"The one resource is {_STANDING.uri}.")
        try:
            return [ReadResourceContents(await self.standing(context), _STANDING.mime_type)]
        except ToolError as error:
            raise ResourceError(str(error)) from None

    async def list_tools(self) -> list[Tool]:
        closed = {"additionalProperties": False}
        return [t.model_copy(update={"input_schema": t.input_schema | closed}) for t in await super().list_tools()]

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        known = {tool.name: tool.input_schema["properties"] for tool in await self.list_tools()}.get(name)
        if known and (unknown := sorted(arguments.keys() - known.keys())):
            raise ToolError(f"`{name}` takes {', '.join(known)}, but not {unknown[0][:100]!r}. Nothing was done.")
        stated = {key: value for key, value in arguments.items() if value is not None}
        listed = {key: _as_a_list(value) for key, value in stated.items() if key in _LISTS and isinstance(value, str)}
        return await super().call_tool(name, stated | listed, context)


def _as_a_list(text: str) -> list[Any]:
    """Some clients send a list as a string of JSON."""
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(text), list):
            return parsed
    return [text] if text.strip() else []
