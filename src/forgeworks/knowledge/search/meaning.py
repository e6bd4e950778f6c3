"""Search by meaning, from the first use of it until it has been idle: download, load, catch up, answer, end."""

import asyncio
import logging
import time
from contextlib import aclosing, suppress

from forgeworks.core.database import Database
from forgeworks.core.settings import Settings
from forgeworks.core.tasks import Background, first_to_end
from forgeworks.guards.access.roles import Person, require_admin
from forgeworks.knowledge.search.connection import Embedder
from forgeworks.knowledge.search.downloads import Progress
from forgeworks.knowledge.search.model import Model, ModelFailed, identify
from forgeworks.knowledge.search.status import SearchStatus, Standing, State, status_for
from forgeworks.knowledge.search.vectors import Vectors, any_was_made, count_waiting

PAUSES_AFTER_FAILURES = (2, 10, 60, 300, 1_800, 3_600)

logger = logging.getLogger(__name__)


class Meaning:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self.model = Model(settings)
        self._idle_seconds = settings.embedder_idle_seconds
        self._background = Background()
        self._running = False
        self._embedder: Embedder | None = None  # once it can answer
        self._settled = asyncio.Event()  # it can answer, or has failed
        self._stirred = asyncio.Event()
        self._was_used = False
        self._is_behind = False
        self._removed: list[int] = []
        self._failures = 0
        self._retry_at = 0.0

    async def open(self) -> None:
        """Go on with the vectors that the last run left unmade."""
        self._was_used = await any_was_made(self._database)
        if self._was_used and self.model.folder:
            self._background.start(self._resume())

    async def close(self) -> None:
        self._was_used = False
        await self._background.cancel()

    async def embedder(self, patience: float) -> Embedder | None:
        """Waits that many seconds for the model to load, and never for a download."""
        self._was_used = True
        self._stir()
        if self._running and not self._embedder and patience and self.model.folder:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._settled.wait(), patience)
        return self._embedder

    def note_change(self, added: bool, removed: list[int]) -> None:
        """Writing alone is no use of the model: a server that nobody has searched neither fetches nor loads it."""
        if self._running:
            self._removed += removed
        if self._was_used and (added or self._running):
            self._is_behind |= added
            self._stir()

    def prepare(self, actor: Person) -> None:
        require_admin(actor)
        self.model.require_on()
        self._was_used, self._retry_at = True, 0
        self._stir()

    def standing(self) -> Standing:
        if self._embedder:
            return Standing("indexing" if self._is_behind else "ready")
        if self.model.is_off:
            return Standing("off")
        if not self.model.folder and ((progress := self.model.downloads.progress()) or self._running):
            return Standing("downloading", progress or Progress())
        if not self._running and (failure := self.model.failure):
            return Standing("failed", failure=failure)
        resting: State = "asleep" if self.model.folder else "absent"
        return Standing("loading" if self._running else resting)

    async def status(self, person: Person) -> SearchStatus:
        waiting = await self.count_waiting() if person.is_admin else None
        return status_for(person, self.standing(), self.model.name, waiting)

    async def count_waiting(self) -> int:
        model_id = ""
        with suppress(ModelFailed):
            model_id = identify(folder) if (folder := self.model.folder) else ""
        return 0 if self.model.is_off else await count_waiting(self._database, model_id)

    async def _resume(self) -> None:
        if await self.count_waiting():
            self._stir()

    def _stir(self) -> None:
        self._stirred.set()
        if not (self._running or self.model.is_off or self._is_resting()):
            self._running = self._is_behind = True
            self._settled.clear()
            self._background.start(self._run())

    async def _run(self) -> None:
        try:
            folder = await self.model.obtain()
            model_id = identify(folder)
            async with aclosing(await Embedder.start(folder)) as embedder:
                vectors = Vectors(self._database, embedder, model_id)
                await first_to_end(self._serve(embedder, vectors), _watch(embedder))
        except ModelFailed as failure:
            self._rest_after(failure)
        except OSError as error:
            self._rest_after(ModelFailed("run", str(error)))
        finally:
            self._running = False
            self._settled.set()

    async def _serve(self, embedder: Embedder, vectors: Vectors) -> None:
        await embedder.loaded()
        await vectors.hand_over()
        await self._catch_up_a_little(embedder, vectors)
        self.model.record(None)
        self._embedder, self._failures = embedder, 0
        self._settled.set()
        try:
            while self._is_behind or await self._is_stirred_in_time():
                await self._catch_up_a_little(embedder, vectors)
        finally:
            self._embedder = None

    async def _catch_up_a_little(self, embedder: Embedder, vectors: Vectors) -> None:
        self._stirred.clear()
        if removed := self._removed:
            self._removed = []
            await embedder.drop(removed)
        if not await vectors.make_some() and not self._stirred.is_set():
            self._is_behind = False

    async def _is_stirred_in_time(self) -> bool:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stirred.wait(), self._idle_seconds)
        return self._stirred.is_set()

    def _is_resting(self) -> bool:
        """`forgeworks models search` ends a rest, by bringing the model and clearing the failure."""
        return time.monotonic() < self._retry_at and bool(self.model.failure or not self.model.folder)

    def _rest_after(self, failure: ModelFailed) -> None:
        logger.warning("%s", failure)
        self.model.record(failure)
        self._retry_at = (
            time.monotonic() + PAUSES_AFTER_FAILURES[min(self._failures, len(PAUSES_AFTER_FAILURES) - 1)]
        )
        self._failures += 1


async def _watch(embedder: Embedder) -> None:
    raise await embedder.failure()
