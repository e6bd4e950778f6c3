"""One turn at a time in each session, each as a durable job, until its queue is empty."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from forgeworks.core.events.log import EventLog, Superseded
from forgeworks.core.jobs import Jobs
from forgeworks.core.tasks import Background
from forgeworks.sessions.directory import Directory, Session
from forgeworks.sessions.turns import TurnTaker

SWEEP_SECONDS = 30


@dataclass
class _Seat:
    """Held by whatever is driving a session in this process."""

    stop: asyncio.Future[None] = field(default_factory=asyncio.Future)
    vacated: asyncio.Event = field(default_factory=asyncio.Event)


class Scheduler:
    def __init__(
        self, jobs: Jobs, log: EventLog, directory: Directory, taker: TurnTaker, worker: str
    ) -> None:
        self._start_job = jobs.register("turn", self._job)
        self._log = log
        self._directory = directory
        self._taker = taker
        self._worker = worker
        self._seats: dict[str, _Seat] = {}
        self._background = Background()
        self._closed = False
        self.when_at_rest: list[Callable[[Session], None]] = []  # told when one is woken with no turn to take

    async def open(self) -> None:
        await self._sweep(stalled_for=0)
        self._background.start(self._keep_sweeping())

    async def close(self) -> None:
        self._closed = True
        await self._background.cancel()

    def wake(self, session_id: str) -> None:
        """Call after storing anything that a turn must answer."""
        if not self._closed:
            self._background.start(self._start_next(session_id))

    async def stop(self, session_id: str) -> None:
        """Stop the turn in progress, and wait until it has ended."""
        if seat := self._seats.get(session_id):
            if not seat.stop.done():
                seat.stop.set_result(None)
            await seat.vacated.wait()

    async def running(self) -> list[Session]:
        return await self._directory.owned_by(self._worker, "running")

    async def _start_next(self, session_id: str) -> None:
        if session_id in self._seats:
            return  # whoever sits there looks at the queue on leaving
        session = await self._directory.load(session_id)
        if session is None or session.worker != self._worker:
            return
        if session.standing.state == "running":
            await self._start_job(f"{session.id}-{session.epoch:04}-{session.last_seq:010}", session.id)
        else:
            for tell in self.when_at_rest:
                tell(session)

    async def _job(self, session_id: str) -> None:
        """Does whatever the log says is next, so running it twice does no harm."""
        if self._closed or session_id in self._seats:
            return
        with self._seat(session_id) as seat:
            turn = self._background.start(self._take_turn(session_id, seat))
            await asyncio.wait([turn])
        if not turn.cancelled() and not turn.exception():  # otherwise it is the sweep's to retry
            self.wake(session_id)

    async def _take_turn(self, session_id: str, seat: _Seat) -> None:
        session = await self._directory.load(session_id)
        if session and session.worker == self._worker and session.standing.state == "running":
            with suppress(Superseded):
                await self._taker.take(session, seat.stop)

    async def _keep_sweeping(self) -> None:
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            await asyncio.wait([self._background.start(self._sweep(stalled_for=SWEEP_SECONDS))])

    async def _sweep(self, stalled_for: float) -> None:
        """Pick up sessions that have work and nobody doing it. The new epoch shuts out whoever was."""
        for session in await self.running():
            if session.id not in self._seats and session.updated_at <= time.time() - stalled_for:
                with self._seat(session.id):
                    await self._log.claim(session.id, self._worker)
                self.wake(session.id)

    @contextmanager
    def _seat(self, session_id: str) -> Iterator[_Seat]:
        seat = self._seats[session_id] = _Seat()
        try:
            yield seat
        finally:
            del self._seats[session_id]
            seat.vacated.set()
