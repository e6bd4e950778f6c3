"""The skill registry. A skill is addressed by its key, or by its name where only one has it."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from forgeworks.core.paging import Page, slice_of
from forgeworks.core.translations import translate
from forgeworks.doors.api.shapes import Body, Limit, Line, Prose
from forgeworks.doors.api.skill_views import SkillDetails, SkillView, details_of, project_id, views_of
from forgeworks.doors.gate import SignedIn, Visit
from forgeworks.knowledge.skills.authoring import Draft
from forgeworks.knowledge.skills.catalogue import Filter
from forgeworks.knowledge.skills.lifecycle import Step
from forgeworks.knowledge.skills.reading.bundles import File
from forgeworks.knowledge.skills.reading.manifest import LONGEST_DESCRIPTION, MOST_ITEMS
from forgeworks.knowledge.skills.skill import Compatibility, Skill, State

router = APIRouter(prefix="/api/v1/skills")

Note = Annotated[str, Field(max_length=1_000)]
Permission = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_.-]{0,99}$")]


class Found(Page[SkillView]):
    notice: str = Field(default="", description="What limited a search by meaning")


class TextFile(Body):
    path: Line
    text: str
    executable: bool = False


class NewSkill(Body):
    name: Line
    text: Prose = Field(description="The instructions, or a whole SKILL.md with its header")
    description: str = Field(default="", max_length=LONGEST_DESCRIPTION)
    triggers: list[Line] = Field(default=[], max_length=MOST_ITEMS)
    permissions: list[Permission] = Field(default=[], max_length=MOST_ITEMS)
    files: list[TextFile] = Field(default=[], description="Besides SKILL.md")
    source: Literal["personal", "forgeworks"] = "personal"


class Edit(Body):
    text: Prose = Field(description="The whole SKILL.md")
    files: list[TextFile] | None = Field(default=None, description="All the other files; left out, they stay")
    digest: str | None = Field(default=None, description="Of the content that you started from")


class Sharing(Body):
    shared: bool


class Noted(Body):
    note: Note = ""


class Reading(Noted):
    digest: str | None = Field(default=None, description="Of the content that you read")


class Approval(Reading):
    accept_signs: bool = False


class Block(Body):
    reason: Note


class Grant(Body):
    permission: Line


class Trial(Noted):
    agent: Line
    compatibility: Compatibility


@router.get("")
async def list_skills(
    visit: Visit,
    q: Annotated[str, Query(max_length=200)] = "",
    source: str | None = None,
    compatible: str | None = None,
    state: State | None = None,
    pack: str | None = None,
    project: str | None = None,
    limit: Limit = 500,
    cursor: str | None = None,
) -> Found:
    """The skills that you can see. With a `project`, those for its sessions, judged by its toolchains."""
    catalogue, within = visit.services.skills.catalogue, await project_id(visit, project)
    matching = await catalogue.matching(visit.person, Filter(source, compatible, state, pack), within)
    found, notice = await catalogue.about(visit.person, q, matching)
    page = slice_of(found, limit, cursor)
    items = await views_of(visit, page.items, within)
    return Found(items=items, next=page.next, notice=translate(notice, visit.person.language))


@router.post("", status_code=201)
async def create_skill(visit: Visit, body: NewSkill) -> SkillView:
    """Write a personal skill, private to you; an administrator may write the organisation's."""
    draft = Draft(body.name, body.text, body.description, body.triggers, body.permissions, _files(body.files))
    authoring = visit.services.skills.authoring
    return await _view(
        visit, await authoring.create(visit.person, draft, for_organisation=body.source != "personal")
    )


@router.get("/{skill}")
async def show_skill(visit: Visit, skill: str, project: str | None = None) -> SkillDetails:
    """One skill, with its SKILL.md, its audit, what changed since its approval, and its history."""
    within = await project_id(visit, project)
    return details_of(visit, await visit.services.skills.dossiers.of(visit.person, skill, within))


