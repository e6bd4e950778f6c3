"""The platform's tools over MCP, on a unix socket. Importing this loads the SDK, which is slow and large."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any, cast

from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from forgeworks.core.serving import serve_connections
from forgeworks.guards.capabilities import Risk
from forgeworks.sessions.agents.outside.platform_tools import PlatformTools

MOST_CONNECTIONS = 16
LONGEST_MESSAGE = 2**20


class McpServer:
    def __init__(self, tools: PlatformTools) -> None:
        self._tools = tools
        self._server = Server("forgeworks", on_list_tools=self._list, on_call_tool=self._call)
        self._places = asyncio.Semaphore(MOST_CONNECTIONS)

    async def listen(self, listener: socket.socket) -> Callable[[], None]:
        """Gives the function that stops it."""
        return await serve_connections(listener, self._serve, LONGEST_MESSAGE)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._places.locked():
            return
        lines = cast(Any, _Lines(reader, writer))
        async with self._places, stdio_server(lines, lines) as (incoming, outgoing):
            await self._server.run(incoming, outgoing, self._server.create_initialization_options())

    async def _list(self, _context: object, _params: object) -> types.ListToolsResult:
        tools = [
            types.Tool(
                name=name,
                description=each.description,
                input_schema=each.schema,
                annotations=types.ToolAnnotations(read_only_hint=each.risk is Risk.READS),
                _meta={"anthropic/alwaysLoad": True},  # or Claude Code would have to search for it first
            )
            for name, each in self._tools.offered.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def _call(self, _context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        outcome = await self._tools.call(params.name, params.arguments or {})
        failed = outcome.status not in ("ok", "waiting")
        return types.CallToolResult(content=[types.TextContent(text=outcome.output)], is_error=failed)


class _Lines:
    """A connection, in the shape of the standard input and output that the SDK serves on."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def __aiter__(self) -> AsyncIterator[str]:
        with suppress(ConnectionError, ValueError):  # ValueError: a message that is too long
            async for line in self._reader:
                yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        if not self._writer.is_closing():
            self._writer.write(text.encode())

    async def flush(self) -> None:
        with suppress(ConnectionError):
            await self._writer.drain()
