"""The sidebar's and the conversation's parts. A failure here is a problem in JSON, as in the API."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse

from forgeworks.core.errors import Problem
from forgeworks.doors.api.shapes import Search
from forgeworks.doors.gate import SignedIn, Visit
from forgeworks.doors.streams import live_events
from forgeworks.doors.web.layout import pulse_of, sidebar_for
from forgeworks.doors.web.live import LiveView
from forgeworks.doors.web.rendering import show
from forgeworks.doors.web.timeline import stretch_before
from forgeworks.guards.access.roles import Role
from forgeworks.sessions.directory import Session
from forgeworks.sessions.events import AUTO


async def _visible_session(visit: Visit, session_id: str) -> Session:
    return await visit.services.directory.get(visit.person, session_id)


async def obstacles_for(visit: SignedIn) -> dict[str, Problem | None]:
    """Every agent that can be picked, with what keeps it from running."""
    return {**await visit.services.chooser.obstacles(visit.person), AUTO: None}


Seq = Annotated[int, Query(ge=0, lt=10**18)]
OpenSession = Annotated[Session, Depends(_visible_session)]

router = APIRouter(prefix="/parts")


@router.get("/pulse")
async def pulse(visit: Visit) -> JSONResponse:
    return JSONResponse(await pulse_of(visit))


@router.get("/sidebar")
async def sidebar(visit: Visit, open_id: str | None = None, q: Search = "") -> HTMLResponse:
    return await show(visit, "parts/sidebar.html", sidebar=await sidebar_for(visit, open_id, q.strip()))


@router.get("/sessions/{session_id}/heading")
async def heading(visit: Visit, session: OpenSession) -> HTMLResponse:
    usage = await visit.services.budget.of_session(session.id)
    return await show(visit, "session/heading.html", session=session, usage=usage)


@router.get("/sessions/{session_id}/live")
async def live(visit: Visit, request: Request, session: OpenSession, after: Seq) -> Response:
    return await live_events(visit, request, session.id, after, LiveView(session, visit.person).frames)


@router.get("/sessions/{session_id}/earlier")
async def earlier(visit: Visit, session: OpenSession, before: Seq) -> HTMLResponse:
    return await show(visit, "session/stretch.html", stretch=await stretch_before(visit, session, before))


@router.get("/sessions/{session_id}/agents")
async def agents(visit: Visit, session: OpenSession) -> HTMLResponse:
    return await show(visit, "session/agents.html", session=session, obstacles=await obstacles_for(visit))


@router.get("/sessions/{session_id}/obstacle")
async def obstacle(visit: Visit, session: OpenSession) -> HTMLResponse:
    return await show(visit, "session/obstacle.html", session=session, obstacles=await obstacles_for(visit))


@router.get("/sessions/{session_id}/inspector")
async def inspector(visit: Visit, session: OpenSession) -> HTMLResponse:
    services, served = visit.services, {}
    if session.project_id and session.role and session.role.covers(Role.DEVELOPER):
        for kind in ("editor", "preview"):
            served[kind] = await services.hosting.status(visit.person, session.id, kind)
    usage = await services.budget.of_session(session.id)
    return await show(visit, "session/inspector.html", session=session, usage=usage, served=served)
