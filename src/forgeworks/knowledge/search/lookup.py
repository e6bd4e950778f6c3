"""One search: gather candidates from the shelves in reach, by keywords and by meaning, and rank them."""

import asyncio
import json
from collections.abc import Collection, Sequence
from contextlib import suppress

import sqlalchemy as sa

from forgeworks.core.database import Database, Row
from forgeworks.knowledge.search.connection import Embedder
from forgeworks.knowledge.search.inverted import IDS, IN_REACH, InvertedIndex
from forgeworks.knowledge.search.model import ModelFailed
from forgeworks.knowledge.search.ranking import NEIGHBOURS_WORDS, Candidate, Ranking, Word, rarity
from forgeworks.knowledge.search.tables import passages
from forgeworks.knowledge.search.words import Stems, query_words

QUERY_CHARACTERS = 1_000  # more than the model reads
PLENTY = 2_000
WITH_NEIGHBOURS = 20

_IDS_OF_KEYS = IDS.where(IN_REACH, passages.c.key.in_(sa.bindparam("keys", expanding=True)))
_SEED = passages.alias("seed")
_IS_NEAR = sa.and_(
    passages.c.shelf_id == _SEED.c.shelf_id,
    passages.c.thread == _SEED.c.thread,
    passages.c.position.between(
        _SEED.c.position + min(NEIGHBOURS_WORDS), _SEED.c.position + max(NEIGHBOURS_WORDS)
    ),
)
_NEIGHBOURS = (
    sa.select(passages.c.id)
    .join_from(_SEED, passages, _IS_NEAR)
    .where(_SEED.c.id.in_(sa.bindparam("best", expanding=True)))
)
_THREAD = sa.cast(passages.c.shelf_id, sa.Text) + " " + passages.c.thread
_CANDIDATES = sa.select(
    *passages.c["id", "key", "text", "author", "terms", "words"], _THREAD, passages.c.position
).where(IN_REACH, passages.c.id.in_(sa.bindparam("ids", expanding=True)) | passages.c.id.in_(_NEIGHBOURS))


class Lookup:
    def __init__(
        self, database: Database, inverted: InvertedIndex, shelves: Sequence[Row], embedder: Embedder | None
    ) -> None:
        self.used_meaning = False
        self._embedder = embedder
        self._database = database
        self._inverted = inverted
        self._shelves = [shelf.id for shelf in shelves]
        self._passages = sum(shelf.passages for shelf in shelves)
        self._words = sum(shelf.words for shelf in shelves)

    async def run(
        self, query: str, keys: Collection[str] | None, count: int
    ) -> list[tuple[float, Candidate]]:
        """`count` is the number of candidates to take from each side."""
        among = None if keys is None else await self._ids(_IDS_OF_KEYS, keys=list(keys))
        text = query[:QUERY_CHARACTERS].encode(errors="replace").decode()
        nearest, words = await asyncio.gather(self._nearest(text, among, count), self._look_up(query))
        candidates = await self._candidates(nearest, _best_by_keywords(words, among, count))
        await self._measure(text, candidates)
        ranked = Ranking(words, self._words / self._passages, candidates).best_first()
        return [(score, each) for score, each in ranked if among is None or each.id in among]

    async def _look_up(self, query: str) -> list[Word]:
        return [await self._word(stems) for stems in query_words(query)]

    async def _word(self, stems: Stems) -> Word:
        await asyncio.sleep(0)  # SQLite is read on the event loop, and a common word takes milliseconds
        found = await self._ids(self._inverted.ids_with, wanted=self._inverted.wanted(stems))
        return Word(stems, found, rarity(len(found), self._passages))

    async def _ids(self, query: sa.Executable, **values: object) -> frozenset[int]:
        """They come as one string, since a row for each would cost ten times as much."""
        listed = await self._database.scalar(query, {"shelves": self._shelves, **values})
        return frozenset(json.loads(f"[{listed or ''}]"))

    async def _candidates(self, *rankings: list[int]) -> list[Candidate]:
        """All that are ranked, and the neighbours of the best."""
        ids = [each for ranking in rankings for each in ranking]
        best = [each for ranking in rankings for each in ranking[:WITH_NEIGHBOURS]]
        rows = await self._database.all(_CANDIDATES, {"shelves": self._shelves, "ids": ids, "best": best})
        return [Candidate(*row) for row in rows]

    async def _nearest(self, text: str, among: Collection[int] | None, count: int) -> list[int]:
        if self._embedder:
            with suppress(ModelFailed):
                return await self._embedder.nearest(
                    text, self._shelves, None if among is None else list(among), count
                )
        return []

    async def _measure(self, text: str, candidates: Sequence[Candidate]) -> None:
        if self._embedder:
            with suppress(ModelFailed):
                found = await self._embedder.similarities(text, [each.id for each in candidates])
                for candidate in candidates:
                    candidate.similarity = found.get(candidate.id)
                self.used_meaning = True


def _best_by_keywords(words: Sequence[Word], among: frozenset[int] | None, count: int) -> list[int]:
    """By the weight of the words that each has, then the newest. Common words only add to what rare ones found."""
    weights: dict[int, float] = {}
    for word in sorted(words, key=lambda word: -word.weight):
        found = word.passages if among is None else word.passages & among
        raised = {passage: weights[passage] + word.weight for passage in found.intersection(weights)}
        if len(weights) < PLENTY:
            weights |= dict.fromkeys(found, word.weight)
        weights |= raised
    return sorted(sorted(weights, reverse=True), key=weights.__getitem__, reverse=True)[:count]
