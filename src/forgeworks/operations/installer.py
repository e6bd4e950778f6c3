"""Install outside agents and VS Code in the background, one at a time, and say how each stands."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from forgeworks.core.errors import Bug, Conflict, NotFound, Problem
from forgeworks.core.files import bytes_in
from forgeworks.core.translations import _, translate
from forgeworks.guards.access.roles import Person, require_admin
from forgeworks.guards.audit import Change
from forgeworks.models.local.service import Failure, Progress
from forgeworks.operations.home import Home
from forgeworks.operations.programs import Programs
from forgeworks.sessions.agents.outside.installation import Installation
from forgeworks.sessions.agents.outside.profiles import Profile
from forgeworks.workspaces.code_server import find_code_server

EDITOR = "code-server"

logger = logging.getLogger(__name__)


class ProgramStatus(BaseModel):
    name: str
    package: str | None  # None where only the operator can get it, from its maker
    state: Literal["absent", "installing", "installed", "failed"]
    progress: Progress | None = None
    failure: Failure | None = None


@dataclass
class _Attempt:
    task: asyncio.Task[None] = field(init=False)
    step: str = _("Waiting for its turn")
    filling: Path | None = None
    failure: Problem | None = None

    def report(self, step: str, filling: Path) -> None:
        self.step, self.filling = step, filling


class Installer:
    def __init__(self, home: Home, profiles: Sequence[Profile]) -> None:
        self._home = home
        self._profiles = {profile.name: profile for profile in profiles}
        self._packages = {
            each.name: each.package and f"{each.package} {each.version}" for each in profiles
        } | {EDITOR: EDITOR}
        self._attempts: dict[str, _Attempt] = {}
        self._one_at_a_time = asyncio.Lock()

    async def statuses(self, actor: Person) -> list[ProgramStatus]:
        require_admin(actor)
        return [await self._status(actor, name) for name in self._packages]

    async def begin(self, actor: Person, name: str) -> ProgramStatus:
        """Asking again for one that is installed, or on its way, changes nothing."""
        self._require_known(actor, name)
        if obstacle := self._obstacle(name):
            if not self._packages[name]:
                raise Conflict(obstacle.cause, obstacle.next_step)
            if name not in self._attempts or self._attempts[name].task.done():
                attempt = self._attempts[name] = _Attempt()
                attempt.task = asyncio.create_task(self._attempt(actor, name, attempt))
        return await self._status(actor, name)

    async def cancel(self, actor: Person, name: str) -> None:
        """Stop an installation, or dismiss its failure."""
        self._require_known(actor, name)
        await self._end(name)

    async def close(self) -> None:
        for name in reversed(list(self._attempts)):
            await self._end(name)

    async def _end(self, name: str) -> None:
        if attempt := self._attempts.pop(name, None):
            attempt.task.cancel()
            await asyncio.wait([attempt.task])

    async def _attempt(self, actor: Person, name: str, attempt: _Attempt) -> None:
        programs = Programs(self._home.settings, attempt.report)
        try:
            async with self._one_at_a_time:
                attempt.step = _("Getting ready")
                await (
                    programs.install_editor()
                    if name == EDITOR
                    else programs.install_agent(self._profiles[name])
                )
            if obstacle := self._obstacle(name):
                raise obstacle
            await self._home.audit.commit(
                Change(actor, "program.install", name, {"package": self._packages[name]})
            )
        except Problem as problem:
            attempt.failure = problem
        except OSError as error:
            attempt.failure = Problem(
                _("{name} could not be installed: {fault}.", name=name, fault=error),
                _("Mend that, and try again."),
            )
        except Exception:
            logger.exception("%s could not be installed", name)
            attempt.failure = Bug()

    async def _status(self, actor: Person, name: str) -> ProgramStatus:
        status, attempt = (
            ProgramStatus(name=name, package=self._packages[name], state="absent"),
            self._attempts.get(name),
        )
        if attempt and not attempt.task.done():
            written = await asyncio.to_thread(bytes_in, attempt.filling) if attempt.filling else None
            status.state = "installing"
            status.progress = Progress(step=translate(attempt.step, actor.language), done_bytes=written)
        elif not self._obstacle(name):
            status.state = "installed"
        elif attempt and attempt.failure:
            status.state, status.failure = "failed", Failure.of(attempt.failure, actor.language)
            status.failure.cause = self._home.redactor.redact(status.failure.cause)
        return status

    def _obstacle(self, name: str) -> Problem | None:
        try:
            if name == EDITOR:
                find_code_server(self._home.settings)
            else:
                Installation(self._home.settings).check(self._profiles[name])
        except Problem as problem:
            return problem
        return None

    def _require_known(self, actor: Person, name: str) -> None:
        require_admin(actor)
        if name not in self._packages:
            raise NotFound(
                _("There is no program to install named {name}.", name=name),
                _("Choose one of: {names}.", names=", ".join(self._packages)),
            )
