import sqlalchemy as sa

from forgeworks.core.database import Text, metadata

streams = sa.Table(
    "streams",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("owner", Text, nullable=False),
    sa.Column("epoch", sa.Integer, nullable=False),
    sa.Column("last_seq", sa.BigInteger, nullable=False),
    sa.Column("last_hash", sa.Text, nullable=False),
)

# Literal SQL, because a partial index is only used by a query that repeats its condition word for word.
NOT_A_DELTA = sa.text("kind <> 'text_delta'")

events = sa.Table(
    "events",
    metadata,
    sa.Column("stream_id", sa.ForeignKey(streams.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("seq", sa.BigInteger, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("data", sa.Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("hash", sa.Text, nullable=False),
    sa.Index(
        "ix_events_whole", "stream_id", "seq", "kind", sqlite_where=NOT_A_DELTA, postgresql_where=NOT_A_DELTA
    ),
)

# How far each digest has read in each stream.
bookmarks = sa.Table(
    "bookmarks",
    metadata,
    sa.Column("stream_id", sa.ForeignKey(streams.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("through", sa.BigInteger, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
)
