"""Check a stream's hash chain."""

import asyncio
from collections.abc import Callable

import sqlalchemy as sa
from pydantic import BaseModel

from forgeworks.core.database import Database
from forgeworks.core.errors import NotFound
from forgeworks.core.events.event import Entry
from forgeworks.core.events.tables import events, streams
from forgeworks.core.translations import _

BATCH = 2_000

_PAST_THE_HEAD = sa.exists().where(events.c.stream_id == streams.c.id, events.c.seq > streams.c.last_seq)
_HEAD = sa.select(streams.c.last_seq, streams.c.last_hash, _PAST_THE_HEAD).where(
    streams.c.id == sa.bindparam("stream")
)
_AT = sa.cast(events.c.at, sa.Double)  # SQLite would hand back any text that was put there
_LINKS = (
    sa.select(events.c.hash, events.c.seq, events.c.kind, events.c.data, _AT)
    .where(
        events.c.stream_id == sa.bindparam("stream"),
        events.c.seq > sa.bindparam("after"),
        events.c.seq <= sa.bindparam("last"),
    )
    .order_by(events.c.seq)
    .limit(BATCH)
)


class ChainCheck(BaseModel):
    intact: bool
    events: int
    head: str
    broken_at: int | None


async def check_chain(
    database: Database, stream_id: str, on_link: Callable[[Entry, str], None] = lambda _entry, _hash: None
) -> ChainCheck:
    """`on_link` is shown each entry that holds, with its hash."""
    found = await database.first(_HEAD, {"stream": stream_id})
    if found is None:
        raise NotFound(_("The session has just been moved or deleted."))
    last_seq, head, has_strays = found

    def broken_at(seq: int) -> ChainCheck:
        return ChainCheck(intact=False, events=last_seq, head=head, broken_at=seq)

    checked, expected, bounds = 0, stream_id, {"stream": stream_id, "last": last_seq}
    while checked < last_seq and (rows := await database.all(_LINKS, {**bounds, "after": checked})):
        for stored, *fields in rows:
            entry = Entry(*fields)
            checked, expected = checked + 1, entry.hash_after(expected)
            if stored != expected:
                return broken_at(checked)
            on_link(entry, expected)
        await asyncio.sleep(0)
    if (checked, expected) != (last_seq, head):
        return broken_at(min(checked + 1, last_seq))
    if has_strays:
        return broken_at(last_seq + 1)
    return ChainCheck(intact=True, events=last_seq, head=head, broken_at=None)
