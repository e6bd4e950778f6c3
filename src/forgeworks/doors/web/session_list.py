"""The full list of sessions, with its filters."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends
from fastapi.responses import HTMLResponse

from forgeworks.doors.api.shapes import Search
from forgeworks.doors.gate import Visit
from forgeworks.doors.web.layout import sessions_from, show_page
from forgeworks.doors.web.rendering import show
from forgeworks.sessions.standing import State

router = APIRouter()
part_router = APIRouter(prefix="/parts")


async def _found(
    visit: Visit,
    cursor: str | None = None,
    q: Search = "",
    project: str = "",
    state: State | Literal[""] = "",
) -> dict[str, Any]:
    found = await sessions_from(visit, cursor, search=q, project=project, state=state or None)
    return {"found": found, "filters": {"q": q, "project": project, "state": state, "cursor": cursor}}


Found = Annotated[dict[str, Any], Depends(_found)]


@router.get("/sessions")
async def list_sessions(visit: Visit, found: Found) -> HTMLResponse:
    return await show_page(visit, "sessions.html", **found)


@part_router.get("/found")
async def listed_sessions(visit: Visit, found: Found) -> HTMLResponse:
    return await show(visit, "parts/found.html", **found)
