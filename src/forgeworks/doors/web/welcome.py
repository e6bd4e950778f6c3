"""The guided first run."""

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from forgeworks.doors.gate import Visit
from forgeworks.doors.web.rendering import show
from forgeworks.operations.welcome import Step

router = APIRouter()


@router.get("/welcome")
async def welcome(visit: Visit, step: Step | None = None) -> Response:
    services, person = visit.services, visit.person
    if not person.is_admin:
        return RedirectResponse("/", 303)
    standing = await services.welcome.standing(person)
    return await show(
        visit,
        "welcome.html",
        step=step or standing.step,
        done=standing.done,
        overview=await services.models.overview(person),
        local=await services.local_model.status(person),
        projects=await services.projects.visible_to(person),
    )
