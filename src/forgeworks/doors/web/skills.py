"""The skill catalogue, each skill's page, and where skills come from."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from forgeworks.core.paging import MAX_LIMIT
from forgeworks.doors.api.skill_sources import list_packs, list_skill_sources
from forgeworks.doors.api.skill_views import PackView, ReportView, details_of, project_id
from forgeworks.doors.api.skills import list_skills
from forgeworks.doors.gate import SignedIn, Visit
from forgeworks.doors.web.layout import show_page
from forgeworks.doors.web.listing import diff_listing, file_listing
from forgeworks.knowledge.skills.lifecycle import STATE_NAMES
from forgeworks.knowledge.skills.reading.manifest import FILE_NAME, as_text, is_text
from forgeworks.knowledge.skills.skill import State

router = APIRouter(prefix="/skills")

SKILLS_AT_ONCE = 100


@router.get("")
async def catalogue_page(
    visit: Visit,
    q: Annotated[str, Query(max_length=200)] = "",
    source: str = "",
    compatible: str = "",
    state: State | Literal[""] = "",
    project: str = "",
    cursor: str | None = None,
) -> HTMLResponse:
    filters = {"q": q, "source": source, "compatible": compatible, "state": state, "project": project}
    found = await list_skills(
        visit, q, source, compatible, state or None, None, project, SKILLS_AT_ONCE, cursor
    )
    return await _show(visit, "catalogue", found=found, filters=filters)


@router.get("/new")
async def new_skill_page(visit: Visit) -> HTMLResponse:
    return await _show(visit, "new")


@router.get("/sources")
async def sources_page(visit: Visit) -> HTMLResponse:
    sources, packs = await list_skill_sources(visit, MAX_LIMIT), await list_packs(visit, MAX_LIMIT)
    variables = await visit.services.options.variables()
    return await _show(visit, "sources", sources=sources.items, packs=packs.items, variables=variables)


@router.get("/packs/{name}")
async def pack_page(visit: Visit, name: str) -> HTMLResponse:
    pack, report = await visit.services.skills.packs.audited(visit.person, name)
    return await _show(
        visit, "pack", pack=PackView.of(pack), report=ReportView.of(report, visit.person.language)
    )


@router.get("/{skill}")
async def skill_page(visit: Visit, skill: str, file: str = FILE_NAME, project: str = "") -> HTMLResponse:
    dossier = await visit.services.skills.dossiers.of(visit.person, skill, await project_id(visit, project))
    content = dossier.file(file).content
    return await _show(
        visit,
        "skill",
        skill=details_of(visit, dossier),
        project=project,
        open_path=file,
        open_text=as_text(content) if is_text(content) else None,
        file_listing=file_listing,
        diff_listing=diff_listing,
    )


async def _show(visit: SignedIn, page: str, **context: Any) -> HTMLResponse:
    agents = visit.services.skills.catalogue.agents
    return await show_page(visit, f"skills/{page}.html", agents=agents, states=STATE_NAMES, **context)
