"""Recipes, and their runs in sessions."""

from typing import Literal, Self

from fastapi import APIRouter
from pydantic import BaseModel, Field

from forgeworks.core.errors import NotFound
from forgeworks.core.paging import Page, slice_of
from forgeworks.core.translations import _
from forgeworks.doors.api.shapes import Body, Limit, Line
from forgeworks.doors.gate import Visit, needs
from forgeworks.guards.access.scopes import Scope
from forgeworks.sessions.recipes.book import Draft, Recipe
from forgeworks.sessions.recipes.events import MOST_STEPS, Ending, Step
from forgeworks.sessions.recipes.progress import Progress
from forgeworks.sessions.recipes.runs import Plan

router = APIRouter(prefix="/api/v1")


class NewRecipe(Body):
    name: Line
    description: str = Field(default="", max_length=1_000)
    project: str | None = None
    steps: list[Step] = Field(min_length=1, max_length=MOST_STEPS)
    replace: bool = False


class NewRun(Body):
    recipe: Line
    request: str = ""
    first_step: int = Field(default=1, ge=1)


class Run(BaseModel):
    seq: int
    recipe: str | None
    author: str
    request: str
    steps: list[Step]
    first_step: int
    step: int
    state: Literal["running", "waiting"] | Ending
    cause: str

    @classmethod
    def of(cls, progress: Progress) -> Self:
        state = progress.outcome or ("waiting" if progress.waiting_for else "running")
        facts = {"seq": progress.seq, "step": progress.number, "state": state, "cause": progress.cause}
        return cls.model_validate(dict(progress.started) | facts)


@router.get("/recipes")
async def list_recipes(
    visit: Visit, project: str | None = None, limit: Limit = 500, cursor: str | None = None
) -> Page[Recipe]:
    """The organisation's recipes, and those of your projects or of one."""
    return slice_of(await visit.services.recipes.visible_to(visit.person, project), limit, cursor)


@router.post("/recipes", status_code=201)
async def save_recipe(visit: Visit, body: NewRecipe) -> Recipe:
    """Keep a sequence of skills for a project or, with none, for the organisation."""
    draft = Draft.model_validate(dict(body))
    return await visit.services.recipes.save(visit.person, draft, replace=body.replace)


@router.delete("/recipes/{name}", status_code=204)
async def remove_recipe(visit: Visit, name: str, project: str | None = None) -> None:
    """Runs that have started go on."""
    await visit.services.recipes.remove(visit.person, project, name)


@router.post("/sessions/{session_id}/recipe", status_code=202)
@needs(Scope.CHAT)
async def run_recipe(visit: Visit, session_id: str, body: NewRun) -> Run:
    """Start a recipe. Each step is a turn, and `request` is added to each step's own."""
    services = visit.services
    session = await services.directory.get(visit.person, session_id)
    recipe = await services.recipes.named(visit.person, session.project_id, body.recipe)
    plan = Plan(recipe.steps, recipe.name, body.request, body.first_step)
    return Run.of(await services.runs.start(visit.person, session.id, plan))


@router.get("/sessions/{session_id}/recipe")
async def show_run(visit: Visit, session_id: str) -> Run:
    """How far the session's latest recipe, or directly run skill, has come."""
    if progress := await visit.services.runs.latest(visit.person, session_id):
        return Run.of(progress)
    raise NotFound(_("No recipe has been run in this session."))


@router.delete("/sessions/{session_id}/recipe")
@needs(Scope.CHAT)
async def stop_run(visit: Visit, session_id: str) -> Run:
    """Stop the recipe, and the turn of the step that is under way."""
    return Run.of(await visit.services.runs.stop(visit.person, session_id))
