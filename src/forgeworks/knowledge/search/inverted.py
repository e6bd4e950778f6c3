"""All that differs between the two databases: FTS5 in SQLite, a GIN index in PostgreSQL."""

from collections.abc import Iterable
from typing import Protocol

import sqlalchemy as sa

from forgeworks.core.database import Transaction
from forgeworks.knowledge.search.tables import passages

IN_REACH = passages.c.shelf_id.in_(sa.bindparam("shelves", expanding=True))
IDS = sa.select(sa.func.aggregate_strings(sa.cast(passages.c.id, sa.Text), ","))
_FTS5 = sa.table("search_terms", sa.column("rowid"), sa.column("search_terms"))


class InvertedIndex(Protocol):
    @property
    def ids_with(self) -> sa.Executable:
        """The passages on `shelves` that have what is `wanted`, in the form of IDS."""

    def has_any(self, wanted: sa.BindParameter[object]) -> sa.ColumnElement[bool]:
        """Whether a passage has any of the terms."""

    def wanted(self, terms: Iterable[str]) -> object:
        """The value for that parameter."""

    def purge(self, transaction: Transaction) -> None: ...


class Fts5:
    # Left to itself, SQLite would read each passage whole to learn its shelf.
    ids_with = sa.text("""
        SELECT group_concat(id) FROM search_terms
        CROSS JOIN search_passages INDEXED BY ix_search_passages_id ON id = search_terms.rowid
        WHERE search_terms MATCH :wanted AND +shelf_id IN :shelves
    """).bindparams(sa.bindparam("shelves", expanding=True))

    def has_any(self, wanted: sa.BindParameter[object]) -> sa.ColumnElement[bool]:
        return passages.c.id.in_(sa.select(_FTS5.c.rowid).where(_FTS5.c.search_terms.match(wanted)))

    def wanted(self, terms: Iterable[str]) -> object:
        """Terms are only letters and digits, and in quotes none is taken for an operator."""
        return " OR ".join(f'"{term}"' for term in terms)

    def purge(self, transaction: Transaction) -> None:
        """A deletion is only one more record of the same words, until the segments are merged."""
        transaction.execute(_FTS5.insert().values(search_terms="optimize"))


class Gin:
    def __init__(self) -> None:
        self.ids_with = IDS.where(IN_REACH, self.has_any(sa.bindparam("wanted")))

    def has_any(self, wanted: sa.BindParameter[object]) -> sa.ColumnElement[bool]:
        present = sa.func.string_to_array(passages.c.terms, sa.literal_column("' '"))
        return present.bool_op("&&")(sa.cast(wanted, sa.ARRAY(sa.Text)))

    def wanted(self, terms: Iterable[str]) -> object:
        return list(terms)

    def purge(self, transaction: Transaction) -> None:
        """PostgreSQL's own vacuum does it."""
