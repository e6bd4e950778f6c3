"""The skill registry."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "skills",
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("location", sa.Text(), nullable=False),
        sa.Column("place", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False, index=True),
        sa.Column("state", sa.Text(), nullable=False, index=True),
        sa.Column("present", sa.Boolean(), nullable=False),
        sa.Column("project_id", sa.Integer(), _part_of("projects.id", "fk_skills_project_id")),
        sa.Column("owner_id", sa.Integer(), _part_of("users.id", "fk_skills_owner_id")),
        sa.Column("document", sa.Text(), nullable=False),
        sa.UniqueConstraint("location", "place", name="uq_skills_location"),
    )
    op.create_table(
        "skill_files",
        sa.Column(
            "skill_key", sa.Text(), _part_of("skills.key", "fk_skill_files_skill_key"), primary_key=True
        ),
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("path", sa.Text(), primary_key=True),
        sa.Column("executable", sa.Boolean(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "skill_history",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column(
            "skill_key",
            sa.Text(),
            _part_of("skills.key", "fk_skill_history_skill_key"),
            nullable=False,
            index=True,
        ),
        sa.Column("document", sa.Text(), nullable=False),
    )


def _part_of(column: str, name: str) -> sa.ForeignKey:
    return sa.ForeignKey(column, name=name, ondelete="CASCADE")
