"""Append to a stream, read it back, and follow it live. Nobody sees an event before it is committed."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import sqlalchemy as sa
from pydantic import BaseModel

from forgeworks.core.database import Database, Transaction
from forgeworks.core.errors import Conflict
from forgeworks.core.events.event import Entry, Event, TextDelta
from forgeworks.core.events.tables import NOT_A_DELTA, events, streams
from forgeworks.core.redaction import Redactor
from forgeworks.core.translations import _

BATCH = 500
LAST_POSSIBLE_SEQ = 2**63 - 1
QUIET_SECONDS = 1.0

Projection = Callable[[Transaction, str, Sequence[Event]], None]

_THIS_STREAM = streams.c.id == sa.bindparam("stream")
_LOCK_HEAD = (
    sa.select(streams.c.last_seq, streams.c.last_hash)
    .where(_THIS_STREAM, streams.c.epoch == sa.bindparam("epoch"))
    .with_for_update()
)
_MOVE_HEAD = streams.update().where(_THIS_STREAM)
_INSERT = events.insert()


class Stream(NamedTuple):
    """The right to append to a stream, good until its epoch moves on."""

    id: str
    epoch: int


class Superseded(Conflict):
    code = "superseded"


@dataclass(eq=False)
class _Follower:
    # A follower that falls behind loses the oldest of these, notices the gap, and reads the table.
    fresh: deque[Entry] = field(default_factory=lambda: deque(maxlen=BATCH))
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class EventLog:
    def __init__(self, database: Database, redactor: Redactor, projection: Projection) -> None:
        """`projection` keeps what is derived from a stream in step with it, in the same transaction."""
        self._database = database
        self.redactor = redactor
        self._projection = projection
        self._followers: defaultdict[str, set[_Follower]] = defaultdict(set)
        self._closing = False
        self.listeners: list[Callable[[str, Sequence[Entry]], None]] = []  # told after each commit

    def create(self, transaction: Transaction, stream_id: str, owner: str) -> Stream:
        # The chain starts from the id, so that one stream's events cannot pass for another's.
        head = {"id": stream_id, "owner": owner, "epoch": 1, "last_seq": 0, "last_hash": stream_id}
        transaction.execute(streams.insert(), head)
        return Stream(stream_id, 1)

    def claim(self, stream_id: str, owner: str) -> asyncio.Future[int]:
        """Take a stream over. Whoever held it before can no longer append."""
        takeover = _MOVE_HEAD.values(owner=owner, epoch=streams.c.epoch + 1)
        return self._database.execute(takeover, {"stream": stream_id})

    def delete_in(self, transaction: Transaction, stream_id: str) -> None:
        transaction.execute(streams.delete().where(_THIS_STREAM), {"stream": stream_id})

    def append(self, stream: Stream, *new: Event) -> asyncio.Future[list[Entry]]:
        return self._database.write(lambda transaction: self.append_in(transaction, stream, *new))

    def append_in(self, transaction: Transaction, stream: Stream, *new: Event) -> list[Entry]:
        head = transaction.execute(_LOCK_HEAD, {"stream": stream.id, "epoch": stream.epoch}).first()
        if head is None:
            raise Superseded(_("The session has just been moved or deleted."), _("Try again."))
        last_seq, last_hash = head
        now = round(time.time(), 3)
        entries = [
            Entry(seq, event.kind, self.serialise(stream.id, event), now)
            for seq, event in enumerate(new, last_seq + 1)
        ]
        rows = []
        for entry in entries:
            last_hash = entry.hash_after(last_hash)
            rows.append({"stream_id": stream.id, "hash": last_hash, **entry._asdict()})
        transaction.execute(_INSERT, rows)
        transaction.execute(
            _MOVE_HEAD, {"stream": stream.id, "last_seq": entries[-1].seq, "last_hash": last_hash}
        )
        if whole := [entry.event() for entry in entries if entry.kind != TextDelta.kind]:
            self._projection(transaction, stream.id, whole)
        transaction.after_commit.append(lambda: self._publish(stream.id, entries))
        return entries

    async def read(
        self,
        stream_id: str,
        *,
        after: int = 0,
        before: int = LAST_POSSIBLE_SEQ,
        limit: int = BATCH,
        kinds: Collection[type[Event]] = (),
        newest_first: bool = False,
    ) -> list[Entry]:
        query = read_query(frozenset(kind.kind for kind in kinds), newest_first)
        bounds = {"stream": stream_id, "after": after, "before": before, "limit": limit}
        return [Entry(*row) for row in await self._database.all(query, bounds)]

    async def replay(
        self, stream_id: str, *, after: int = 0, kinds: Collection[type[Event]] = ()
    ) -> AsyncGenerator[Entry]:
        while True:
            entries = await self.read(stream_id, after=after, kinds=kinds)
            for entry in entries:
                yield entry
            if len(entries) < BATCH:
                return
            after = entries[-1].seq
            await asyncio.sleep(0)

    async def follow(self, stream_id: str, after: int) -> AsyncGenerator[list[Entry]]:
        """Every entry past `after`, once and in order, in batches. A quiet second yields an empty batch."""
        follower = _Follower()
        self._followers[stream_id].add(follower)
        try:
            while not self._closing:
                follower.woken.clear()
                entries = [entry for entry in follower.fresh if entry.seq > after]
                follower.fresh.clear()
                if not entries or entries[0].seq != after + 1 or entries[-1].seq != after + len(entries):
                    entries = await self.read(stream_id, after=after)
                after += len(entries)
                yield entries
                if len(entries) < BATCH:
                    with suppress(TimeoutError):
                        async with asyncio.timeout(QUIET_SECONDS):
                            await follower.woken.wait()
        finally:
            self._followers[stream_id].remove(follower)
            if not self._followers[stream_id]:
                del self._followers[stream_id]

    def dismiss_followers(self) -> None:
        self._closing = True
        for stream_id in self._followers:
            self._publish(stream_id, [])

    def clean(self, stream_id: str, text: str) -> str:
        """Text as the stream would store it: no secret, and nothing that UTF-8 cannot hold."""
        return self.redactor.redact(text, stream_id).encode(errors="replace").decode()

    def serialise(self, stream_id: str, data: BaseModel) -> str:
        return self.redactor.as_json(data.model_dump(), stream_id).encode(errors="replace").decode()

    def _publish(self, stream_id: str, entries: list[Entry]) -> None:
        for follower in self._followers.get(stream_id, ()):
            follower.fresh.extend(entries)
            follower.woken.set()
        for listener in self.listeners:
            listener(stream_id, entries)


@cache
def read_query(kinds: frozenset[str], newest_first: bool) -> sa.Executable:
    query = (
        sa.select(events.c.seq, events.c.kind, events.c.data, events.c.at)
        .where(
            events.c.stream_id == sa.bindparam("stream"),
            events.c.seq > sa.bindparam("after"),
            events.c.seq < sa.bindparam("before"),
        )
        .order_by(events.c.seq.desc() if newest_first else events.c.seq)
        .limit(sa.bindparam("limit"))
    )
    if kinds:
        query = query.where(events.c.kind.in_(kinds))
    return query if not kinds or TextDelta.kind in kinds else query.where(NOT_A_DELTA)
