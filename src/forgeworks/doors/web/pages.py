"""Whole pages."""

import re
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from forgeworks.doors.api.shapes import Search
from forgeworks.doors.gate import Visit, language_of, public
from forgeworks.doors.web.layout import sessions_from, show_page
from forgeworks.doors.web.rendering import render
from forgeworks.doors.web.timeline import latest_stretch
from forgeworks.sessions.events import AUTO
from forgeworks.sessions.standing import State

# A browser reads //host and /\host as another site, and drops tabs and newlines before it looks.
OWN_PATH = re.compile(r"/(?!/)[\w\-.~%/?=&+:@,]*", re.ASCII)

router = APIRouter()


@router.get("/login")
@public
async def sign_in(request: Request, wanted: Annotated[str, Query(alias="next")] = "/") -> HTMLResponse:
    destination = wanted if OWN_PATH.fullmatch(wanted) else "/"
    return HTMLResponse(render("login.html", language_of(request), destination=destination))


@router.get("/")
async def start_session(visit: Visit, project: str = "") -> Response:
    if not project and await visit.services.welcome.is_due(visit.person):
        return RedirectResponse("/welcome", 303)
    chooser = visit.services.chooser
    return await show_page(
        visit,
        "start.html",
        obstacles={**await chooser.obstacles(visit.person), AUTO: None},
        default_agent=await chooser.named_or_default(None, visit.person),
        chosen=project,
    )


@router.get("/sessions")
async def list_sessions(
    visit: Visit,
    cursor: str | None = None,
    q: Search = "",
    project: str = "",
    state: State | Literal[""] = "",
) -> HTMLResponse:
    found = await sessions_from(visit, cursor, search=q, project=project, state=state or None)
    filters = {"q": q, "project": project, "state": state}
    return await show_page(visit, "sessions.html", found=found, filters=filters)


@router.get("/sessions/{session_id}")
async def open_session(visit: Visit, session_id: str) -> HTMLResponse:
    session = await visit.services.directory.get(visit.person, session_id)
    return await show_page(
        visit,
        "session.html",
        open_session=session,
        session=session,
        stretch=await latest_stretch(visit, session),
        usage=await visit.services.budget.of_session(session.id),
        obstacles={**await visit.services.chooser.obstacles(visit.person), AUTO: None},
    )
