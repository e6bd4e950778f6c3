"""People who have left, and caps that have refused a call."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("users", sa.Column("is_active", sa.Boolean(), nullable=False, server_default=sa.true()))
    op.add_column("balances", sa.Column("refused_under", sa.BigInteger(), nullable=True))
