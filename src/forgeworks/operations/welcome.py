"""An administrator's first run: a model, a project, a first session. The step follows from what exists."""

from typing import Literal

from pydantic import BaseModel

from forgeworks.core.configuration import Stored
from forgeworks.guards.access.roles import Person, require_admin
from forgeworks.operations.home import Home
from forgeworks.sessions.agents.roster import BUILT_IN
from forgeworks.sessions.choice import Chooser
from forgeworks.sessions.directory import Directory

Step = Literal["model", "project", "session"]


class Choices(BaseModel):
    left: bool = False
    project_skipped: bool = False


class Standing(Choices):
    due: bool
    step: Step
    done: list[Step]


class _Everyones(BaseModel):
    by_person: dict[int, Choices] = {}


class Welcome:
    def __init__(self, home: Home, chooser: Chooser, directory: Directory) -> None:
        self._stored = Stored(home.database, "welcome", _Everyones)
        self._projects = home.projects
        self._chooser = chooser
        self._directory = directory

    async def is_due(self, person: Person) -> bool:
        """For an administrator with no model or no session, until they leave it."""
        return person.is_admin and (await self.standing(person)).due

    async def standing(self, person: Person) -> Standing:
        require_admin(person)
        choices = (await self._stored.get()).by_person.get(person.id, Choices())
        has: dict[Step, object] = {
            "model": await self._has_model(person),
            "project": await self._projects.visible_to(person),
            "session": await self._directory.visible_to(person, limit=1),
        }
        needs_project = not (has["project"] or has["session"] or choices.project_skipped)
        return Standing(
            **dict(choices),
            due=not (choices.left or (has["model"] and has["session"])),
            step="model" if not has["model"] else "project" if needs_project else "session",
            done=[step for step, exists in has.items() if exists],
        )

    async def choose(self, person: Person, changes: dict[str, bool]) -> Standing:
        require_admin(person)

        def merge(stored: _Everyones) -> None:
            stored.by_person[person.id] = stored.by_person.get(person.id, Choices()).model_copy(
                update=changes
            )

        await self._stored.change(merge)
        return await self.standing(person)

    async def _has_model(self, person: Person) -> bool:
        """A subscription of their own is as good."""
        default = await self._chooser.named_or_default(None, person)
        return default != BUILT_IN or (await self._chooser.obstacles(person))[BUILT_IN] is None
