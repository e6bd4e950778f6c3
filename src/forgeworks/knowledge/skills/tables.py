import sqlalchemy as sa

from forgeworks.core.database import Text, metadata
from forgeworks.guards.access.tables import projects, users

# The document is the skill. The other columns repeat what queries choose by.
skills = sa.Table(
    "skills",
    metadata,
    sa.Column("key", Text, primary_key=True),
    sa.Column("location", Text, nullable=False),
    sa.Column("place", Text, nullable=False),
    sa.Column("name", Text, nullable=False, index=True),
    sa.Column("state", sa.Text, nullable=False, index=True),
    sa.Column("present", sa.Boolean, nullable=False),
    sa.Column("project_id", sa.ForeignKey(projects.c.id, ondelete="CASCADE")),
    sa.Column("owner_id", sa.ForeignKey(users.c.id, ondelete="CASCADE")),
    sa.Column("document", Text, nullable=False),
    sa.UniqueConstraint("location", "place"),
)

skill_files = sa.Table(
    "skill_files",
    metadata,
    sa.Column("skill_key", sa.ForeignKey(skills.c.key, ondelete="CASCADE"), primary_key=True),
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("path", Text, primary_key=True),
    sa.Column("executable", sa.Boolean, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

skill_history = sa.Table(
    "skill_history",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("skill_key", sa.ForeignKey(skills.c.key, ondelete="CASCADE"), nullable=False, index=True),
    sa.Column("document", Text, nullable=False),
)
