import sqlalchemy as sa

from forgeworks.core.database import Text, metadata
from forgeworks.guards.access.tables import projects, users

# What one audience has in one collection.
shelves = sa.Table(
    "search_shelves",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("collection", sa.Text, nullable=False, index=True),
    sa.Column("project_id", sa.ForeignKey(projects.c.id, ondelete="CASCADE")),
    sa.Column("owner_id", sa.ForeignKey(users.c.id, ondelete="CASCADE")),
    sa.Column("by_meaning", sa.Boolean, nullable=False),
    sa.Column("passages", sa.BigInteger, nullable=False),
    sa.Column("words", sa.BigInteger, nullable=False),
)

# Ids are never used twice, here or below, since the embedder remembers them.
passages = sa.Table(
    "search_passages",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("shelf_id", sa.ForeignKey(shelves.c.id, ondelete="CASCADE"), nullable=False),
    sa.Column("key", Text, nullable=False, index=True),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("thread", Text),
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("words", sa.Integer, nullable=False),
    sa.Column("author", Text, nullable=False),
    sa.Column("at", sa.Double),
    sa.Column("title", Text, nullable=False),
    sa.Column("text", Text, nullable=False),
    sa.Column("terms", Text, nullable=False),
    sa.Index("ix_search_passages_thread", "thread", "position"),
    sa.Index("ix_search_passages_id", "id", "shelf_id"),  # access is checked without reading the wide rows
    sqlite_autoincrement=True,
)

vectors = sa.Table(
    "search_vectors",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("passage_id", sa.ForeignKey(passages.c.id, ondelete="CASCADE"), nullable=False, unique=True),
    sa.Column("model", sa.Text, nullable=False, index=True),
    sa.Column("packed", sa.LargeBinary, nullable=False),
    sqlite_autoincrement=True,
)
