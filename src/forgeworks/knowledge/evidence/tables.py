import sqlalchemy as sa

from forgeworks.core.database import Text, metadata
from forgeworks.core.events.tables import streams

# All of it is drawn from the log. Deleting the digest's bookmarks has it drawn again.
evidence = sa.Table(
    "evidence",
    metadata,
    sa.Column("id", Text, primary_key=True),  # STREAM:SEQ, which is its key in the index too
    sa.Column("stream_id", sa.ForeignKey(streams.c.id, ondelete="CASCADE"), nullable=False, index=True),
    sa.Column("seq", sa.BigInteger, nullable=False),
    sa.Column("at_ms", sa.BigInteger, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("action", Text, nullable=False),
    sa.Column("author", Text, nullable=False),
    sa.Column("project_id", sa.Integer),
    sa.Column("owner_id", sa.Integer),
    sa.Column("role", sa.Text, nullable=False),
    sa.Column("subject", Text, nullable=False),
    sa.Column("details", sa.JSON, nullable=False),
    sa.Column("text", Text, nullable=False),
    sa.Index("ix_evidence_at_ms", "at_ms", "stream_id", "seq"),
    sa.Index("ix_evidence_kind", "kind", "at_ms"),
    sa.Index("ix_evidence_project_id", "project_id", "at_ms"),
)
