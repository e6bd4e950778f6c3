"""SQLite or PostgreSQL behind one interface: reads at once, writes through one thread with group commit."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from forgeworks.core.errors import Invalid, Unavailable
from forgeworks.core.files import locked
from forgeworks.core.settings import Settings

T = TypeVar("T")
Row = sa.Row[*tuple[Any, ...]]
Result = sa.CursorResult[*tuple[Any, ...]]
Parameters = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)


class Text(sa.TypeDecorator[str]):
    """Text that both databases accept: PostgreSQL refuses NUL, and neither takes half a surrogate pair."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


@dataclass
class Transaction:
    connection: sa.Connection
    after_commit: list[Callable[[], None]] = field(default_factory=list)

    def execute(self, statement: sa.Executable, parameters: Parameters = None) -> Result:
        return self.connection.execute(statement, parameters)


@dataclass
class _Write:
    work: Callable[[Transaction], Any]
    done: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class Database:
    def __init__(self, settings: Settings) -> None:
        self.url = _url(settings)
        self.embedded = self.url.get_backend_name() == "sqlite"
        self._engine = _sqlite_engine(self.url) if self.embedded else _postgres_engine(self.url)
        self._reads = self._engine.execution_options(isolation_level="AUTOCOMMIT")
        self._write_lock = Path(f"{self.url.database}.lock")
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="database")
        self._waiting: list[_Write] = []
        self._flushing: asyncio.Task[None] | None = None
        try:
            self._reader = self._reads.connect()
            self._writing = self._engine.connect() if self.embedded else None
        except sa.exc.DBAPIError as error:
            raise Unavailable(
                f"Cannot open the database {self.url}: {str(error.orig).splitlines()[0]}.",
                "Check FORGEWORKS_DATABASE_URL, and that the database is running.",
            ) from None

    async def all(self, query: sa.Executable, parameters: Parameters = None) -> Sequence[Row]:
        if self.embedded:
            # A reader never waits in WAL mode, and a trip to a thread costs more than the query.
            return self._reader.execute(query, parameters).all()
        return await asyncio.to_thread(self._read_from_pool, query, parameters)

    async def first(self, query: sa.Executable, parameters: Parameters = None) -> Row | None:
        return next(iter(await self.all(query, parameters)), None)

    async def scalar(self, query: sa.Executable, parameters: Parameters = None) -> Any:
        row = await self.first(query, parameters)
        return None if row is None else row[0]

    def write(self, work: Callable[[Transaction], T]) -> asyncio.Future[T]:
        """Queue `work` for the next commit; the future resolves once it is on disk.

        Writes commit in the order of these calls, even if the caller stops waiting. `work` may run twice,
        so its only effects are on the transaction.
        """
        write = _Write(work, asyncio.get_running_loop().create_future())
        self._waiting.append(write)
        if self._flushing is None:
            self._flushing = asyncio.create_task(self._flush())
        return write.done

    def execute(self, statement: sa.Executable, parameters: Parameters = None) -> asyncio.Future[int]:
        """Write one statement, and give the number of rows that it touched."""
        return self.write(lambda transaction: transaction.execute(statement, parameters).rowcount)

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        if self._writing is None:
            with self._engine.begin() as connection:
                yield connection
            return
        # SQLite before 3.51.3 can corrupt a WAL file that two processes write and checkpoint at once.
        with locked(self._write_lock), self._writing.begin():
            self._writing.connection.driver_connection.execute("BEGIN IMMEDIATE")  # type: ignore[union-attr]
            yield self._writing

    async def drop_old_pages(self) -> None:
        """SQLite's write-ahead log holds what was deleted until it is emptied. PostgreSQL has its own vacuum."""

        def empty(connection: sa.Connection) -> None:
            with locked(self._write_lock), connection.begin():
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()

        if self._writing:
            await asyncio.get_running_loop().run_in_executor(self._writer, empty, self._writing)

    async def close(self) -> None:
        if self._flushing:
            await self._flushing
        self._writer.shutdown()
        self._reader.close()
        if self._writing:
            self._writing.close()
        self._engine.dispose()

    def _read_from_pool(self, query: sa.Executable, parameters: Parameters) -> Sequence[Row]:
        with self._reads.connect() as connection:
            return connection.execute(query, parameters).all()

    async def _flush(self) -> None:
        loop = asyncio.get_running_loop()
        try:
            while self._waiting:
                batch, self._waiting = self._waiting, []
                for notify in await loop.run_in_executor(self._writer, self._commit, batch):
                    notify()
                for write in batch:
                    if write.done.cancelled():
                        continue
                    if write.error:
                        write.done.set_exception(write.error)
                    else:
                        write.done.set_result(write.result)
        finally:
            self._flushing = None

    def _commit(self, batch: list[_Write]) -> list[Callable[[], None]]:
        committing = False
        try:
            with self.transaction() as connection:
                transaction = Transaction(connection)
                for write in batch:
                    write.result = write.work(transaction)
                committing = True
        except Exception as error:
            # One write must not fail its neighbours. A failed commit may have landed, so it is not retried.
            if len(batch) > 1 and not committing:
                return [notify for write in batch for notify in self._commit([write])]
            for write in batch:
                write.error = error
            return []
        return transaction.after_commit


def _url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.home / "forgeworks.db"))
    try:
        url = sa.make_url(settings.database_url)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unknown")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
        return url
    raise Invalid("FORGEWORKS_DATABASE_URL must look like postgresql://USER@HOST/NAME or sqlite:///FILE.")


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(
        url, hide_parameters=True, connect_args={"isolation_level": None, "timeout": 30}
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, _record: object) -> None:
        with locked(Path(f"{url.database}.setup.lock")):  # switching to WAL ignores the busy timeout
            connection.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON"
            )

    return engine


def _postgres_engine(url: sa.URL) -> sa.Engine:
    try:
        return sa.create_engine(url, hide_parameters=True, pool_pre_ping=True)
    except ImportError:
        raise Unavailable(
            "The PostgreSQL driver is not installed.", "Install ForgeWorks with its `postgres` extra."
        ) from None
