"""The search index."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

INVERTED_INDEX = {
    "sqlite": [
        """CREATE VIRTUAL TABLE search_terms USING fts5(
            terms, content=search_passages, content_rowid=id, tokenize=ascii, detail=none, columnsize=0
        )""",
        """CREATE TRIGGER search_terms_added AFTER INSERT ON search_passages BEGIN
            INSERT INTO search_terms (rowid, terms) VALUES (new.id, new.terms);
        END""",
        """CREATE TRIGGER search_terms_removed AFTER DELETE ON search_passages BEGIN
            INSERT INTO search_terms (search_terms, rowid, terms) VALUES ('delete', old.id, old.terms);
        END""",
    ],
    "postgresql": ["CREATE INDEX search_terms ON search_passages USING gin (string_to_array(terms, ' '))"],
}


def upgrade() -> None:
    op.create_table(
        "search_shelves",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("collection", sa.Text(), nullable=False, index=True),
        sa.Column("project_id", sa.Integer(), _part_of("projects", "fk_search_shelves_project_id")),
        sa.Column("owner_id", sa.Integer(), _part_of("users", "fk_search_shelves_owner_id")),
        sa.Column("by_meaning", sa.Boolean(), nullable=False),
        sa.Column("passages", sa.BigInteger(), nullable=False),
        sa.Column("words", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "search_passages",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column(
            "shelf_id",
            sa.Integer(),
            _part_of("search_shelves", "fk_search_passages_shelf_id"),
            nullable=False,
        ),
        sa.Column("key", sa.Text(), nullable=False, index=True),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("thread", sa.Text()),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("words", sa.Integer(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("at", sa.Double()),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("terms", sa.Text(), nullable=False),
        sa.Index("ix_search_passages_thread", "thread", "position"),
        sa.Index("ix_search_passages_id", "id", "shelf_id"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "search_vectors",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column(
            "passage_id",
            sa.Integer(),
            _part_of("search_passages", "fk_search_vectors_passage_id"),
            nullable=False,
        ),
        sa.Column("model", sa.Text(), nullable=False, index=True),
        sa.Column("packed", sa.LargeBinary(), nullable=False),
        sa.UniqueConstraint("passage_id", name="uq_search_vectors_passage_id"),
        sqlite_autoincrement=True,
    )
    for statement in INVERTED_INDEX[op.get_bind().dialect.name]:
        op.execute(statement)


def _part_of(table: str, name: str) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.id", name=name, ondelete="CASCADE")
