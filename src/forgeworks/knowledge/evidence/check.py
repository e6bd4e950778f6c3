"""Check every chain that a person may read: against itself, against the witness, and against the timeline."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel

from forgeworks.core.database import Database, Row
from forgeworks.core.errors import NotFound
from forgeworks.core.events.chain import check_chain
from forgeworks.core.events.digests import Digest
from forgeworks.core.events.event import Entry
from forgeworks.core.events.tables import bookmarks, streams
from forgeworks.guards.access.roles import Person, role_over, viewer
from forgeworks.guards.audit import AUDIT
from forgeworks.knowledge.evidence.clerk import Clerk
from forgeworks.knowledge.evidence.facts import Readers
from forgeworks.knowledge.evidence.tables import evidence
from forgeworks.knowledge.evidence.witness import Witness

SESSION_DELETED = "session.delete"
Damage = Literal["altered", "rewritten", "missing", "timeline"]

_ROWS = sa.select(
    *(column for column in evidence.c if column is not evidence.c.details),
    sa.cast(evidence.c.details, sa.Text).label("details"),
).where(evidence.c.stream_id == sa.bindparam("stream"))
_ACCOUNTED_FOR = sa.union_all(
    sa.select(streams.c.id),
    sa.select(evidence.c.subject).filter_by(stream_id=AUDIT.id, action=SESSION_DELETED),
)


class Fault(BaseModel):
    """`altered`: an event does not match its hash. `rewritten`: the chain holds, but is not the one that the
    witness saw at `seq`. `missing`: a stream has gone, and nobody deleted it. `timeline`: the log is sound,
    but the timeline says something else.
    """

    damage: Damage
    stream: str | None  # None for someone else's free chat
    seq: int | None


class Verdict(BaseModel):
    intact: bool = True
    streams: int = 0
    events: int = 0
    witnessed: int = 0  # streams that the witness has hashes of
    faults: list[Fault] = []


class Inspector:
    def __init__(self, database: Database, digest: Digest, clerk: Clerk, witness: Witness) -> None:
        self._database = database
        self._digest = digest
        self._clerk = clerk
        self._witness = witness
        self._kinds = {kind.kind for kind in clerk.kinds}
        self._one_at_a_time = asyncio.Lock()

    async def check(self, person: Person) -> Verdict:
        """An administrator checks every stream, and learns no more of a private one than that it is damaged."""
        verdict = Verdict()
        async with self._one_at_a_time:
            await self._digest.catch_up()
            for stream in await self._streams(person):
                await self._check_stream(stream, verdict)
            verdict.faults += await self._missing(person)
        return verdict.model_copy(update={"intact": not verdict.faults})

    async def _streams(self, person: Person) -> Sequence[Row]:
        sessions = self._clerk.sessions.readers
        id_, project_id, owner_id = sessions.c
        readable = sa.or_(streams.c.id == AUDIT.id, role_over(project_id, owner_id).is_not(None))
        mark = sa.and_(bookmarks.c.stream_id == streams.c.id, bookmarks.c.digest == self._clerk.name)
        query = (
            sa.select(streams.c.id, project_id, owner_id, bookmarks.c.through, readable.label("readable"))
            .outerjoin(sessions, id_ == streams.c.id)
            .outerjoin(bookmarks, mark)
        )
        return await self._database.all(query if person.is_admin else query.where(readable), viewer(person))

    async def _check_stream(self, stream: Row, verdict: Verdict) -> None:
        # Both are read before the chain, which may grow meanwhile.
        unconfirmed = self._witness.saw(stream.id)
        shown = {row.seq: _fields(row) for row in await self._database.all(_ROWS, {"stream": stream.id})}
        verdict.witnessed += bool(unconfirmed)
        chronicle, readers = self._clerk.chronicle_of(stream.id), Readers(stream.project_id, stream.owner_id)
        misshown: list[int] = []

        def compare(entry: Entry, its_hash: str) -> None:
            unconfirmed.discard((entry.seq, its_hash))
            for row in chronicle.rows_from([entry], readers) if entry.kind in self._kinds else ():
                stored = shown.pop(entry.seq, None)
                if not (row.items() <= stored.items() if stored else entry.seq > (stream.through or 0)):
                    misshown.append(entry.seq)

        try:
            chain = await check_chain(self._database, stream.id, compare)
        except NotFound:
            return
        verdict.streams, verdict.events = verdict.streams + 1, verdict.events + chain.events
        found: dict[Damage, list[int]] = {
            "altered": [] if chain.broken_at is None else [chain.broken_at],
            "rewritten": [seq for seq, _hash in unconfirmed],
            "timeline": [*misshown, *shown],
        }
        damage = next((damage for damage, places in found.items() if places), None)
        if damage and await self._database.first(sa.select(streams.c.id).filter_by(id=stream.id)):
            name = stream.id if stream.readable else None
            verdict.faults.append(Fault(damage=damage, stream=name, seq=min(found[damage])))

    async def _missing(self, person: Person) -> list[Fault]:
        """Nothing is left to say whose they were, so only an administrator hears of sessions."""
        seen = await asyncio.to_thread(self._witness.streams) if person.is_admin else set()
        gone = seen - await self._accounted_for()
        if gone:  # the record of a deletion during the check has yet to reach the timeline
            await self._digest.catch_up()
            gone -= await self._accounted_for()
        return [Fault(damage="missing", stream=stream_id, seq=None) for stream_id in sorted(gone)]

    async def _accounted_for(self) -> set[str]:
        return {stream_id for (stream_id,) in await self._database.all(_ACCOUNTED_FOR)}


def _fields(row: Row) -> dict[str, object]:
    """Details that are no longer JSON stay as they are, and so differ from the log's."""
    fields = row._asdict()
    with suppress(ValueError):
        fields["details"] = json.loads(row.details)
    return fields
