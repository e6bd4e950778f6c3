"""Pieces of a page that its script fetches. A failure here is a problem in JSON, as in the API."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, PlainTextResponse

from forgeworks.core.paging import MAX_LIMIT
from forgeworks.doors.api.shapes import Search
from forgeworks.doors.api.workbench import FilePath
from forgeworks.doors.gate import Visit
from forgeworks.doors.streams import live_events
from forgeworks.doors.web.layout import pulse_of, sidebar_for
from forgeworks.doors.web.patches import rows_of
from forgeworks.doors.web.rendering import show
from forgeworks.doors.web.timeline import SHOWN, live_frame, stretch_before

Seq = Annotated[int, Query(ge=0, lt=10**18)]

router = APIRouter(prefix="/parts")


@router.get("/pulse")
async def pulse(visit: Visit) -> PlainTextResponse:
    return PlainTextResponse(await pulse_of(visit))


@router.get("/sidebar")
async def sidebar(visit: Visit, open_id: str | None = None, q: Search = "") -> HTMLResponse:
    return await show(visit, "parts/sidebar.html", sidebar=await sidebar_for(visit, open_id, q.strip()))


@router.get("/sessions/{session_id}/heading")
async def heading(visit: Visit, session_id: str) -> HTMLResponse:
    session = await visit.services.directory.get(visit.person, session_id)
    usage = await visit.services.budget.of_session(session.id)
    return await show(visit, "parts/heading.html", session=session, usage=usage)


@router.get("/sessions/{session_id}/live")
async def live(visit: Visit, request: Request, session_id: str, after: Seq) -> Response:
    session = await visit.services.directory.get(visit.person, session_id)
    return await live_events(
        visit, request, session.id, after, partial(live_frame, session, visit.person), costly=SHOWN
    )


@router.get("/sessions/{session_id}/earlier")
async def earlier(visit: Visit, session_id: str, before: Seq) -> HTMLResponse:
    session = await visit.services.directory.get(visit.person, session_id)
    return await show(visit, "parts/stretch.html", stretch=await stretch_before(visit, session, before))


@router.get("/sessions/{session_id}/changes")
async def changes(visit: Visit, session_id: str) -> HTMLResponse:
    session = await visit.services.directory.get(visit.person, session_id)
    found = await visit.services.review.changes(visit.person, session.id, MAX_LIMIT)
    return await show(visit, "parts/changes.html", session=session, changes=found)


@router.get("/sessions/{session_id}/proposed")
async def proposed(visit: Visit, session_id: str, decision: str) -> HTMLResponse:
    session = await visit.services.directory.get(visit.person, session_id)
    found = await visit.services.review.changes(visit.person, session.id, MAX_LIMIT, decision=decision)
    return await show(visit, "parts/proposed.html", session=session, decision=decision, changes=found)


@router.get("/sessions/{session_id}/diff")
async def diff(
    visit: Visit,
    session_id: str,
    path: FilePath,
    old_path: FilePath | None = None,
    decision: str | None = None,
) -> HTMLResponse:
    found = await visit.services.review.diff(visit.person, session_id, path, old_path, decision)
    return await show(visit, "parts/diff.html", diff=found, rows=list(rows_of(found.patch)))
