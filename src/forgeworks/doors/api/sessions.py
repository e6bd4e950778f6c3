"""Starting, listing, renaming and deleting sessions."""

import time
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from forgeworks.core.paging import Page, page_of
from forgeworks.doors.api.shapes import Body, Limit, Line, Search
from forgeworks.doors.gate import Visit, needs
from forgeworks.guards.access.roles import Role
from forgeworks.guards.access.scopes import Scope
from forgeworks.models.spend.budget import Totals
from forgeworks.sessions.agents.roster import Place, place_of
from forgeworks.sessions.directory import Session
from forgeworks.sessions.events import Phase
from forgeworks.sessions.standing import Checkout, State

router = APIRouter(prefix="/api/v1/sessions")
Number = Annotated[int, Field(ge=1, lt=2**31)]


class NewSession(Body):
    project: Line
    objective: str = ""
    agent: Line | None = None
    pr: Number | None = None
    issue: Number | None = None
    shared: bool = False


class NewTitle(Body):
    title: Line


class SessionView(TypedDict):
    id: str
    title: str
    project: str
    author: str
    agent: str
    auto: bool
    state: State
    phase: Phase
    waiting_for: str | None
    branch: str | None
    queued: int
    created_at: datetime
    updated_at: datetime
    duration_seconds: int
    cost_usd: float


class SessionDetail(SessionView):
    objective: str
    checkout: Checkout
    base: str | None
    pull_request: int | None
    issue: int | None
    checkpoint: int
    turn: int
    last_seq: int
    worker: str
    executed_in: Place | None
    role: Role
    reserved_for: str | None
    usage: Totals


_DETAIL = TypeAdapter(SessionDetail)


@router.post("", status_code=201)
@needs(Scope.CHAT)
async def start_session(visit: Visit, body: NewSession) -> SessionDetail:
    """Start a session, with no turn yet. The project `__free__` is a private chat with no repository."""
    return await _detail(
        visit,
        await visit.services.lifecycle.start(
            visit.person,
            body.project,
            body.objective,
            body.agent,
            shared=body.shared,
            pr=body.pr,
            issue=body.issue,
        ),
    )


@router.get("")
async def list_sessions(
    visit: Visit,
    limit: Limit = 100,
    cursor: str | None = None,
    project: str | None = None,
    state: State | None = None,
    q: Search = "",
) -> Page[SessionView]:
    """The sessions that you can see, newest first. Each word of `q` is in the title, project, branch, author or id."""
    found = await visit.services.directory.visible_to(
        visit.person, limit=limit + 1, cursor=cursor, project=project, state=state, search=q
    )
    page = page_of(found, limit, lambda last: last.number)
    costs = await visit.services.budget.cost_of_each([session.id for session in page.items])
    items = [_summary(session, costs.get(session.id, 0)) for session in page.items]
    return Page[SessionView].model_validate({"items": items, "next": page.next})


@router.get("/{session_id}")
async def show_session(visit: Visit, session_id: str) -> SessionDetail:
    """One session in detail."""
    return await _detail(visit, await visit.services.directory.get(visit.person, session_id))


@router.patch("/{session_id}")
@needs(Scope.CHAT)
async def rename_session(visit: Visit, session_id: str, body: NewTitle) -> SessionDetail:
    """Change a session's title."""
    return await _detail(visit, await visit.services.lifecycle.rename(visit.person, session_id, body.title))


@router.delete("/{session_id}", status_code=204)
@needs(Scope.CHAT)
async def delete_session(visit: Visit, session_id: str) -> None:
    """Delete a session's log and checkout for good. For its author or a project administrator."""
    await visit.services.lifecycle.delete(visit.person, session_id)


def _summary(session: Session, cost_usd: float) -> dict[str, object]:
    standing = session.standing
    until = time.time() if standing.state == "running" else session.updated_at
    return {
        "id": session.id,
        "title": standing.title,
        "project": session.project,
        "author": session.author,
        "agent": standing.agent,
        "auto": standing.pinned is None,
        "state": standing.state,
        "phase": standing.phase,
        "waiting_for": standing.waiting_for,
        "branch": standing.branch,
        "queued": standing.queued,
        "created_at": session.created_at,
        "updated_at": session.updated_at,
        "duration_seconds": int(until - session.created_at),
        "cost_usd": cost_usd,
    }


async def _detail(visit: Visit, session: Session) -> SessionDetail:
    usage = await visit.services.budget.of_session(session.id)
    details = {
        "objective": session.objective,
        "checkout": session.standing.checkout,
        "base": session.standing.base,
        "pull_request": session.standing.pull_request,
        "issue": session.standing.issue,
        "checkpoint": session.standing.checkpoint,
        "turn": session.standing.turn,
        "last_seq": session.last_seq,
        "worker": session.worker,
        "executed_in": session.standing.acting and place_of(session.standing.acting),
        "role": session.role,
        "reserved_for": session.standing.reserved_for,
        "usage": usage,
    }
    return _DETAIL.validate_python(_summary(session, usage.cost_usd) | details)
