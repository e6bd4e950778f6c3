"""RegisterOS: the timeline of evidence, the memory, and the check for tampering."""

from contextlib import suppress

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from forgeworks.core.errors import NotFound
from forgeworks.doors.api.evidence import KINDS, Filtered
from forgeworks.doors.api.memory import Words
from forgeworks.doors.gate import SignedIn, Visit
from forgeworks.doors.web.layout import show_page
from forgeworks.doors.web.timeline import TYPESETTING_SECONDS
from forgeworks.doors.web.typesetting import Typesetter
from forgeworks.knowledge.evidence.timeline import Filters
from forgeworks.knowledge.memory.engram import Found

AT_ONCE = 50
ENTRIES_BESIDE_A_SEARCH = 3
FILTERS = ("q", "kind", "project", "session", "author", "since", "until")

router = APIRouter(prefix="/registeros")


@router.get("")
async def show_timeline(
    visit: Visit, request: Request, wanted: Filtered, cursor: str | None = None
) -> HTMLResponse:
    typed = {name: request.query_params.get(name, "").strip() for name in FILTERS}
    remembered = None if cursor else await _remembered(visit, wanted)
    found = await visit.services.timeline.page(visit.person, wanted, AT_ONCE, cursor)
    return await show_page(
        visit, "registeros/timeline.html", found=found, remembered=remembered, filters=typed, kinds=KINDS
    )


@router.get("/memory")
async def show_memory(
    visit: Visit, q: Words = "", project: Words = "", cursor: str | None = None
) -> HTMLResponse:
    found = await visit.services.memory.browse(visit.person, q, project, AT_ONCE, cursor)
    filters = {"q": q, "project": project}
    return await show_page(visit, "registeros/memory.html", found=found, filters=filters)


@router.get("/memory/{name}")
async def show_entry(visit: Visit, name: str, cursor: str | None = None) -> HTMLResponse:
    entry = await visit.services.memory.get(visit.person, name)
    return await show_page(
        visit,
        "registeros/entry.html",
        entry=entry,
        revisions=await visit.services.memory.history(visit.person, entry.id, AT_ONCE, cursor),
        typesetter=Typesetter(TYPESETTING_SECONDS),
    )


@router.get("/check")
async def show_check(visit: Visit) -> HTMLResponse:
    return await show_page(
        visit, "registeros/check.html", verdict=await visit.services.inspector.check(visit.person)
    )


async def _remembered(visit: SignedIn, wanted: Filters) -> Found | None:
    """What the memory has on the session, or on the words, that the timeline is narrowed to."""
    memory = visit.services.memory
    with suppress(NotFound):
        if wanted.session:
            return Found(items=[await memory.get(visit.person, wanted.session)])
        if wanted.q.strip():
            return await memory.best_on(visit.person, wanted.q, wanted.project, ENTRIES_BESIDE_A_SEARCH)
    return None
