"""A session's checkout: its changes, files and git state."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from forgeworks.core.paging import Page
from forgeworks.doors.api.shapes import Body, Limit, Prose
from forgeworks.doors.gate import Visit
from forgeworks.workbench.review import Changes
from forgeworks.workbench.updates import Update
from forgeworks.workspaces.changes import Diff
from forgeworks.workspaces.inspection import Commit, FileContent, FileEntry, GitStatus

router = APIRouter(prefix="/api/v1/sessions/{session_id}")
FilePath = Annotated[str, Query(max_length=4_096)]


class NewCommit(Body):
    message: Prose = Field(max_length=10_000)


@router.get("/changes")
async def list_changes(
    visit: Visit,
    session_id: str,
    limit: Limit = 2_000,
    cursor: str | None = None,
    decision: str | None = None,
) -> Changes:
    """The files that differ from the starting commit or, with `decision`, those that it would publish."""
    return await visit.services.review.changes(visit.person, session_id, limit, cursor, decision)


@router.get("/diff")
async def show_diff(
    visit: Visit,
    session_id: str,
    path: FilePath,
    old_path: FilePath | None = None,
    decision: str | None = None,
    checkpoint: int | None = None,
    whole: bool = False,
) -> Diff:
    """One of those files' patch, or what a `checkpoint` changed in it. Give a renamed file's `old_path` too."""
    return await visit.services.review.diff(
        visit.person, session_id, path, old_path, decision=decision, checkpoint=checkpoint, whole=whole
    )


@router.get("/files")
async def list_files(
    visit: Visit, session_id: str, path: FilePath = "", limit: Limit = 2_000, cursor: str | None = None
) -> Page[FileEntry]:
    """One folder of the checkout."""
    return await visit.services.files.folder(visit.person, session_id, path, limit, cursor)


@router.get("/file")
async def read_file(visit: Visit, session_id: str, path: FilePath) -> FileContent:
    """A file's text, up to 1 MiB. A link is followed only within the checkout."""
    return await visit.services.files.content(visit.person, session_id, path)


@router.get("/git")
async def git_status(visit: Visit, session_id: str) -> GitStatus:
    """The branch, its last commit, and what is not committed."""
    return await visit.services.files.status(visit.person, session_id)


@router.get("/git/log")
async def git_log(
    visit: Visit, session_id: str, limit: Limit = 50, cursor: str | None = None
) -> Page[Commit]:
    """The branch's commits, newest first."""
    return await visit.services.files.history(visit.person, session_id, limit, cursor)


@router.post("/commit", status_code=201)
async def commit(visit: Visit, session_id: str, body: NewCommit) -> Commit:
    """Commit every change, untracked files included, in your name."""
    return await visit.services.commits.commit_all(visit.person, session_id, body.message)


@router.post("/update")
async def update(visit: Visit, session_id: str) -> Update:
    """Merge in what has been pushed to the session's branch and to its base. Conflicts stay in the files."""
    return await visit.services.updates.update(visit.person, session_id)
