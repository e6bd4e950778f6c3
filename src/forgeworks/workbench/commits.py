"""Commit a checkout's changes for a person, as two terminal commands that everyone in the session sees."""

import re
import shlex
from contextlib import suppress

from forgeworks.core.errors import Conflict, Invalid, NotFound
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person
from forgeworks.sessions.directory import Directory, require_quiet
from forgeworks.workbench.files import Files
from forgeworks.workbench.terminal import Terminal
from forgeworks.workspaces.inspection import Commit

MARKER = re.compile("^(<{7}|>{7}) ", re.MULTILINE)


class Commits:
    def __init__(self, directory: Directory, files: Files, terminal: Terminal) -> None:
        self._directory = directory
        self._files = files
        self._terminal = terminal

    async def commit_all(self, person: Person, session_id: str, message: str) -> Commit:
        session = require_quiet(await self._directory.to_execute_in(person, session_id))
        changed = (await self._files.status(person, session.id)).files
        if not changed:
            raise Conflict(_("Everything is committed."))
        for file in changed:
            if file.conflicted and await self._has_markers(person, session.id, file.path):
                raise Conflict(
                    _("{path} still has conflict markers.", path=file.path),
                    _("Resolve the conflict, or ask the agent to, and then commit."),
                )
        await self._git(person, session.id, "add", "--all")
        await self._git(person, session.id, "commit", "-m", message)
        return (await self._files.history(person, session.id, 1, None)).items[0]

    async def _has_markers(self, person: Person, session_id: str, path: str) -> bool:
        """Adding a file tells git that its conflict is resolved, whatever it holds."""
        with suppress(NotFound, Invalid):  # it was deleted, or is a link
            return bool(MARKER.search((await self._files.content(person, session_id, path)).text))
        return False

    async def _git(self, person: Person, session_id: str, *arguments: str) -> None:
        ran = await (await self._terminal.start(person, session_id, shlex.join(["git", *arguments]))).result()
        if ran.exit_code != 0:
            complaint = (ran.stderr or ran.stdout).strip()[-500:]
            raise Conflict(_("git did not commit: {complaint}", complaint=complaint))
