"""The stored recipes: the organisation's, which administrators keep, and each project's, which its developers do."""

import re
import time
from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel

from forgeworks.core.database import Database, Transaction
from forgeworks.core.errors import Conflict, Invalid, NotFound
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, Role, require_admin, role_in, viewer
from forgeworks.guards.access.tables import projects
from forgeworks.guards.audit import Audit, Change
from forgeworks.guards.projects import Projects
from forgeworks.knowledge.skills.catalogue import Catalogue
from forgeworks.sessions.recipes.events import Step
from forgeworks.sessions.recipes.tables import recipes

NAME = re.compile(r"\w[\w.-]{0,63}")
_SHARED = recipes.c.project_id.is_(None)
_VISIBLE = (
    sa.select(recipes, projects.c.name.label("project"))
    .select_from(recipes.outerjoin(projects))
    .where(_SHARED | role_in(recipes.c.project_id).is_not(None))
    .order_by(recipes.c.name, _SHARED, recipes.c.id)
)


class Draft(BaseModel):
    name: str
    description: str
    project: str | None
    steps: list[Step]


class Recipe(Draft):
    author: str
    saved_at: datetime


class RecipeBook:
    def __init__(self, database: Database, projects: Projects, catalogue: Catalogue, audit: Audit) -> None:
        self._database = database
        self._projects = projects
        self._catalogue = catalogue
        self._audit = audit

    async def visible_to(self, person: Person, project: str | None = None) -> list[Recipe]:
        if project:
            return await self.within(person, (await self._projects.get(person, project, Role.OBSERVER)).id)
        return await self._load(person)

    async def within(self, person: Person, project_id: int | None) -> list[Recipe]:
        """A project's own recipe stands in for the organisation's of the same name."""
        by_name: dict[str, Recipe] = {}
        for recipe in await self._load(person, _SHARED | (recipes.c.project_id == project_id)):
            by_name.setdefault(recipe.name, recipe)
        return list(by_name.values())

    async def named(self, person: Person, project_id: int | None, name: str) -> Recipe:
        for recipe in await self.within(person, project_id):
            if recipe.name == name.strip().casefold():
                return recipe
        raise _missing(name)

    async def save(self, person: Person, draft: Draft, *, replace: bool) -> Recipe:
        project_id, name = await self._keeper(person, draft.project), draft.name.strip().casefold()
        if not NAME.fullmatch(name):
            raise Invalid(_("A recipe's name has up to 64 letters, digits and . _ -, as in fix-and-review."))
        await self._check_skills(person, project_id, draft.steps)
        steps = [step.model_dump(exclude_defaults=True) for step in draft.steps]
        place = {"project_id": project_id, "name": name}

        def store(transaction: Transaction) -> None:
            if transaction.execute(recipes.delete().filter_by(**place)).rowcount and not replace:
                raise Conflict(_("There is already a recipe named {name}.", name=name))
            content = {"description": draft.description.strip(), "steps": steps}
            transaction.execute(
                recipes.insert(), place | content | {"author": person.username, "saved_at": time.time()}
            )

        await self._audit.commit(_change(person, "recipe.save", name, project_id, steps=steps), store)
        return await self.named(person, project_id, name)

    async def remove(self, person: Person, project: str | None, name: str) -> None:
        """A run that has started keeps its own copy of the steps."""
        project_id, name = await self._keeper(person, project), name.strip().casefold()

        def delete(transaction: Transaction) -> None:
            if not transaction.execute(recipes.delete().filter_by(project_id=project_id, name=name)).rowcount:
                raise _missing(name)

        await self._audit.commit(_change(person, "recipe.remove", name, project_id), delete)

    async def _keeper(self, person: Person, project: str | None) -> int | None:
        """The project's id, once the person is known to be allowed to change its recipes."""
        if project:
            return (await self._projects.get(person, project, Role.DEVELOPER)).id
        require_admin(person)
        return None

    async def _check_skills(self, person: Person, project_id: int | None, steps: list[Step]) -> None:
        """Only against a slip of the keys. Whether each can run depends on the session."""
        known = await self._catalogue.within(person, project_id)
        for step in steps:
            if not any(skill.answers_to(step.skill) for skill in known):
                raise Invalid(
                    _("There is no skill named {name}.", name=step.skill), _("List them with: fwx skills")
                )

    async def _load(self, person: Person, *conditions: sa.ColumnElement[bool]) -> list[Recipe]:
        rows = await self._database.all(_VISIBLE.where(*conditions), viewer(person))
        return [Recipe.model_validate(row._mapping) for row in rows]


def _change(person: Person, action: str, name: str, project_id: int | None, **details: object) -> Change:
    return Change(person, action, name, details, project_id, role=Role.OBSERVER if project_id else Role.ADMIN)


def _missing(name: str) -> NotFound:
    return NotFound(_("There is no recipe named {name}.", name=name), _("List them with: fwx recipes"))
