"""Start a recipe or a single skill in a session, keep it going, and stop it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakValueDictionary

from forgeworks.core.errors import Conflict, Invalid
from forgeworks.core.events.event import Event
from forgeworks.core.events.log import EventLog
from forgeworks.core.tasks import Background
from forgeworks.core.translations import _, translate
from forgeworks.guards.access.roles import Person, Role
from forgeworks.guards.decisions import Decisions
from forgeworks.sessions.directory import Directory, Session
from forgeworks.sessions.recipes.events import RecipeFinished, RecipeStarted, Step
from forgeworks.sessions.recipes.progress import Progress, progress_in
from forgeworks.sessions.recipes.stepping import ACTION, Stepper
from forgeworks.sessions.scheduler import Scheduler
from forgeworks.sessions.skills.eligibility import named
from forgeworks.sessions.skills.service import SessionSkills
from forgeworks.sessions.steering import Steering


@dataclass(frozen=True)
class Plan:
    steps: Sequence[Step]
    recipe: str | None = None
    request: str = ""
    first_step: int = 1
    on_trial: bool = False


class Runs:
    def __init__(
        self,
        log: EventLog,
        directory: Directory,
        scheduler: Scheduler,
        steering: Steering,
        decisions: Decisions,
        skills: SessionSkills,
        stepper: Stepper,
    ) -> None:
        self._log = log
        self._directory = directory
        self._scheduler = scheduler
        self._steering = steering
        self._decisions = decisions
        self._skills = skills
        self._stepper = stepper
        self._advancing: WeakValueDictionary[str, asyncio.Task[None]] = WeakValueDictionary()
        self._stale: set[str] = set()  # something has happened there since it was last looked at
        self._changing_course = asyncio.Lock()
        self._background = Background()
        scheduler.when_at_rest.append(self._go_on)

    async def latest(self, person: Person, session_id: str) -> Progress | None:
        return await progress_in(self._log, (await self._directory.get(person, session_id)).id)

    async def start(self, person: Person, session_id: str, plan: Plan) -> Progress:
        """It returns with its first turn queued, or its first question asked."""
        async with self._changing_course:
            session = await self._directory.to_execute_in(person, session_id)
            if session.standing.in_recipe:
                raise Conflict(
                    _("A recipe or a skill is already running in this session."),
                    _("Wait for it, or stop it: {command}", command=f"fwx recipes stop {session.id}"),
                )
            fields = vars(plan) | {"steps": await self._resolved(session, person, plan)}
            started = RecipeStarted(
                author=person.username, key=person.key_id, language=person.language, **fields
            )
            await self._append(session, [started])
        await asyncio.wait([self._advance(session.id)])
        return await self._require_progress(session)

    async def stop(self, person: Person, session_id: str) -> Progress:
        async with self._changing_course:
            session = await self._directory.get(person, session_id, Role.DEVELOPER)
            if advancing := self._advancing.get(session.id):
                advancing.cancel()
                await asyncio.wait([advancing])
            progress = await self._require_progress(session)
            if progress.outcome:
                raise _nothing_running()
            cause = translate(_("{author} stopped it.", author=person.username), person.language)
            await self._end(session, progress, [progress.ending("stopped", cause)])
        if progress.under_way:
            with suppress(Conflict):  # its turn is already over
                await self._steering.cancel(person, session.id)
        return await self._require_progress(session)

    async def resume(self, worker: str) -> None:
        for session in await self._directory.left_unfinished(worker):
            self._go_on(session)

    async def close(self) -> None:
        await self._background.cancel()

    async def _resolved(self, session: Session, person: Person, plan: Plan) -> list[Step]:
        """With each skill's key. One that could never run is refused now, not after the steps before it."""
        if plan.first_step > len(plan.steps):
            raise Invalid(_("The last step is number {count}.", count=len(plan.steps)))
        survey = await self._skills.survey(session, person, plan.steps[0].skill if plan.on_trial else None)
        steps = list(plan.steps[: plan.first_step - 1])
        for step in plan.steps[plan.first_step - 1 :]:
            verdict = named(survey.verdicts, step.skill)
            skill = verdict.require_ready(or_for_a_reviewer=verdict.status != "refused")
            steps.append(step.model_copy(update={"skill": skill.key}))
        return steps

    def _go_on(self, session: Session) -> None:
        if session.standing.in_recipe:
            self._advance(session.id)

    def _advance(self, session_id: str) -> asyncio.Task[None]:
        self._stale.add(session_id)
        task = self._advancing.get(session_id)
        if task is None or task.done():
            task = self._advancing[session_id] = self._background.start(self._keep_stepping(session_id))
        return task

    async def _keep_stepping(self, session_id: str) -> None:
        while session_id in self._stale:
            self._stale.discard(session_id)
            await self._step(session_id)

    async def _step(self, session_id: str) -> None:
        session = await self._directory.load(session_id)
        if session and session.standing.in_recipe and session.standing.state not in ("running", "paused"):
            progress = await self._require_progress(session)
            if new := await self._stepper.next_events(session, progress):
                await self._record(session_id, progress, new)

    async def _record(self, session_id: str, progress: Progress, new: Sequence[Event]) -> None:
        async with self._changing_course:
            session, now = await self._directory.load(session_id), await progress_in(self._log, session_id)
            if session and now and now.seq == progress.seq and not now.outcome:  # not stopped or replaced
                is_over = isinstance(new[-1], RecipeFinished)
                await (self._end(session, progress, new) if is_over else self._append(session, new))

    async def _end(self, session: Session, progress: Progress, last: Sequence[Event]) -> None:
        await self._append(session, last)
        reason = translate(_("The recipe has ended."), progress.started.language)
        for decision in await self._decisions.pending(session.id, action=ACTION):
            await self._decisions.void(session.stream, decision.id, reason)

    async def _append(self, session: Session, new: Sequence[Event]) -> None:
        stored = self._log.append(session.stream, *new)
        stored.add_done_callback(lambda _stored: self._scheduler.wake(session.id))
        await asyncio.shield(stored)

    async def _require_progress(self, session: Session) -> Progress:
        if progress := await progress_in(self._log, session.id):
            return progress
        raise _nothing_running()


def _nothing_running() -> Conflict:
    return Conflict(_("No recipe is running in this session."))
