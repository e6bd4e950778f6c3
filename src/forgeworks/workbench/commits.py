"""Commit a checkout's changes for a person, as two terminal commands that everyone in the session sees."""

import shlex

from forgeworks.core.errors import Conflict
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person
from forgeworks.sessions.directory import Directory, require_quiet
from forgeworks.workbench.files import Files
from forgeworks.workbench.terminal import Terminal
from forgeworks.workspaces.inspection import Commit


class Commits:
    def __init__(self, directory: Directory, files: Files, terminal: Terminal) -> None:
        self._directory = directory
        self._files = files
        self._terminal = terminal

    async def commit_all(self, person: Person, session_id: str, message: str) -> Commit:
        session = require_quiet(await self._directory.to_execute_in(person, session_id))
        if not (await self._files.status(person, session.id)).files:
            raise Conflict(_("Everything is committed."))
        await self._git(person, session.id, "add", "--all")
        await self._git(person, session.id, "commit", "-m", message)
        return (await self._files.history(person, session.id, 1, None)).items[0]

    async def _git(self, person: Person, session_id: str, *arguments: str) -> None:
        ran = await (await self._terminal.start(person, session_id, shlex.join(["git", *arguments]))).result()
        if ran.exit_code != 0:
            complaint = (ran.stderr or ran.stdout).strip()[-500:]
            raise Conflict(_("git did not commit: {complaint}", complaint=complaint))
