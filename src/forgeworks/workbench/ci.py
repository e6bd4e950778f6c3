"""The CI of a session's pull request. The platform asks, since the agent has no credential to."""

import asyncio
from typing import cast

from forgeworks.core.errors import Conflict, Problem
from forgeworks.core.events.event import Event
from forgeworks.core.events.log import EventLog
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.directory import Directory, Session
from forgeworks.sessions.outputs import shorten
from forgeworks.sessions.topics import Topics
from forgeworks.sessions.turns import Companion
from forgeworks.sessions.work_events import CheckSeen, CiObserved

PATIENCE_SECONDS = 5  # a turn does not wait on a slow GitHub for longer
MOST_CHECKS = 100


class Ci(Companion):
    def __init__(self, directory: Directory, topics: Topics, log: EventLog) -> None:
        self._directory = directory
        self._topics = topics
        self._log = log

    async def state(self, person: Person, session_id: str) -> CiObserved:
        return await self._read(await self._directory.get(person, session_id))

    async def before_turn(self, turn: Turn) -> list[Event]:
        if not turn.session.standing.pull_request:
            return []
        try:
            seen = await asyncio.wait_for(self._read(turn.session), PATIENCE_SECONDS)
        except (Problem, TimeoutError) as failure:
            seen = CiObserved(
                commit="", verdict="unreadable", checks=[], note=str(failure) or "GitHub did not answer."
            )
        told = await self._log.read(turn.session.id, kinds=[CiObserved], newest_first=True, limit=1)
        return [] if told and cast(CiObserved, told[0].event()).as_note() == seen.as_note() else [seen]

    async def _read(self, session: Session) -> CiObserved:
        if not session.standing.pull_request:
            await self._topics.require_repository(session.project_id)
            raise Conflict(
                _("This session has no pull request yet."),
                _("Publish it with: {command}", command=f"fwx publish {session.id}"),
            )
        return await self.of_pull_request(session.project_id, session.standing.pull_request)

    async def of_pull_request(self, project_id: int | None, number: int) -> CiObserved:
        repository = await self._topics.require_repository(project_id)
        commit = (await repository.pull_request(number)).head_sha
        ci = await repository.ci(commit)
        failed_first = sorted(ci.checks, key=lambda check: check.state != "failed")[:MOST_CHECKS]
        checks = [
            CheckSeen(
                name=each.name, state=each.state, summary=shorten(each.summary or "", 2_000), url=each.url
            )
            for each in failed_first
        ]
        return CiObserved(commit=commit, verdict=ci.verdict, checks=checks, note=ci.note or "")
