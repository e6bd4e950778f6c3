"""Make the vectors that are missing, store them, and hand the stored ones to the embedder."""

from functools import partial

import sqlalchemy as sa

from forgeworks.core.database import Database, Row, Transaction
from forgeworks.knowledge.search.connection import Embedder
from forgeworks.knowledge.search.cutting import cut
from forgeworks.knowledge.search.tables import passages, shelves, vectors

# A sentence or two. One vector for much more than that blurs the detail that a question is about.
WINDOW_CHARACTERS = 300
HEADING_CHARACTERS = 120
MADE_AT_ONCE = 8
HANDED_AT_ONCE = 1_000

_OF_THE_MODEL = vectors.c.model == sa.bindparam("model_id")
_WAITING = (
    sa.select(*passages.c["id", "shelf_id", "author", "title", "text"])
    .where(
        sa.exists().where(shelves.c.id == passages.c.shelf_id, shelves.c.by_meaning),
        ~sa.exists().where(vectors.c.passage_id == passages.c.id, _OF_THE_MODEL),
        passages.c.id > sa.bindparam("after"),
    )
    .order_by(passages.c.id)
    .limit(MADE_AT_ONCE)
)
_STORED = (
    sa.select(vectors.c.id, vectors.c.passage_id, passages.c.shelf_id, vectors.c.packed)
    .join(passages)
    .where(_OF_THE_MODEL, vectors.c.id > sa.bindparam("after"))
    .order_by(vectors.c.id)
    .limit(HANDED_AT_ONCE)
)
_NEWEST = sa.select(sa.func.coalesce(sa.func.max(passages.c.id), 0))
_DELETE = vectors.delete().where(vectors.c.passage_id == sa.bindparam("passage"))
# By way of a select, since the passage may have been removed meanwhile.
_INSERT = vectors.insert().from_select(
    ["passage_id", "model", "packed"],
    sa.select(
        passages.c.id, sa.bindparam("model_id", type_=sa.Text), sa.bindparam("made", type_=sa.LargeBinary)
    ).where(passages.c.id == sa.bindparam("passage")),
)


class Vectors:
    def __init__(self, database: Database, embedder: Embedder, model_id: str) -> None:
        self._database = database
        self._embedder = embedder
        self._model = {"model_id": model_id}
        self._made_up_to = self._handed_up_to = 0

    async def hand_over(self) -> None:
        while rows := await self._database.all(_STORED, {**self._model, "after": self._handed_up_to}):
            await self._embedder.hold([(row.passage_id, row.shelf_id, row.packed) for row in rows])
            self._handed_up_to = rows[-1].id

    async def make_some(self) -> bool:
        """Whether more may be waiting."""
        newest = await self._database.scalar(_NEWEST)
        rows = await self._database.all(_WAITING, {**self._model, "after": self._made_up_to})
        if made := [{**self._model, "passage": row.id, "made": await self._embed(row)} for row in rows]:
            await self._database.write(partial(_replace, made))
            await self.hand_over()
        more = len(rows) == MADE_AT_ONCE
        self._made_up_to = rows[-1].id if more else newest
        return more

    async def _embed(self, passage: Row) -> bytes:
        """A window a call, so that a search never waits behind more than one."""
        heading = f"{passage.author} {passage.title}".strip()[:HEADING_CHARACTERS]
        windows = [
            ": ".join(filter(None, (heading, each))) for each in cut(passage.text, WINDOW_CHARACTERS) or [""]
        ]
        return b"".join([await self._embedder.embed(window) for window in windows])


async def any_was_made(database: Database) -> bool:
    return await database.first(sa.select(vectors.c.id).limit(1)) is not None


async def count_waiting(database: Database, model_id: str) -> int:
    wanted = await database.scalar(sa.select(sa.func.sum(shelves.c.passages)).where(shelves.c.by_meaning))
    made = await database.scalar(sa.select(sa.func.count()).where(_OF_THE_MODEL), {"model_id": model_id})
    return int((wanted or 0) - made)


def _replace(made: list[dict[str, object]], transaction: Transaction) -> None:
    transaction.execute(_DELETE, made)
    transaction.execute(_INSERT, made)
