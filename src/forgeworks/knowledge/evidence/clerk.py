"""Enter what the log holds in the timeline and the index, and tell the witness."""

import json
from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa

from forgeworks.core.database import Transaction
from forgeworks.core.events.digests import Stretch
from forgeworks.core.events.event import Event
from forgeworks.guards.audit import AUDIT, ChangeMade
from forgeworks.knowledge.evidence.facts import ChangeChronicle, Chronicle, Readers, Sessions
from forgeworks.knowledge.evidence.tables import evidence
from forgeworks.knowledge.evidence.witness import Witness
from forgeworks.knowledge.search.entries import Audience, Entry
from forgeworks.knowledge.search.index import SearchIndex

# An audience cannot name a role, so this collection is only ever used to narrow the timeline's own query.
COLLECTION = "evidence"
SHORT_COMMIT_LENGTHS = range(7, 13)

_DROP = (
    evidence.delete()
    .where(evidence.c.stream_id == sa.bindparam("stream"), evidence.c.seq > sa.bindparam("after"))
    .returning(evidence.c.id)
)


class Clerk:
    name = "evidence"
    pause = 1.0

    def __init__(self, index: SearchIndex, witness: Witness, sessions: Sessions) -> None:
        self._index = index
        self._witness = witness
        self.sessions = sessions
        self.kinds: Collection[type[Event]] = (ChangeMade, *sessions.kinds)
        self.woken_by: Collection[type[Event]] = (ChangeMade, *sessions.closing_kinds)
        id_, project_id, owner_id = sessions.readers.c
        self._readers = sa.select(project_id, owner_id).where(id_ == sa.bindparam("stream"))

    def chronicle_of(self, stream_id: str, state: str = "{}") -> Chronicle:
        shape = ChangeChronicle if stream_id == AUDIT.id else self.sessions.chronicle
        return shape.model_validate_json(state)

    def digest(self, transaction: Transaction, stretch: Stretch) -> str:
        stream_id, chronicle = stretch.stream_id, self.chronicle_of(stretch.stream_id, stretch.state)
        readers = Readers(*transaction.execute(self._readers, {"stream": stream_id}).first() or ())
        self.drop_in(transaction, stream_id, stretch.after)
        rows = [
            {"id": f"{stream_id}:{row['seq']}", "stream_id": stream_id, **row}
            for row in chronicle.rows_from(stretch.entries, readers)
        ]
        if rows:
            transaction.execute(evidence.insert(), rows)
            self._index.put_in(transaction, COLLECTION, *map(_searchable, rows))
        transaction.after_commit.append(
            lambda: self._witness.note(stream_id, stretch.last_seq, stretch.last_hash)
        )
        return chronicle.model_dump_json(exclude_defaults=True)

    def drop_in(self, transaction: Transaction, stream_id: str, after: int = 0) -> None:
        if dropped := transaction.execute(_DROP, {"stream": stream_id, "after": after}).scalars().all():
            self._index.remove_in(transaction, COLLECTION, *dropped)


def _searchable(row: Mapping[str, Any]) -> Entry:
    details = json.dumps(list(row["details"].values()), ensure_ascii=False)[:400]
    commit = str(row["details"].get("commit", ""))
    short_ids = " ".join(commit[:length] for length in SHORT_COMMIT_LENGTHS)
    return Entry(
        row["id"],
        f"{row['subject']}\n{row['text']}\n{details}",
        Audience(row["project_id"], row["owner_id"]),
        title=f"{row['action']} {short_ids}",
        author=row["author"],
        keywords_only=True,
    )
