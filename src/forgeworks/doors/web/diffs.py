"""Changed files and their diffs: in the checkout, in one turn, or as proposed for publishing."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse

from forgeworks.core.paging import MAX_LIMIT
from forgeworks.doors.api.workbench import FilePath
from forgeworks.doors.gate import Visit
from forgeworks.doors.web.file_tree import tree_of
from forgeworks.doors.web.listing import diff_listing
from forgeworks.doors.web.parts import OpenSession
from forgeworks.doors.web.rendering import show

router = APIRouter(prefix="/parts/sessions/{session_id}")


@router.get("/changes")
async def changes(visit: Visit, session: OpenSession) -> HTMLResponse:
    found = await visit.services.review.changes(visit.person, session.id, MAX_LIMIT)
    unsent = [each for each in await visit.services.comments.all(visit.person, session.id) if not each.sent]
    return await show(
        visit, "tabs/changes.html", session=session, changes=found, tree=tree_of(found.items), unsent=unsent
    )


@router.get("/proposed")
async def proposed(visit: Visit, session: OpenSession, decision: str) -> HTMLResponse:
    found = await visit.services.review.changes(visit.person, session.id, MAX_LIMIT, decision=decision)
    return await show(visit, "session/proposed.html", session=session, decision=decision, changes=found)


@router.get("/diff")
async def diff(
    visit: Visit,
    session: OpenSession,
    path: FilePath,
    unfold: Annotated[list[int], Query(default_factory=list, max_length=500)],
    old_path: FilePath | None = None,
    decision: str | None = None,
    checkpoint: int | None = None,
) -> HTMLResponse:
    services, person = visit.services, visit.person
    found = await services.review.diff(
        person, session.id, path, old_path, decision=decision, checkpoint=checkpoint, whole=True
    )
    # A turn's diff is history: its line numbers are no longer the file's.
    comments = [] if checkpoint else await services.comments.all(person, session.id)
    comments = [comment for comment in comments if comment.path == path]
    commented = {(comment.side, comment.line) for comment in comments}
    return await show(
        visit,
        "tabs/diff.html",
        session=session,
        diff=found,
        asked={"path": path, "old_path": old_path, "decision": decision, "checkpoint": checkpoint},
        unfolded=unfold,
        comments=comments,
        listing=partial(diff_listing, path, found.patch, unfold, commented),
    )
