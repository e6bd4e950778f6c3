"""Review comments, publishing, and CI."""

from typing import Literal

from fastapi import APIRouter
from pydantic import Field

from forgeworks.core.paging import Page, slice_of
from forgeworks.doors.api.conversation import Accepted
from forgeworks.doors.api.shapes import Body, Limit, Prose
from forgeworks.doors.gate import Visit, needs
from forgeworks.guards.access.scopes import Scope
from forgeworks.guards.decisions import Decision
from forgeworks.sessions.work_events import CiObserved
from forgeworks.workbench.comments import LONGEST_QUOTE, Comment

router = APIRouter(prefix="/api/v1/sessions/{session_id}")


class NewComment(Body):
    path: str = Field(max_length=4_096)
    line: int = Field(ge=1)
    side: Literal["new", "old"] = "new"
    text: Prose = Field(max_length=10_000)
    decision: str | None = Field(
        default=None, description="When the line is in a diff proposed for publishing"
    )
    code: str | None = Field(
        default=None,
        max_length=LONGEST_QUOTE,
        description="The line as it was read, in case it has changed since",
    )


class Sending(Body):
    note: str = ""


class Publication(Body):
    title: str = Field(default="", max_length=256)
    body: str = Field(default="", max_length=60_000)


@router.get("/comments")
async def list_comments(
    visit: Visit, session_id: str, limit: Limit = 500, cursor: str | None = None
) -> Page[Comment]:
    """The comments on the diff, oldest first."""
    return slice_of(await visit.services.comments.all(visit.person, session_id), limit, cursor)


@router.post("/comments", status_code=201)
@needs(Scope.DECISIONS)
async def add_comment(visit: Visit, session_id: str, body: NewComment) -> Comment:
    """Comment on a line of the diff. For reviewers and above."""
    return await visit.services.comments.add(visit.person, session_id, **dict(body))


@router.post("/comments/send", status_code=202)
async def send_comments(visit: Visit, session_id: str, body: Sending) -> Accepted:
    """Give the agent every unsent comment, as one message."""
    return Accepted(seq=await visit.services.comments.send(visit.person, session_id, body.note))


@router.post("/publish", status_code=201)
async def request_publication(visit: Visit, session_id: str, body: Publication) -> Decision:
    """Ask for a review of the branch's last commit. Approving the decision pushes exactly that commit."""
    return await visit.services.publisher.request(visit.person, session_id, body.title, body.body)


@router.get("/ci")
async def show_ci(visit: Visit, session_id: str) -> CiObserved:
    """The check runs and statuses of the session's pull request: none, pending, passed, failed or unreadable."""
    return await visit.services.ci.state(visit.person, session_id)
