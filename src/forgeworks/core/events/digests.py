"""Keep something derived from the log up to date in the background, so that no append waits for it."""

import asyncio
import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

import sqlalchemy as sa
from pydantic import ValidationError

from forgeworks.core.database import Database, Transaction
from forgeworks.core.events.event import Entry, Event
from forgeworks.core.events.log import read_query
from forgeworks.core.events.tables import bookmarks, streams
from forgeworks.core.tasks import Background

# Both are small, because a turn's own writes share the commit.
ENTRIES_AT_ONCE, STREAMS_AT_ONCE = 200, 8
logger = logging.getLogger(__name__)

_MINE = bookmarks.c.digest == sa.bindparam("name")
_THIS = sa.and_(_MINE, bookmarks.c.stream_id == sa.bindparam("stream"))
_ENSURE = sa.text(
    "INSERT INTO bookmarks (stream_id, digest, through, state) "
    "SELECT id, :name, 0, '{}' FROM streams WHERE id = :stream ON CONFLICT DO NOTHING"
)
_LOCK = (
    sa.select(bookmarks.c.through, bookmarks.c.state, streams.c.last_seq, streams.c.last_hash)
    .join(streams)
    .where(_THIS)
    .with_for_update(of=bookmarks)
)
_MOVE = bookmarks.update().where(_THIS)
_BEHIND = (
    sa.select(streams.c.id)
    .outerjoin(bookmarks, sa.and_(bookmarks.c.stream_id == streams.c.id, _MINE))
    .where(streams.c.last_seq > sa.func.coalesce(bookmarks.c.through, 0))
)


class Stretch(NamedTuple):
    """The next entries of one stream, with where the stream ends and the state that the last ones left."""

    stream_id: str
    after: int
    entries: list[Entry]
    last_seq: int
    last_hash: str
    state: str


class Digester(Protocol):
    name: str
    kinds: Collection[type[Event]]
    woken_by: Collection[type[Event]]
    pause: float  # seconds in which more entries may gather

    def digest(self, transaction: Transaction, stretch: Stretch) -> str:
        """Store what follows from the stretch, and give the state for the next, as JSON."""


class Digest:
    """A bookmark moves in the transaction that stores the result, so each entry counts once, across crashes."""

    def __init__(self, database: Database, digester: Digester) -> None:
        self._database = database
        self._digester = digester
        self._read = read_query(frozenset(kind.kind for kind in digester.kinds), newest_first=False)
        self._waking_kinds = {kind.kind for kind in digester.woken_by}
        self._waiting: set[str] = set()
        self._woken = asyncio.Event()
        self._background = Background()

    def open(self) -> None:
        self._background.start(self._keep_up())

    async def close(self) -> None:
        await self._background.cancel()

    def notice(self, stream_id: str, entries: Sequence[Entry]) -> None:
        if any(entry.kind in self._waking_kinds for entry in entries):
            self._waiting.add(stream_id)
            self._woken.set()

    async def catch_up(self) -> None:
        """For a reader who must see all that is in the log, whichever process appended it."""
        behind = await self._database.all(_BEHIND, {"name": self._digester.name})
        await self._advance([stream_id for (stream_id,) in behind])

    async def state_of(self, stream_id: str) -> str:
        await self._finish(stream_id)
        key = {"name": self._digester.name, "stream": stream_id}
        return await self._database.scalar(sa.select(bookmarks.c.state).where(_THIS), key) or "{}"

    async def _keep_up(self) -> None:
        await asyncio.sleep(self._digester.pause)
        await asyncio.wait([self._background.start(self.catch_up())])
        while await self._woken.wait():
            await asyncio.sleep(self._digester.pause)
            self._woken.clear()
            waiting, self._waiting = self._waiting, set()
            await self._advance(list(waiting))

    async def _advance(self, stream_ids: list[str]) -> None:
        for start in range(0, len(stream_ids), STREAMS_AT_ONCE):
            some = stream_ids[start : start + STREAMS_AT_ONCE]
            for outcome in await asyncio.gather(*map(self._finish, some), return_exceptions=True):
                if outcome:  # one stream must not hold up the others, and its bookmark has not moved
                    logger.error("The %s of a stream is behind", self._digester.name, exc_info=outcome)

    async def _finish(self, stream_id: str) -> None:
        while await self._database.write(lambda transaction: self._step(transaction, stream_id)):
            continue

    def _step(self, transaction: Transaction, stream_id: str) -> bool:
        """Whether there is more."""
        key = {"name": self._digester.name, "stream": stream_id}
        transaction.execute(_ENSURE, key)
        mark = transaction.execute(_LOCK, key).first()
        if mark is None or mark.through >= mark.last_seq:
            return False
        bounds = {"after": mark.through, "before": mark.last_seq + 1, "limit": ENTRIES_AT_ONCE}
        entries = [Entry(*row) for row in transaction.execute(self._read, {"stream": stream_id, **bounds})]
        stretch = Stretch(stream_id, mark.through, entries, mark.last_seq, mark.last_hash, mark.state)
        state = self._digester.digest(transaction, stretch)
        through = entries[-1].seq if len(entries) == ENTRIES_AT_ONCE else mark.last_seq
        transaction.execute(_MOVE, {**key, "through": through, "state": state})
        return bool(through < mark.last_seq)


def legible(entries: Iterable[Entry]) -> Iterator[tuple[Entry, Event]]:
    """One that does not parse has been tampered with, which is for the check of the chain to report."""
    for entry in entries:
        with suppress(ValidationError):
            yield entry, entry.event()
