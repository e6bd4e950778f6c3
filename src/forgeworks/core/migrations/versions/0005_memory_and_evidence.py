"""The memory, and the timeline of evidence."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "bookmarks",
        sa.Column("stream_id", sa.Text(), _part_of("streams", "fk_bookmarks_stream_id"), primary_key=True),
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("through", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
    )
    op.create_table(
        "evidence",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column(
            "stream_id", sa.Text(), _part_of("streams", "fk_evidence_stream_id"), nullable=False, index=True
        ),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("at_ms", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("project_id", sa.Integer()),
        sa.Column("owner_id", sa.Integer()),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Index("ix_evidence_at_ms", "at_ms", "stream_id", "seq"),
        sa.Index("ix_evidence_kind", "kind", "at_ms"),
        sa.Index("ix_evidence_project_id", "project_id", "at_ms"),
    )
    op.create_table(
        "memories",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("project_id", sa.Integer(), _part_of("projects", "fk_memories_project_id")),
        sa.Column("owner_id", sa.Integer(), _part_of("users", "fk_memories_owner_id")),
        sa.Column("key", sa.Text(), nullable=False, index=True),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("latest", sa.Integer(), nullable=False),
        sa.Column("updated_us", sa.BigInteger(), nullable=False, index=True),
        sa.UniqueConstraint("project_id", "key", name="uq_memories_project_id"),
        sa.UniqueConstraint("owner_id", "key", name="uq_memories_owner_id"),
    )
    op.create_table(
        "memory_revisions",
        sa.Column(
            "memory_id", sa.Text(), _part_of("memories", "fk_memory_revisions_memory_id"), primary_key=True
        ),
        sa.Column("number", sa.Integer(), primary_key=True),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.Column("session_id", sa.Text(), index=True),
        sa.Column("seq", sa.BigInteger()),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("sequel", sa.Text(), nullable=False),
    )
    op.create_table(
        "summaries_due",
        sa.Column(
            "session_id", sa.Text(), _part_of("streams", "fk_summaries_due_session_id"), primary_key=True
        ),
        sa.Column(
            "memory_id",
            sa.Text(),
            _part_of("memories", "fk_summaries_due_memory_id"),
            nullable=False,
            index=True,
        ),
        sa.Column("first_turn", sa.BigInteger(), nullable=False),
        sa.Column("due_at", sa.Double(), index=True),
        sa.Column("attempts", sa.Integer(), nullable=False),
    )


def _part_of(table: str, name: str) -> sa.ForeignKey:
    return sa.ForeignKey(f"{table}.id", name=name, ondelete="CASCADE")
