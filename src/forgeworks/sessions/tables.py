import sqlalchemy as sa

from forgeworks.core.database import Text, metadata
from forgeworks.core.events.tables import streams
from forgeworks.guards.access.tables import projects, users
from forgeworks.knowledge.memory.tables import memories

sessions = sa.Table(
    "sessions",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.ForeignKey(streams.c.id, ondelete="CASCADE"), nullable=False, unique=True),
    sa.Column("project_id", sa.ForeignKey(projects.c.id), index=True),
    sa.Column("author_id", sa.ForeignKey(users.c.id), nullable=False),
    sa.Column("objective", Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    # The rest is derived from the log, in the transaction that appends to it.
    sa.Column("updated_at", sa.Double, nullable=False),
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("reserved_for", Text),
    sa.Column("words", Text, nullable=False),  # what a search looks through
    sa.Column("needs_someone", sa.Boolean, nullable=False),
    sa.Column("has_loose_ends", sa.Boolean, nullable=False),
    sa.Column("standing", sa.Text, nullable=False),
)

# A conclusion with rounds that no summary covers yet. With no `due_at`, it waits for another round.
summaries_due = sa.Table(
    "summaries_due",
    metadata,
    sa.Column("session_id", sa.ForeignKey(streams.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("memory_id", sa.ForeignKey(memories.c.id, ondelete="CASCADE"), nullable=False, index=True),
    sa.Column("first_turn", sa.BigInteger, nullable=False),
    sa.Column("due_at", sa.Double, index=True),
    sa.Column("attempts", sa.Integer, nullable=False),
)
