import sqlalchemy as sa

from forgeworks.core.database import Text, metadata
from forgeworks.guards.access.tables import projects

recipes = sa.Table(
    "recipes",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("project_id", sa.ForeignKey(projects.c.id, ondelete="CASCADE")),  # none for the organisation's
    sa.Column("name", Text, nullable=False, index=True),
    sa.Column("description", Text, nullable=False),
    sa.Column("steps", sa.JSON, nullable=False),
    sa.Column("author", Text, nullable=False),
    sa.Column("saved_at", sa.Double, nullable=False),
)
