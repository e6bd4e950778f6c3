"""All that differs between the two databases: FTS5 in SQLite, a GIN index in PostgreSQL."""

from collections.abc import Iterable
from typing import Protocol

import sqlalchemy as sa

from forgeworks.core.database import Transaction
from forgeworks.knowledge.search.tables import passages

_FTS5 = sa.table("search_terms", sa.column("rowid"), sa.column("search_terms"))


class InvertedIndex(Protocol):
    def has_any(self, wanted: sa.BindParameter[object]) -> sa.ColumnElement[bool]:
        """Whether a passage has any of the terms."""

    def wanted(self, terms: Iterable[str]) -> object:
        """The value for that parameter."""

    def purge(self, transaction: Transaction) -> None: ...


class Fts5:
    def has_any(self, wanted: sa.BindParameter[object]) -> sa.ColumnElement[bool]:
        return passages.c.id.in_(sa.select(_FTS5.c.rowid).where(_FTS5.c.search_terms.match(wanted)))

    def wanted(self, terms: Iterable[str]) -> object:
        """Terms are only letters and digits, and in quotes none is taken for an operator."""
        return " OR ".join(f'"{term}"' for term in terms)

    def purge(self, transaction: Transaction) -> None:
        """A deletion is only one more record of the same words, until the segments are merged."""
        transaction.execute(_FTS5.insert().values(search_terms="optimize"))


class Gin:
    def has_any(self, wanted: sa.BindParameter[object]) -> sa.ColumnElement[bool]:
        present = sa.func.string_to_array(passages.c.terms, sa.literal_column("' '"))
        return present.bool_op("&&")(sa.cast(wanted, sa.ARRAY(sa.Text)))

    def wanted(self, terms: Iterable[str]) -> object:
        return list(terms)

    def purge(self, transaction: Transaction) -> None:
        """PostgreSQL's own vacuum does it."""
