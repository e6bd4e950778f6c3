"""Ask a repository whether it answers, so that a wrong address or credential shows before a session needs it."""

import asyncio

from forgeworks.core.errors import Conflict, Invalid
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, Role, require_admin
from forgeworks.guards.remotes import Remote, parse_remote
from forgeworks.operations.home import Home
from forgeworks.workspaces.mirrors import Mirrors

PATIENCE_SECONDS = 45
NEXT_STEP = _("Check its address, and give a token or a deploy key if it is private.")


class Repositories:
    def __init__(self, home: Home, mirrors: Mirrors) -> None:
        self._home = home
        self._mirrors = mirrors

    async def check(self, actor: Person, git_url: str, token: str | None, deploy_key: str | None) -> None:
        require_admin(actor)
        await self._ask(parse_remote(git_url, self._home.settings.home, token=token, deploy_key=deploy_key))

    async def check_project(self, actor: Person, name: str) -> None:
        project = await self._home.projects.get(actor, name, Role.ADMIN)
        if (remote := await self._home.projects.remote(project.id)) is None:
            raise Conflict(_("This project has no repository."))
        await self._ask(remote)

    async def _ask(self, remote: Remote) -> None:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                outcome = await self._mirrors.knock(remote)
        except TimeoutError:
            cause = _("The repository did not answer in {seconds} s.", seconds=PATIENCE_SECONDS)
            raise Invalid(cause, NEXT_STEP) from None
        if outcome.exit_code != 0:
            complaint = self._home.redactor.redact(outcome.complaint.splitlines()[0].removeprefix("fatal: "))
            raise Invalid(
                _("The repository did not answer: {complaint}.", complaint=complaint.rstrip(".")), NEXT_STEP
            )
