import sqlalchemy as sa

from forgeworks.core.database import Text, metadata

# No foreign keys: what was spent stays on record when its session or key is deleted.
model_calls = sa.Table(
    "model_calls",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("month", Text, nullable=False, index=True),
    sa.Column("user_id", sa.Integer, nullable=False),
    sa.Column("key_id", Text),
    sa.Column("project_id", sa.Integer),
    sa.Column("session_id", Text, index=True),
    sa.Column("turn", sa.BigInteger),
    sa.Column("model", Text, nullable=False),
    sa.Column("outcome", sa.Text, nullable=False),
    sa.Column("input_tokens", sa.BigInteger, nullable=False),
    sa.Column("cache_read_tokens", sa.BigInteger, nullable=False),
    sa.Column("cache_write_tokens", sa.BigInteger, nullable=False),
    sa.Column("output_tokens", sa.BigInteger, nullable=False),
    sa.Column("micros", sa.BigInteger, nullable=False),
    sa.Column("estimated", sa.Boolean, nullable=False),
)

# A call in flight under a cap, at the most that it can cost.
reservations = sa.Table(
    "reservations",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("worker", Text, nullable=False),
    sa.Column("month", Text, nullable=False),
    sa.Column("payer", sa.JSON, nullable=False),
    sa.Column("model", Text, nullable=False),
    sa.Column("micros", sa.BigInteger, nullable=False),
)

# Running totals of the two tables above, so that checking a cap does not add up a month of calls.
balances = sa.Table(
    "balances",
    metadata,
    sa.Column("month", Text, primary_key=True),
    sa.Column("account", Text, primary_key=True),
    sa.Column("spent", sa.BigInteger, nullable=False),
    sa.Column("reserved", sa.BigInteger, nullable=False),
    sa.Column("refused_under", sa.BigInteger),  # the cap that last refused a call
)
