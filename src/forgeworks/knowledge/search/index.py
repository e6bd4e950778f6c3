"""Put entries in, and find those that a person may see."""

from collections.abc import Collection, Sequence
from functools import partial

import sqlalchemy as sa

from forgeworks.core.database import Database, Row, Transaction
from forgeworks.core.settings import Settings
from forgeworks.guards.access.roles import Person, role_in, viewer
from forgeworks.knowledge.search.entries import Audience, Entry, Hit, Results
from forgeworks.knowledge.search.inverted import Fts5, Gin, InvertedIndex
from forgeworks.knowledge.search.lookup import Lookup
from forgeworks.knowledge.search.meaning import Meaning
from forgeworks.knowledge.search.ranking import Candidate
from forgeworks.knowledge.search.tables import passages, shelves
from forgeworks.knowledge.search.words import query_words
from forgeworks.knowledge.search.writing import Writing

SPARE_CANDIDATES = 30
# The best hit must reach the first for any to be relevant. Having shown that, the query is allowed weaker ones.
RELEVANT, ALSO_RELEVANT = 0.41, 0.3

_VISIBLE = sa.select(shelves).where(
    shelves.c.collection == sa.bindparam("collection"),
    shelves.c.passages > 0,
    sa.or_(shelves.c.project_id.is_(None), role_in(shelves.c.project_id).is_not(None)),
    sa.or_(shelves.c.owner_id.is_(None), shelves.c.owner_id == sa.bindparam("viewer_id")),
)


class SearchIndex:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.meaning = Meaning(database, settings)
        self._database = database
        self._inverted: InvertedIndex = Fts5() if database.embedded else Gin()

    def put_in(self, transaction: Transaction, collection: str, *entries: Entry) -> None:
        """Each replaces the entry that has its key. One that has not changed costs a read."""
        self._write(transaction, collection, entries, ())

    def remove_in(self, transaction: Transaction, collection: str, *keys: str) -> None:
        self._write(transaction, collection, (), keys)

    def purge_in(self, transaction: Transaction) -> None:
        """Leave no word of what was removed. It may rewrite the whole index, so it is for a person's request."""
        self._inverted.purge(transaction)

    async def put(self, collection: str, *entries: Entry) -> None:
        await self._database.write(lambda transaction: self.put_in(transaction, collection, *entries))

    async def remove(self, collection: str, *keys: str) -> None:
        await self._database.write(lambda transaction: self.remove_in(transaction, collection, *keys))

    def keys_with(self, collection: str, query: str) -> sa.Select[str]:
        """The keys whose passage has every word, to narrow a query of the caller's, which checks access."""
        wanted = [self._inverted.wanted(stems) for stems in query_words(query)]
        has_each = [self._inverted.has_any(sa.bindparam(None, terms)) for terms in wanted]
        in_collection = sa.select(passages.c.key).join(shelves).where(shelves.c.collection == collection)
        return in_collection.where(*has_each or [sa.false()])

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
        """`within` and `among` (keys) narrow what the person may see. `patience` is the seconds to let a model load."""
        reach = await self._shelves_in_reach(person, collection, within)
        if not (reach and query.strip() and (among is None or among)):
            return Results([], by_meaning=False)
        has_vectors = any(shelf.by_meaning for shelf in reach)
        embedder = await self.meaning.embedder(patience) if has_vectors else None
        lookup = Lookup(self._database, self._inverted, reach, embedder)
        hits = _one_for_each_key(await lookup.run(query, among, limit + SPARE_CANDIDATES))[:limit]
        notice = self.meaning.standing().notice(lookup.used_meaning) if has_vectors else ""
        return Results(_relevant(hits) if relevant_only else hits, lookup.used_meaning, notice)

    async def _shelves_in_reach(
        self, person: Person, collection: str, within: Collection[Audience] | None
    ) -> list[Row]:
        visible = await self._database.all(_VISIBLE, {"collection": collection, **viewer(person)})
        return [row for row in visible if within is None or Audience(row.project_id, row.owner_id) in within]

    def _write(
        self, transaction: Transaction, collection: str, entries: Sequence[Entry], removed: Sequence[str]
    ) -> None:
        writing = Writing(transaction, collection)
        writing.remove(removed)
        for entry in entries:
            writing.put(entry)
        if writing.needs_vectors or writing.removed:
            transaction.after_commit.append(
                partial(self.meaning.note_change, writing.needs_vectors, writing.removed)
            )


def _one_for_each_key(ranked: Sequence[tuple[float, Candidate]]) -> list[Hit]:
    hits: dict[str, Hit] = {}
    for score, passage in ranked:
        hits.setdefault(passage.key, Hit(passage.key, passage.text, score))
    return list(hits.values())


def _relevant(hits: list[Hit]) -> list[Hit]:
    return [hit for hit in hits if hits[0].score >= RELEVANT and hit.score >= ALSO_RELEVANT]
