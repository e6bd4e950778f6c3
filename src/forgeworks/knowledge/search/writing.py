"""Turn entries into passages, and keep them on their shelves."""

import hashlib
from collections.abc import Collection
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from forgeworks.core.database import Transaction
from forgeworks.knowledge.search.cutting import cut
from forgeworks.knowledge.search.entries import Entry
from forgeworks.knowledge.search.tables import passages, shelves
from forgeworks.knowledge.search.words import terms, words

PASSAGE_CHARACTERS = 2_400
PORTUGUESE_MONTHS = words(
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro"
)

_IN_COLLECTION = shelves.c.collection == sa.bindparam("collection")
_STORED = (
    sa.select(*passages.c["id", "shelf_id", "digest", "thread", "position", "words"])
    .join(shelves)
    .where(_IN_COLLECTION, passages.c.key == sa.bindparam("key"))
)
_SHELF = sa.select(shelves.c.id).where(
    _IN_COLLECTION,
    shelves.c.project_id.is_not_distinct_from(sa.bindparam("project_id")),
    shelves.c.owner_id.is_not_distinct_from(sa.bindparam("owner_id")),
    shelves.c.by_meaning == sa.bindparam("by_meaning"),
)
_LAST_POSITION = (
    sa.select(passages.c.position)
    .where(passages.c.thread == sa.bindparam("thread"), passages.c.shelf_id == sa.bindparam("shelf"))
    .order_by(passages.c.position.desc())
    .limit(1)
)
_TALLY = (
    shelves.update()
    .where(shelves.c.id == sa.bindparam("shelf"))
    .values(
        passages=shelves.c.passages + sa.bindparam("more"), words=shelves.c.words + sa.bindparam("longer")
    )
)
_DELETE = passages.delete().where(passages.c.id == sa.bindparam("passage"))


class Writing:
    """Changes to one collection in one transaction."""

    def __init__(self, transaction: Transaction, collection: str) -> None:
        self._execute = transaction.execute
        self._collection = {"collection": collection}
        self.needs_vectors = False
        self.removed: list[int] = []

    def put(self, entry: Entry) -> None:
        stored = self._execute(_STORED, {**self._collection, "key": entry.key}).first()
        digest = hashlib.sha256(repr(entry).encode()).hexdigest()[:24]
        if stored and stored.digest == digest:
            return
        shelf = self._shelf_for(entry)
        keeps_place = stored and (stored.shelf_id, stored.thread) == (shelf, entry.thread)
        position = stored.position if stored and keeps_place else self._next_position(shelf, entry.thread)
        if stored:
            self.remove([entry.key])
        self._insert(shelf, [{**row, "digest": digest, "position": position} for row in _passages_of(entry)])
        self.needs_vectors |= not entry.keywords_only

    def remove(self, keys: Collection[str]) -> None:
        for key in keys:
            for row in self._execute(_STORED, {**self._collection, "key": key}).all():
                self._execute(_DELETE, {"passage": row.id})
                self._execute(_TALLY, {"shelf": row.shelf_id, "more": -1, "longer": -row.words})
                self.removed.append(row.id)

    def _insert(self, shelf: int, rows: list[dict[str, Any]]) -> None:
        self._execute(passages.insert(), [{**row, "shelf_id": shelf} for row in rows])
        self._execute(
            _TALLY, {"shelf": shelf, "more": len(rows), "longer": sum(row["words"] for row in rows)}
        )

    def _shelf_for(self, entry: Entry) -> int:
        shelf = {**self._collection, **asdict(entry.audience), "by_meaning": not entry.keywords_only}
        found: int | None = self._execute(_SHELF, shelf).scalar()
        empty = {**shelf, "passages": 0, "words": 0}
        return found or self._execute(shelves.insert().returning(shelves.c.id), empty).scalar_one()

    def _next_position(self, shelf: int, thread: str | None) -> int:
        if thread is None:
            return 0
        return (self._execute(_LAST_POSITION, {"thread": thread, "shelf": shelf}).scalar() or 0) + 1


def _passages_of(entry: Entry) -> list[dict[str, Any]]:
    shared = {name: getattr(entry, name) for name in ("key", "thread", "author", "at", "title")}
    heading = terms(f"{entry.title} {entry.author} {_in_words(entry.at)}")
    found = [(text, heading + terms(text)) for text in cut(entry.text, PASSAGE_CHARACTERS) or [""]]
    return [{**shared, "text": text, "terms": " ".join(each), "words": len(each)} for text, each in found]


def _in_words(at: float | None) -> str:
    if at is None:
        return ""
    day = datetime.fromtimestamp(at, UTC)
    return f"{day:%-d %B %Y} {PORTUGUESE_MONTHS[day.month - 1]}"
