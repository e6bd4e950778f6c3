"""A server's database, as whoever administers it could reach it."""

import sqlalchemy as sa


def run_sql(server, statement, **values):
    url = server.environment.get("FORGEWORKS_DATABASE_URL", f"sqlite:///{server.home}/forgeworks.db")
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool)
    with engine.begin() as connection:
        result = connection.execute(sa.text(statement), values)
        return result.all() if result.returns_rows else result.rowcount
