"""A session's events as server-sent events, which resume from the last id."""

import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing

from fastapi import Request

from forgeworks.core.events.event import Entry
from forgeworks.core.paging import position
from forgeworks.doors.gate import SignedIn
from forgeworks.models.relay import EventStream

HEARTBEAT_SECONDS = 10


def frame(line: str, seq: int | None = None) -> str:
    return f"data: {line}\n\n" if seq is None else f"id: {seq}\ndata: {line}\n\n"


async def _as_stored(entries: list[Entry]) -> str:
    return "".join(frame(entry.json(), entry.seq) for entry in entries)


async def live_events(
    visit: SignedIn,
    request: Request,
    session_id: str,
    after: int,
    render: Callable[[list[Entry]], Awaitable[str]] = _as_stored,
) -> EventStream:
    session = await visit.services.directory.get(visit.person, session_id)
    # A browser reconnects to the address that it first used, so the header is the newer of the two.
    start = position(request.headers.get("last-event-id") or str(after))

    async def frames() -> AsyncGenerator[bytes]:
        yield b"retry: 1000\n\n"
        sent_at = time.monotonic()
        async with aclosing(
            visit.services.conversations.follow(visit.person_now, session.id, start)
        ) as batches:
            async for entries in batches:
                if entries or time.monotonic() - sent_at > HEARTBEAT_SECONDS:
                    yield (await render(entries)).encode() if entries else b":\n\n"
                    sent_at = time.monotonic()

    return EventStream(frames())
