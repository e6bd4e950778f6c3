"""A project's set-up command and its tests, both run as terminal commands."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from forgeworks.core.errors import Conflict, Problem
from forgeworks.core.events.event import Event
from forgeworks.core.events.log import EventLog
from forgeworks.core.tasks import Background
from forgeworks.core.translations import _
from forgeworks.guards.access.people import People
from forgeworks.guards.access.roles import Person
from forgeworks.guards.project_options import ProjectOptions
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.checkouts import Checkouts
from forgeworks.sessions.directory import Directory, Session
from forgeworks.sessions.events import CommandStarted
from forgeworks.sessions.turns import Companion
from forgeworks.sessions.work_events import SetupFinished
from forgeworks.workbench.files import Files
from forgeworks.workbench.suites import Suite, find_suite
from forgeworks.workbench.terminal import INTERRUPTED, KILLED, Running, Terminal


class Building(Companion):
    def __init__(
        self,
        directory: Directory,
        checkouts: Checkouts,
        log: EventLog,
        people: People,
        options: ProjectOptions,
        files: Files,
        terminal: Terminal,
    ) -> None:
        self._directory = directory
        self._checkouts = checkouts
        self._log = log
        self._people = people
        self._options = options
        self._files = files
        self._terminal = terminal
        self._setting_up: dict[str, asyncio.Task[None]] = {}
        self._background = Background()
        checkouts.when_ready.append(self._set_up_new)

    async def suite(self, person: Person, session_id: str) -> Suite:
        return await find_suite(await self._files.workspace(person, session_id), person.language)

    async def run_tests(self, person: Person, session_id: str) -> Running:
        await self._once_set_up(await self._directory.to_execute_in(person, session_id), person)
        suite = await self.suite(person, session_id)
        if suite.command is None:
            raise Conflict(suite.explanation)
        return await self._terminal.start(person, session_id, suite.command, runs_tests=True)

    async def set_up(self, person: Person, session_id: str) -> Running:
        """Again, as after allowing the hosts that it needs."""
        session = await self._directory.to_execute_in(person, session_id)
        command = (await self._options.of(session.project_id)).setup
        if not command:
            raise Conflict(_("This project has no set-up command."))
        await self._once_set_up(session, person)
        running = await self._terminal.start(person, session.id, command)
        self._track(session, self._report(session, command, running))
        return running

    async def before_turn(self, turn: Turn) -> list[Event]:
        if turn.project_id and (
            turn.session.standing.checkout != "ready" or turn.session.id in self._setting_up
        ):
            await self._once_set_up(turn.session, turn.person)
        return []

    async def report_interrupted(self, worker: str) -> None:
        """Without this, an agent would take a half-made environment for a whole one."""
        for session in await self._directory.left_unfinished(worker):
            command = (await self._options.of(session.project_id)).setup
            async for entry in self._log.replay(session.id, kinds=[CommandStarted]):
                started = CommandStarted.model_validate_json(entry.data)
                if started.call in session.standing.open_commands and started.command == command:
                    cut_short = SetupFinished(command=command, exit_code=KILLED, last_output=INTERRUPTED)
                    await self._log.append(session.stream, cut_short)

    async def close(self) -> None:
        await self._background.cancel()

    async def _once_set_up(self, session: Session, person: Person) -> None:
        if session.project_id:
            await self._checkouts.ready(session, person.language)
        if task := self._setting_up.get(session.id):
            await asyncio.wait([task])

    def _set_up_new(self, session: Session) -> None:
        async def set_up() -> None:
            if command := (await self._options.of(session.project_id)).setup:
                with suppress(Problem):  # its author has lost the role, or the session has gone
                    author = await self._people.named(session.author)
                    await self._report(
                        session, command, await self._terminal.start(author, session.id, command)
                    )

        self._track(session, set_up())

    async def _report(self, session: Session, command: str, running: Running) -> None:
        with suppress(Problem):
            ran = await running.result()
            last_output = (ran.stdout + ran.stderr)[-2_000:]
            await self._log.append(
                session.stream,
                SetupFinished(command=command, exit_code=ran.exit_code, last_output=last_output),
            )

    def _track(self, session: Session, work: Coroutine[Any, Any, None]) -> None:
        task = self._setting_up[session.id] = self._background.start(work)
        task.add_done_callback(lambda _task: self._setting_up.pop(session.id, None))
