"""Recipes."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    project = sa.ForeignKey("projects.id", name="fk_recipes_project_id", ondelete="CASCADE")
    op.create_table(
        "recipes",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column("project_id", sa.Integer(), project),
        sa.Column("name", sa.Text(), nullable=False, index=True),
        sa.Column("description", sa.Text(), nullable=False),
        sa.Column("steps", sa.JSON(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("saved_at", sa.Double(), nullable=False),
    )
