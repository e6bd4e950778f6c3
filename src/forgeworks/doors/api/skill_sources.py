"""Where skills come from: folders, repositories and packs; and the variables that they may require."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from forgeworks.core.paging import Page, slice_of
from forgeworks.doors.api.shapes import Body, Limit, Line
from forgeworks.doors.api.skill_views import (
    PackView,
    ReportView,
    SkillView,
    SourceView,
    project_id,
    source_view,
    views_of,
)
from forgeworks.doors.api.skills import Reading, Trial
from forgeworks.doors.gate import SignedIn, Visit
from forgeworks.guards.access.roles import require_admin
from forgeworks.knowledge.skills.pack_origins import LARGEST_ARCHIVE, Origin
from forgeworks.knowledge.skills.sources import Mode

router = APIRouter(prefix="/api/v1")


class Sync(Body):
    source: str | None = None
    project: str | None = None


class Import(Body):
    skill: Line = Field(description="A skill, or the absolute path of a folder on the server")
    mode: Mode = "reference"


class Install(Body):
    address: Line = Field(
        description="A git address, or the absolute path of a folder or an archive on the server"
    )
    name: Line | None = None
    ref: Line | None = None
    folder: Line | None = Field(default=None, description="The only folder in it to take skills from")
    dry_run: bool = Field(default=False, description="Audit it, and install nothing")


class Value(Body):
    value: str


class Variable(BaseModel):
    name: str
    value: str


@router.get("/skill-sources")
async def list_skill_sources(visit: Visit, limit: Limit = 500, cursor: str | None = None) -> Page[SourceView]:
    """Where the server looks for skills, whether it can read each place, and what it had to skip."""
    standing = await visit.services.skills.sources.standing(visit.person)
    return slice_of([source_view(each, visit.person.language) for each in standing], limit, cursor)


@router.delete("/skill-sources", status_code=204)
async def forget_skill_folder(visit: Visit, path: str) -> None:
    """Stop looking in a folder that was imported. For the server's administrators."""
    await visit.services.skills.sources.forget_folder(visit.person, path)


@router.post("/skills/sync")
async def sync_skills(visit: Visit, body: Sync | None = None) -> Page[SourceView]:
    """Look again, fetching each repository. A project's administrators sync only their projects."""
    body = body or Sync()
    within = await project_id(visit, body.project)
    standing = await visit.services.skills.sources.sync(visit.person, body.source, within)
    return Page(items=[source_view(each, visit.person.language) for each in standing])


@router.post("/skills/import")
async def import_skills(visit: Visit, body: Import) -> Page[SkillView]:
    """`reference` follows the original, `mirror` keeps a copy, and `promote` makes an organisation skill."""
    adopted = await visit.services.skills.sources.adopt(visit.person, body.skill.strip(), body.mode)
    return Page(items=await views_of(visit, adopted))


@router.get("/skill-packs")
async def list_packs(visit: Visit, limit: Limit = 500, cursor: str | None = None) -> Page[PackView]:
    """The third parties' packs that are installed."""
    return slice_of(
        list(map(PackView.of, await visit.services.skills.packs.installed(visit.person))), limit, cursor
    )


@router.post("/skill-packs")
async def install_pack(visit: Visit, body: Install) -> ReportView:
    """Audit a pack, and install its skills as discovered. For the server's administrators."""
    return await _install(visit, Origin(body.address.strip(), body.ref, body.folder), body.name, body.dry_run)


@router.post("/skill-packs/upload", max_body_size=LARGEST_ARCHIVE)
async def upload_pack(
    visit: Visit,
    request: Request,
    file: Line = "pack",
    name: Line | None = None,
    folder: Line | None = None,
    dry_run: bool = False,
) -> ReportView:
    """The same, for a zip or tar archive that is the request's body."""
    require_admin(visit.person)  # before the body is held in memory
    return await _install(visit, Origin(file, folder=folder, upload=await request.body()), name, dry_run)


@router.post("/skill-packs/{pack}/approve")
async def approve_pack(visit: Visit, pack: str, body: Reading | None = None) -> PackView:
    """Approve every waiting skill of a pack in which the audit finds no dangerous sign."""
    body = body or Reading()
    return PackView.of(await visit.services.skills.packs.approve(visit.person, pack, body.digest, body.note))


@router.post("/skill-packs/{pack}/compat")
async def record_pack_compatibility(visit: Visit, pack: str, body: Trial) -> PackView:
    """Record one result for every skill of a pack."""
    packs = visit.services.skills.packs
    return PackView.of(await packs.sign(visit.person, pack, body.agent, body.compatibility, body.note))


@router.delete("/skill-packs/{pack}", status_code=204)
async def remove_pack(visit: Visit, pack: str) -> None:
    """Delete a pack's files. A block on one of its skills holds if it is installed again."""
    await visit.services.skills.packs.remove(visit.person, pack)


@router.get("/sandbox-variables")
async def list_variables(visit: Visit, limit: Limit = 500, cursor: str | None = None) -> Page[Variable]:
    """The variables that every session's sandbox is given. They are no secret: any agent can read them."""
    variables = await visit.services.options.variables()
    return slice_of([Variable(name=name, value=variables[name]) for name in sorted(variables)], limit, cursor)


@router.put("/sandbox-variables/{name}", status_code=204)
async def set_variable(visit: Visit, name: str, body: Value) -> None:
    """Set one, unless it looks like a credential. For the server's administrators."""
    await visit.services.options.set_variable(visit.person, name, body.value)


@router.delete("/sandbox-variables/{name}", status_code=204)
async def remove_variable(visit: Visit, name: str) -> None:
    """Take one away. For the server's administrators."""
    await visit.services.options.set_variable(visit.person, name, None)


async def _install(visit: SignedIn, origin: Origin, name: str | None, dry_run: bool) -> ReportView:
    report = await visit.services.skills.packs.install(visit.person, origin, name, dry_run=dry_run)
    return ReportView.of(report, visit.person.language)
