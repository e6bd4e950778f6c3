"""Make each session's checkout in the background, and have whatever needs it wait."""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from forgeworks.core.errors import Problem, Unavailable
from forgeworks.core.events.event import Event
from forgeworks.core.events.log import EventLog
from forgeworks.core.tasks import Background
from forgeworks.core.translations import Language, _
from forgeworks.guards.project_options import ProjectOptions
from forgeworks.sessions import events
from forgeworks.sessions.directory import Directory, Session
from forgeworks.sessions.work_events import CheckoutIncomplete
from forgeworks.workspaces import merging
from forgeworks.workspaces.completion import complete
from forgeworks.workspaces.host_git import WorkspaceUnavailable
from forgeworks.workspaces.mirrors import Mirrors, pull_ref
from forgeworks.workspaces.shelf import Shelf
from forgeworks.workspaces.workspace import Workspace, Workspaces


class Checkout(NamedTuple):
    workspace: Workspace
    base: str  # the commit that it started from


class Checkouts:
    def __init__(
        self,
        directory: Directory,
        log: EventLog,
        options: ProjectOptions,
        mirrors: Mirrors,
        workspaces: Workspaces,
        worker: str,
    ) -> None:
        self._directory = directory
        self._log = log
        self._options = options
        self._mirrors = mirrors
        self._workspaces = workspaces
        self._worker = worker
        self._preparing: dict[str, asyncio.Task[str | Problem]] = {}
        self._background = Background()
        self.when_ready: list[Callable[[Session], None]] = []

    def prepare(self, session: Session, language: Language) -> asyncio.Task[str | Problem]:
        if session.id not in self._preparing:
            task = self._preparing[session.id] = self._background.start(self._prepare(session.id, language))
            task.add_done_callback(lambda _task: self._preparing.pop(session.id))
        return self._preparing[session.id]

    async def ready(self, session: Session, language: Language) -> Checkout:
        """Wait for the checkout. One that could not be made is tried again."""
        if session.worker != self._worker:
            raise Unavailable(_("This session's checkout is on the worker {worker}.", worker=session.worker))
        base: str | Problem | None = session.standing.base
        if base is None:
            preparing = self.prepare(session, language)
            await asyncio.wait([preparing])  # unlike awaiting it, this leaves it running if we are cancelled
            base = _gone() if preparing.cancelled() else preparing.result()
        if isinstance(base, Problem):
            raise base
        workspace = self._workspaces.of(session.id)
        workspace.toolchains = (await self._options.of(session.project_id)).toolchains
        workspace.variables = await self._options.variables()
        return Checkout(workspace, base)

    async def to_look_at(self, session: Session, language: Language) -> Checkout:
        """Like `ready`, but a failure is only reported: a reader causes no fetch and no event."""
        if session.standing.checkout == "unavailable" and session.id not in self._preparing:
            [entry] = await self._log.read(
                session.id, kinds=[events.WorkspaceUnavailable], newest_first=True, limit=1
            )
            failure = events.WorkspaceUnavailable.model_validate_json(entry.data)
            raise WorkspaceUnavailable(failure.cause, failure.next_step)
        return await self.ready(session, language)

    def shelf_of(self, session: Session) -> Shelf:
        return self._workspaces.of(session.id).shelf

    async def baseline(self, session: Session, checkout: Checkout) -> str:
        """What its changes are measured against: the base, with the updates that went through."""
        standing = session.standing
        abandoned = standing.conflicted and not await merging.has_taken(
            checkout.workspace, standing.conflicted
        )
        return (standing.baseline_before if abandoned else standing.baseline) or checkout.base

    async def resume(self) -> None:
        for session in await self._directory.left_unfinished(self._worker):
            if session.standing.checkout == "preparing":
                self.prepare(session, "en")

    async def stop_everything(self, session_id: str) -> None:
        if session_id not in self._preparing:
            await self._workspaces.of(session_id).stop_everything()

    async def discard(self, session: Session) -> None:
        if preparing := self._preparing.get(session.id):
            preparing.cancel()
            await asyncio.wait([preparing])
        await self._workspaces.of(session.id).destroy()
        if session.project_id:
            await self._mirrors.forget(session.project_id, session.id)

    async def close(self) -> None:
        await self._background.cancel()

    async def _prepare(self, session_id: str, language: Language) -> str | Problem:
        # Read afresh: making the checkout again on the word of a stale record would erase work.
        session = await self._directory.load(session_id)
        if session is None:
            return _gone()
        if session.standing.base:
            return session.standing.base
        try:
            base = await self._create(session, language)
        except OSError as error:
            problem: Problem = WorkspaceUnavailable(
                _("The checkout could not be made: {complaint}", complaint=f"{error.strerror}."),
                _("An administrator can see why in Settings, under Health. The next message tries again."),
            )
        except Problem as failure:
            problem = failure
        else:
            if gone := await self._record(session_id, events.WorkspaceReady(base=base)):
                return gone
            for announce in self.when_ready:
                announce(session)
            return base
        await self._record(session_id, events.WorkspaceUnavailable.of(problem, language))
        return problem

    async def _record(self, session_id: str, event: Event) -> Problem | None:
        """A clone is slow enough for the session to be claimed again, or deleted, meanwhile."""
        session = await self._directory.load(session_id)
        if session is None or session.worker != self._worker:
            return _gone()
        await self._log.append(session.stream, event)
        return None

    async def _create(self, session: Session, language: Language) -> str:
        pull_request, workspace = session.standing.pull_request, self._workspaces.of(session.id)
        async with self._mirrors.fresh(session.project_id, pull_request) as mirror:
            start = await mirror.tip_of(pull_ref(pull_request)) if mirror and pull_request else None
            base = await workspace.create(session.standing.branch or "main", mirror, start)
        for gap in await complete(workspace, mirror, [base]) if mirror else []:
            await self._record(session.id, CheckoutIncomplete.of(gap, language))
        return base


def _gone() -> Problem:
    return WorkspaceUnavailable(_("The session has just been moved or deleted."))
