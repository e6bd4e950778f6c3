"""Servers that run as tasks among others, on a socket that is already listening."""

import asyncio
import socket
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp

from forgeworks.core.tasks import Background

Connections = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Coroutine[Any, Any, None]]


async def serve_connections(
    listener: socket.socket, handle: Connections, longest_line: int = 2**16
) -> Callable[[], None]:
    """Gives the function that stops it, and ends the connections still open."""
    background = Background()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        background.start(handle(reader, writer)).add_done_callback(lambda _task: writer.close())

    def stop() -> None:
        server.close()
        background.abandon()

    server = await asyncio.start_unix_server(accept, sock=listener, limit=longest_line)
    return stop


def _websocket_protocol(**options: Any) -> asyncio.Protocol:
    """Stands in for the class, so that a server on which nobody opens a WebSocket never imports it."""
    from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

    return WebSocketsSansIOProtocol(**options)


class HttpServer(uvicorn.Server):
    def __init__(
        self, app: ASGIApp, listener: socket.socket, *, websockets: bool = False, **options: Any
    ) -> None:
        quiet: dict[str, Any] = {"log_config": None, "access_log": False, "server_header": False}
        super().__init__(
            uvicorn.Config(
                app,
                lifespan="off",
                ws=cast(type[asyncio.Protocol], _websocket_protocol) if websockets else "none",
                ws_per_message_deflate=False,
                timeout_keep_alive=75,
                timeout_graceful_shutdown=2,
                **quiet,
                **options,
            )
        )
        self._serving = asyncio.create_task(self.serve([listener]))

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # signals are for the process as a whole to handle

    async def close(self) -> None:
        self.should_exit = True
        await self._serving
