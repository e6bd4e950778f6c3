"""Whole pages."""

import re
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from forgeworks.doors.gate import Visit, language_of, public
from forgeworks.doors.web.layout import show_page
from forgeworks.doors.web.parts import obstacles_for
from forgeworks.doors.web.rendering import render
from forgeworks.doors.web.timeline import latest_stretch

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
    return await show_page(
        visit,
        "start.html",
        obstacles=await obstacles_for(visit),
        default_agent=await visit.services.chooser.named_or_default(None, visit.person),
        chosen=project,
    )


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
        obstacles=await obstacles_for(visit),
    )
