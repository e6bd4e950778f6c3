"""How a project is built and published. People say this, never the repository: a stranger's pull request could."""

import os
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from forgeworks.core.command_line import words_of
from forgeworks.core.configuration import Stored
from forgeworks.core.database import Database, Transaction
from forgeworks.core.errors import Invalid
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, Role, require_admin
from forgeworks.guards.audit import Audit, Change
from forgeworks.guards.projects import Projects
from forgeworks.guards.sandbox import HOME, WORKSPACE
from forgeworks.guards.sandbox.variables import check_variable

NEVER_SHOWN = ("/proc", "/sys", "/dev", "/run", "/etc", "/var/run", "/mirror", WORKSPACE, HOME)
CREDENTIAL_FOLDERS = (
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".docker",
    ".config",
    ".claude",
    ".codex",
    ".gemini",
)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    setup: str = Field(default="", max_length=10_000, description="A command to run in each new checkout")
    toolchains: list[str] = Field(
        default=[], max_length=20, description="The server's folders, shown read-only"
    )
    second_person: bool = Field(default=False, description="Whether publishing needs someone else's approval")


class _AllOptions(BaseModel):
    by_project: dict[int, Options] = {}
    variables: dict[str, str] = {}


class ProjectOptions:
    def __init__(self, database: Database, projects: Projects, audit: Audit, home: Path) -> None:
        self._stored = Stored(database, "projects", _AllOptions)
        self._projects = projects
        self._audit = audit
        self._home = home

    async def of(self, project_id: int | None) -> Options:
        return (await self._stored.get()).by_project.get(project_id or 0) or Options()

    def of_in(self, transaction: Transaction, project_id: int | None) -> Options:
        return self._stored.get_in(transaction).by_project.get(project_id or 0) or Options()

    async def variables(self) -> dict[str, str]:
        """Those that every session's sandbox is given."""
        return (await self._stored.get()).variables

    async def set_variable(self, person: Person, name: str, value: str | None) -> None:
        require_admin(person)
        if value is not None:
            check_variable(name, value)

        def replace(stored: _AllOptions) -> None:
            stored.variables.pop(name, None)
            stored.variables |= {} if value is None else {name: value}

        await self._audit.commit(
            Change(person, "variable.remove" if value is None else "variable.set", name),
            lambda transaction: self._stored.change_in(transaction, replace),
        )

    async def show(self, person: Person, name: str) -> Options:
        return await self.of((await self._projects.get(person, name, Role.OBSERVER)).id)

    async def change(self, person: Person, name: str, changes: Options) -> Options:
        """Only the fields that were given. Toolchains open the server's disk, so they take its administrator."""
        project = await self._projects.get(person, name, Role.ADMIN)
        given = changes.model_dump(exclude_unset=True)
        if changes.setup.strip():
            words_of(changes.setup)
        if "toolchains" in given:
            require_admin(person)
            given["toolchains"] = list(dict.fromkeys(map(self._checked_toolchain, changes.toolchains)))

        def merge(stored: _AllOptions) -> None:
            stored.by_project[project.id] = stored.by_project.get(project.id, Options()).model_copy(
                update=given
            )

        # A set-up command often carries a registry's token, so its text stays off the permanent record.
        shown = given | ({"setup": "set" if changes.setup.strip() else "cleared"} if "setup" in given else {})
        await self._audit.commit(
            Change(person, "project.set_options", project.name, shown, project.id),
            lambda transaction: self._stored.change_in(transaction, merge),
        )
        return await self.of(project.id)

    def _checked_toolchain(self, text: str) -> str:
        well_formed = (
            text.startswith("/") and text.isprintable() and ":" not in text and len(text.encode()) < 256
        )
        if not (well_formed and Path(text).is_dir()):
            raise Invalid(
                _("{path} is not a folder on the server.", path=repr(text)), _("Give an absolute path.")
            )
        folder = Path(text).resolve()
        closed = [self._home, *map(Path, NEVER_SHOWN)]
        if (
            any(path.is_relative_to(folder) for path in (*closed, Path.home().resolve(), Path("/tmp")))
            or any(map(folder.is_relative_to, closed))
            or any(name in folder.parts or os.path.lexists(folder / name) for name in CREDENTIAL_FOLDERS)
        ):
            raise Invalid(_("{path} would show a sandbox more than a toolchain.", path=folder))
        return str(folder)
