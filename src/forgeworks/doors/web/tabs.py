"""What the tabs below a conversation show, but for the diff."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from forgeworks.core.paging import MAX_LIMIT
from forgeworks.doors.api.workbench import FilePath
from forgeworks.doors.gate import Visit
from forgeworks.doors.web.listing import file_listing
from forgeworks.doors.web.parts import OpenSession
from forgeworks.doors.web.rendering import show
from forgeworks.doors.web.runs import recent_runs

RUNS_SHOWN = 20
COMMITS_SHOWN = 30

router = APIRouter(prefix="/parts/sessions/{session_id}")


@router.get("/terminal")
async def terminal(visit: Visit, session: OpenSession) -> HTMLResponse:
    runs = await recent_runs(visit, session)
    return await show(visit, "tabs/terminal.html", session=session, runs=runs[-RUNS_SHOWN:])


@router.get("/folder")
async def folder(visit: Visit, session: OpenSession, path: FilePath = "") -> HTMLResponse:
    entries = await visit.services.files.folder(visit.person, session.id, path, MAX_LIMIT, None)
    return await show(visit, "tabs/folder.html", session=session, path=path, entries=entries)


@router.get("/file")
async def file(visit: Visit, session: OpenSession, path: FilePath) -> HTMLResponse:
    content = await visit.services.files.content(visit.person, session.id, path)
    return await show(visit, "tabs/file.html", file=content, file_listing=file_listing)


@router.get("/git")
async def git(visit: Visit, session: OpenSession) -> HTMLResponse:
    services, person = visit.services, visit.person
    return await show(
        visit,
        "tabs/git.html",
        session=session,
        status=await services.files.status(person, session.id),
        commits=(await services.files.history(person, session.id, COMMITS_SHOWN, None)).items,
        checkpoints=await services.checkpoints.all(person, session.id),
    )


@router.get("/restore")
async def restore(visit: Visit, session: OpenSession, number: int) -> HTMLResponse:
    plan = await visit.services.checkpoints.preview(visit.person, session.id, number)
    return await show(visit, "session/restore.html", session=session, plan=plan)


@router.get("/tests")
async def tests(visit: Visit, session: OpenSession) -> HTMLResponse:
    suite = await visit.services.building.suite(visit.person, session.id)
    runs = [run for run in await recent_runs(visit, session) if run.started.command == suite.command]
    return await show(visit, "tabs/tests.html", session=session, suite=suite, runs=runs[::-1][:RUNS_SHOWN])


@router.get("/ci")
async def ci(visit: Visit, session: OpenSession) -> HTMLResponse:
    seen = await visit.services.ci.state(visit.person, session.id) if session.standing.pull_request else None
    return await show(visit, "tabs/ci.html", session=session, seen=seen)


@router.get("/decisions")
async def decisions(visit: Visit, session: OpenSession) -> HTMLResponse:
    found = await visit.services.decisions.visible_to(
        visit.person, session_id=session.id, state=None, limit=MAX_LIMIT, cursor=None
    )
    waiting_first = sorted(found.items, key=lambda each: (each.state != "pending", -each.number))
    return await show(visit, "tabs/decisions.html", session=session, decisions=waiting_first)
