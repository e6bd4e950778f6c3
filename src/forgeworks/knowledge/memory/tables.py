import sqlalchemy as sa

from forgeworks.core.database import Text, metadata
from forgeworks.guards.access.tables import projects, users

# Each belongs to a project or, with none, is private to its owner.
memories = sa.Table(
    "memories",
    metadata,
    sa.Column("id", Text, primary_key=True),
    sa.Column("project_id", sa.ForeignKey(projects.c.id, ondelete="CASCADE")),
    sa.Column("owner_id", sa.ForeignKey(users.c.id, ondelete="CASCADE")),
    sa.Column("key", Text, nullable=False, index=True),
    sa.Column("title", Text, nullable=False),
    sa.Column("revision", sa.Integer, nullable=False),  # the one in force; any later ones are held
    sa.Column("latest", sa.Integer, nullable=False),
    sa.Column("updated_us", sa.BigInteger, nullable=False, index=True),
    sa.UniqueConstraint("project_id", "key"),
    sa.UniqueConstraint("owner_id", "key"),
)

revisions = sa.Table(
    "memory_revisions",
    metadata,
    sa.Column("memory_id", sa.ForeignKey(memories.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("author", Text, nullable=False),
    sa.Column("origin", sa.Text, nullable=False),
    sa.Column("method", sa.Text, nullable=False),
    sa.Column("held", sa.Boolean, nullable=False),
    sa.Column("session_id", Text, index=True),  # no foreign key: a note outlives its session
    sa.Column("seq", sa.BigInteger),
    sa.Column("body", Text, nullable=False),
    sa.Column("sequel", Text, nullable=False),
)
