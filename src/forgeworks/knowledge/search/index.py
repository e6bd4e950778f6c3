"""Put entries in, and find those that a person may see."""

import math
from collections import Counter
from collections.abc import Collection, Iterable

import sqlalchemy as sa

from forgeworks.core.database import Database, Transaction
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, role_in, viewer
from forgeworks.knowledge.search.entries import Audience, Entry, Hit, Results
from forgeworks.knowledge.search.inverted import Fts5, Gin
from forgeworks.knowledge.search.tables import passages, shelves
from forgeworks.knowledge.search.words import stems, words
from forgeworks.knowledge.search.writing import Writing

MOST_WORDS = 32
_VISIBLE = sa.select(shelves).where(
    shelves.c.collection == sa.bindparam("collection"),
    sa.or_(shelves.c.project_id.is_(None), role_in(shelves.c.project_id).is_not(None)),
    sa.or_(shelves.c.owner_id.is_(None), shelves.c.owner_id == sa.bindparam("viewer_id")),
)


class SearchIndex:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._inverted = Fts5() if database.embedded else Gin()

    def put_in(self, transaction: Transaction, collection: str, *entries: Entry) -> None:
        """Each replaces the entry that has its key. One that has not changed costs a read."""
        writing = Writing(transaction, collection)
        for entry in entries:
            writing.put(entry)

    def remove_in(self, transaction: Transaction, collection: str, *keys: str) -> None:
        Writing(transaction, collection).remove(keys)

    def purge_in(self, transaction: Transaction) -> None:
        """Leave no word of what was removed. It may rewrite the whole index, so it is for a person's request."""
        self._inverted.purge(transaction)

    async def put(self, collection: str, *entries: Entry) -> None:
        await self._database.write(lambda transaction: self.put_in(transaction, collection, *entries))

    async def remove(self, collection: str, *keys: str) -> None:
        await self._database.write(lambda transaction: self.remove_in(transaction, collection, *keys))

    def keys_with(self, collection: str, query: str) -> sa.Select[str]:
        """The keys whose passage has every word, to narrow a query of the caller's, which checks access."""
        wanted = [self._has_any(stems(word)) for word in list(dict.fromkeys(words(query)))[:MOST_WORDS]]
        in_collection = sa.select(passages.c.key).join(shelves).where(shelves.c.collection == collection)
        return in_collection.where(*wanted or [sa.false()])

    async def search(
        self,
        person: Person,
        collection: str,
        query: str,
        *,
        within: Collection[Audience] | None = None,
        among: Collection[str] | None = None,
        limit: int = 10,
        patience: float = 5,
        relevant_only: bool = False,
    ) -> Results:
        """`within` and `among` (keys) narrow what the person may see. `patience` is the seconds to wait for a model."""
        visible = await self._database.all(_VISIBLE, {"collection": collection, **viewer(person)})
        visible = [
            row for row in visible if within is None or Audience(row.project_id, row.owner_id) in within
        ]
        total, whole = sum(row.passages for row in visible), 0.0
        scores: Counter[tuple[str, str]] = Counter()
        reachable = sa.select(passages.c.key, passages.c.text).where(
            passages.c.shelf_id.in_([row.id for row in visible])
        )
        for word in list(dict.fromkeys(words(query)))[:MOST_WORDS] if total else ():
            rows = await self._database.all(reachable.where(self._has_any(stems(word))))
            whole += (weight := math.log(1 + (total + 1) / (len(rows) + 1)))
            scores.update({(key, text): weight for key, text in rows if among is None or key in among})
        hits: dict[str, Hit] = {}
        for (key, text), score in scores.most_common():
            if score > whole / 4 or not relevant_only:
                hits.setdefault(key, Hit(key, text, score, score / whole, None))
        return Results(list(hits.values())[:limit], False, _("Only keywords were searched."))

    def _has_any(self, terms: Iterable[str]) -> sa.ColumnElement[bool]:
        return self._inverted.has_any(sa.bindparam(None, self._inverted.wanted(terms)))
