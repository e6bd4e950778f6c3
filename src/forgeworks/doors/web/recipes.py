"""The page on which recipes are kept, and a session's Skills tab, from which they and skills are run."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from forgeworks.doors.api.recipes import Run
from forgeworks.doors.gate import Visit
from forgeworks.doors.web.layout import show_page
from forgeworks.doors.web.parts import OpenSession
from forgeworks.doors.web.rendering import show
from forgeworks.knowledge.skills.catalogue import Filter
from forgeworks.sessions.recipes.events import MOST_STEPS

router = APIRouter()
part_router = APIRouter(prefix="/parts/sessions/{session_id}")


@router.get("/recipes")
async def recipes_page(visit: Visit, project: str = "", edit: str = "") -> HTMLResponse:
    recipes = await visit.services.recipes.visible_to(visit.person)
    skills = await visit.services.skills.catalogue.matching(visit.person, Filter())
    return await show_page(
        visit,
        "recipes.html",
        recipes=recipes,
        project=project,
        edited=next((each for each in recipes if (each.name, each.project or "") == (edit, project)), None),
        skills=[skill for skill in skills if skill.is_approved],
        most_steps=MOST_STEPS,
    )


@part_router.get("/skills")
async def skills_tab(visit: Visit, session: OpenSession) -> HTMLResponse:
    services, person = visit.services, visit.person
    progress = await services.runs.latest(person, session.id)
    return await show(
        visit,
        "tabs/skills.html",
        session=session,
        survey=await services.session_skills.of(person, session.id),
        recipes=await services.recipes.within(person, session.project_id),
        run=progress and Run.of(progress),
    )
