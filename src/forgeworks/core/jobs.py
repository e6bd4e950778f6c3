"""Durable background work, on DBOS. A job takes only names as arguments and finds its state in the log."""

import asyncio
import contextvars
import time
from collections.abc import Awaitable, Callable
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSConfig, DBOSPortableJSONSerializer, SetWorkflowID

from forgeworks.core.database import Database
from forgeworks.core.settings import Settings

# DBOS would otherwise hash the source, and every upgrade would strand the jobs that it found running.
APPLICATION_VERSION = "1"
LAST_JOBS_SECONDS = 3

Start = Callable[..., Awaitable[None]]


class Jobs:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self._database = database

    def register(self, name: str, job: Callable[..., Awaitable[None]]) -> Start:
        """Give `start(job_id, *arguments)`, which runs the job here and now, once for each id.

        A job that a crash interrupts runs again from its beginning, so it must be safe to repeat.
        """

        @DBOS.workflow(name=name)
        async def workflow(*arguments: str) -> None:
            await job(*arguments)

        async def begin(job_id: str, arguments: tuple[str, ...]) -> None:
            with SetWorkflowID(job_id):
                await DBOS.start_workflow_async(workflow, *arguments)

        async def start(job_id: str, *arguments: str) -> None:
            # In an empty context, a job started by another is its own root and not a child to be replayed.
            await asyncio.shield(asyncio.create_task(begin(job_id, arguments), context=contextvars.Context()))

        return start

    def launch(self) -> None:
        config: DBOSConfig = {
            "name": "forgeworks",
            "application_version": APPLICATION_VERSION,
            "executor_id": self._settings.worker,
            "serializer": DBOSPortableJSONSerializer(),
            "log_level": "ERROR",
            "system_database_url": self._database.url.render_as_string(hide_password=False),
        }
        if self._database.embedded:
            engine = self._embedded_engine()
            config |= {"system_database_url": str(engine.url), "system_database_engine": engine}
        DBOS(config=config)
        DBOS.launch()

    def stop(self) -> None:
        """Call once jobs return at once. One that DBOS is only now starting would meet its closed thread pool."""
        deadline = time.monotonic() + LAST_JOBS_SECONDS
        while time.monotonic() < deadline and DBOS.list_workflows(status=["ENQUEUED", "PENDING"], limit=1):
            time.sleep(0.02)
        DBOS.destroy()

    def _embedded_engine(self) -> sa.Engine:
        # One connection, because SQLite before 3.51.3 can corrupt a WAL file that two write at once.
        url = sa.URL.create("sqlite", database=str(self._settings.home / "jobs.db"))
        engine = sa.create_engine(url, pool_size=1, max_overflow=0)

        @sa.event.listens_for(engine, "connect")
        def configure(connection: Any, _record: object) -> None:
            # A power cut may drop the newest jobs. Their messages are in the log, and start-up sweeps it.
            connection.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA foreign_keys=ON"
            )

        return engine
