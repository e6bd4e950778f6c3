"""What people say and decide in a session, and how they read it."""

import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Sequence
from contextlib import aclosing
from datetime import datetime
from typing import Literal, NotRequired

from pydantic_core import from_json
from typing_extensions import TypedDict

from forgeworks.core.blobs import Blobs
from forgeworks.core.database import Database
from forgeworks.core.errors import NotFound, Problem, TooMany
from forgeworks.core.events.chain import ChainCheck, check_chain
from forgeworks.core.events.event import Entry, Event, TextDelta
from forgeworks.core.events.log import LAST_POSSIBLE_SEQ, QUIET_SECONDS, EventLog
from forgeworks.core.paging import Page, position
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person
from forgeworks.sessions import events
from forgeworks.sessions.attachments import Attachments, Upload
from forgeworks.sessions.directory import Directory
from forgeworks.sessions.scheduler import Scheduler

MOST_QUEUED = 100


class Message(TypedDict):
    seq: int
    role: Literal["user", "assistant"]
    author: str
    text: str
    attachments: NotRequired[list[Upload]]
    pending: bool
    at: datetime


class Conversations:
    def __init__(
        self,
        database: Database,
        log: EventLog,
        blobs: Blobs,
        directory: Directory,
        scheduler: Scheduler,
        attachments: Attachments,
    ) -> None:
        self._database = database
        self._log = log
        self._blobs = blobs
        self._directory = directory
        self._scheduler = scheduler
        self._attachments = attachments

    async def send(
        self, person: Person, session_id: str, text: str, *also: Event, uploads: Sequence[Upload] = ()
    ) -> int:
        """Store a message, and give the number of the turn that will answer it."""
        session = await self._directory.to_execute_in(person, session_id)
        if session.standing.queued >= MOST_QUEUED:
            raise TooMany(_("{count} messages are already waiting in this session.", count=MOST_QUEUED))
        message = events.UserMessage(
            author=person.username,
            text=text,
            language=person.language,
            key=person.key_id,
            attachments=tuple(await self._attachments.describe(session, uploads)),
        )
        stored = self._log.append(session.stream, message, *also)
        stored.add_done_callback(lambda _stored: self._scheduler.wake(session.id))
        return (await stored)[0].seq

    async def messages(
        self, person: Person, session_id: str, limit: int, cursor: str | None
    ) -> Page[Message]:
        """The newest, oldest first. The cursor leads further back."""
        session = await self._directory.get(person, session_id)
        entries = await self._log.read(
            session.id,
            before=position(cursor) if cursor else LAST_POSSIBLE_SEQ,
            limit=limit + 1,
            kinds=(events.UserMessage, events.AgentMessage),
            newest_first=True,
        )
        items = [_message(entry, session.standing.turn) for entry in reversed(entries[:limit])]
        return Page[Message].model_validate(
            {"items": items, "next": str(items[0]["seq"]) if entries[limit:] else None}
        )

    async def entries(self, person: Person, session_id: str, after: int, limit: int) -> list[Entry]:
        session = await self._directory.get(person, session_id)
        return await self._log.read(session.id, after=after, limit=limit)

    async def history(
        self, person: Person, session_id: str, *, kinds: Collection[type[Event]], before: int, limit: int
    ) -> list[Entry]:
        """The last events of some kinds that came before a point, oldest first."""
        session = await self._directory.get(person, session_id)
        entries = await self._log.read(session.id, before=before, limit=limit, kinds=kinds, newest_first=True)
        return entries[::-1]

    async def follow(
        self, signed_in: Callable[[], Awaitable[Person]], session_id: str, after: int
    ) -> AsyncGenerator[list[Entry]]:
        """Ends when the login or the role does. Both are checked again as events pass."""
        checked_at = 0.0
        async with aclosing(self._log.follow(session_id, after)) as batches:
            async for entries in batches:
                only_text = bool(entries) and all(entry.kind == TextDelta.kind for entry in entries)
                if not only_text or time.monotonic() - checked_at > QUIET_SECONDS:
                    try:
                        await self._directory.get(await signed_in(), session_id)
                    except Problem:
                        return
                    checked_at = time.monotonic()
                yield entries

    async def blob(self, person: Person, session_id: str, digest: str) -> bytes:
        session = await self._directory.get(person, session_id)
        content = await self._blobs.get(session.id, digest)
        if content is None:
            raise NotFound(_("This session has no such output."))
        return content

    async def verify(self, person: Person, session_id: str) -> ChainCheck:
        return await check_chain(self._database, (await self._directory.get(person, session_id)).id)


def _message(entry: Entry, latest_turn: int) -> dict[str, object]:
    data = from_json(entry.data)
    asked = entry.kind == events.UserMessage.kind
    return {
        "seq": entry.seq,
        "role": "user" if asked else "assistant",
        "author": data["author" if asked else "agent"],
        "text": data["text"],
        "pending": asked and entry.seq > latest_turn,
        "at": entry.at,
    } | ({"attachments": attached} if (attached := data.get("attachments")) else {})