@router.get("/{skill}/file", response_class=Response)
async def read_skill_file(visit: Visit, skill: str, path: str) -> Response:
    """The bytes of one of its files, as the registry keeps them."""
    file = (await visit.services.skills.dossiers.of(visit.person, skill)).file(path)
    return Response(file.content, media_type="application/octet-stream")


@router.put("/{skill}")
async def edit_skill(visit: Visit, skill: str, body: Edit) -> SkillView:
    """Change a skill that was written here. It goes back to discovered."""
    files = None if body.files is None else _files(body.files)
    return await _view(
        visit, await visit.services.skills.authoring.edit(visit.person, skill, body.text, files, body.digest)
    )


@router.delete("/{skill}", status_code=204)
async def delete_skill(visit: Visit, skill: str) -> None:
    """Erase the files of a skill that was written here."""
    await visit.services.skills.authoring.delete(visit.person, skill)


@router.post("/{skill}/share")
async def share_skill(visit: Visit, skill: str, body: Sharing) -> SkillView:
    """Show your personal skill to everyone, or make it private again. Either way it goes back to discovered."""
    return await _view(
        visit, await visit.services.skills.authoring.share(visit.person, skill, shared=body.shared)
    )


@router.post("/{skill}/review")
async def review_skill(visit: Visit, skill: str, body: Reading | None = None) -> SkillView:
    """Record that it was read. It still does not run."""
    return await _take(visit, skill, Step.REVIEW, **dict(body or {}))


@router.post("/{skill}/approve")
async def approve_skill(visit: Visit, skill: str, body: Approval | None = None) -> SkillView:
    """Approve this content. Where the audit found dangerous signs, that takes `accept_signs`."""
    return await _take(visit, skill, Step.APPROVE, **dict(body or {}))


@router.post("/{skill}/block")
async def block_skill(visit: Visit, skill: str, body: Block) -> SkillView:
    """Take it out of use. No edit lifts a block."""
    return await _take(visit, skill, Step.BLOCK, note=body.reason)


@router.post("/{skill}/unblock")
async def unblock_skill(visit: Visit, skill: str, body: Noted | None = None) -> SkillView:
    """Lift a block. The skill is discovered again."""
    return await _take(visit, skill, Step.UNBLOCK, **dict(body or {}))


@router.post("/{skill}/deprecate")
async def deprecate_skill(visit: Visit, skill: str, body: Noted | None = None) -> SkillView:
    """Retire an approved skill. Approving it again brings it back."""
    return await _take(visit, skill, Step.DEPRECATE, **dict(body or {}))


@router.post("/{skill}/archive")
async def archive_skill(visit: Visit, skill: str, body: Noted | None = None) -> SkillView:
    """Put it away. It needs a review before it can be approved again."""
    return await _take(visit, skill, Step.ARCHIVE, **dict(body or {}))


@router.post("/{skill}/grant")
async def grant_permission(visit: Visit, skill: str, body: Grant) -> SkillView:
    """Grant a permission that the skill declares."""
    return await _view(
        visit, await visit.services.skills.governance.grant(visit.person, skill, body.permission, held=True)
    )


@router.post("/{skill}/revoke")
async def revoke_permission(visit: Visit, skill: str, body: Grant) -> SkillView:
    """Take a permission back."""
    return await _view(
        visit, await visit.services.skills.governance.grant(visit.person, skill, body.permission, held=False)
    )


@router.post("/{skill}/compat")
async def record_compatibility(visit: Visit, skill: str, body: Trial) -> SkillView:
    """Record, under your name and today's date, how it did on an agent."""
    governance = visit.services.skills.governance
    return await _view(
        visit, await governance.sign(visit.person, skill, body.agent, body.compatibility, body.note)
    )


async def _take(visit: SignedIn, skill: str, step: Step, **details: Any) -> SkillView:
    return await _view(
        visit, await visit.services.skills.governance.take(visit.person, skill, step, **details)
    )


async def _view(visit: SignedIn, skill: Skill) -> SkillView:
    [view] = await views_of(visit, [skill])
    return view


def _files(given: list[TextFile]) -> list[File]:
    return [File(file.path, file.text.encode(errors="replace"), file.executable) for file in given]
