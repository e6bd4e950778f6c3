"""What surrounds every page: the sidebar, with what needs the reader and the newest sessions by project."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypedDict
from zlib import crc32

from fastapi.responses import HTMLResponse

from forgeworks.core.errors import NotFound
from forgeworks.core.paging import Page, page_of
from forgeworks.doors.gate import SignedIn
from forgeworks.doors.web.rendering import show
from forgeworks.guards.projects import Project
from forgeworks.sessions.directory import Session
from forgeworks.sessions.standing import State
from forgeworks.workbench.attention import Need

SESSIONS_AT_ONCE = 100


@dataclass(frozen=True)
class Sidebar:
    needs: list[Need]
    projects: list[Project]
    sessions: dict[str, list[Session]]
    older: str | None
    open_id: str | None
    search: str


class Pulse(TypedDict):
    """Each differs once its subject has changed, as the reader sees it."""

    login: int
    roles: int
    sessions: str


async def show_page(
    visit: SignedIn, template: str, *, open_session: Session | None = None, **context: object
) -> HTMLResponse:
    pulse = await pulse_of(visit)  # first, so that no change can fall between it and the sidebar
    sidebar = await sidebar_for(visit, open_session.id if open_session else None)
    return await show(visit, template, sidebar=sidebar, pulse=pulse, **context)


async def pulse_of(visit: SignedIn) -> Pulse:
    projects = await visit.services.projects.visible_to(visit.person)
    return Pulse(
        login=crc32(visit.csrf_token.encode()),
        roles=crc32(repr([(project.name, project.role) for project in projects]).encode()),
        sessions=await visit.services.directory.revision_for(visit.person),
    )


async def sidebar_for(visit: SignedIn, open_id: str | None, search: str = "") -> Sidebar:
    projects = await visit.services.projects.visible_to(visit.person)
    newest = await sessions_from(visit, search=search)
    listed = list(newest.items)
    if open_id and not search and all(session.id != open_id for session in listed):
        with suppress(NotFound):
            listed.append(await visit.services.directory.get(visit.person, open_id))
    groups = by_project(listed)
    if not search:
        groups |= {project.name: [] for project in projects if project.name not in groups}
    needs = [] if search else await visit.services.attention.needs(visit.person)
    return Sidebar(needs, projects, groups, newest.next, open_id, search)


def by_project(sessions: Iterable[Session]) -> dict[str, list[Session]]:
    groups: dict[str, list[Session]] = {}
    for session in sessions:
        groups.setdefault(session.project, []).append(session)
    return groups


async def sessions_from(
    visit: SignedIn,
    cursor: str | None = None,
    *,
    search: str = "",
    project: str | None = None,
    state: State | None = None,
) -> Page[Session]:
    found = await visit.services.directory.visible_to(
        visit.person, limit=SESSIONS_AT_ONCE + 1, cursor=cursor, search=search, project=project, state=state
    )
    return page_of(found, SESSIONS_AT_ONCE, lambda last: last.number)
