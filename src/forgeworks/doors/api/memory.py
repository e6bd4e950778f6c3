"""Engram, the memory."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from forgeworks.core.paging import Page
from forgeworks.doors.api.shapes import Body, Limit, Line
from forgeworks.doors.gate import Visit, needs
from forgeworks.guards.access.scopes import Scope
from forgeworks.knowledge.memory.engram import Found
from forgeworks.knowledge.memory.entries import Memory, Revision

router = APIRouter(prefix="/api/v1/memory")
Words = Annotated[str, Query(max_length=1_000)]


class NewEntry(Body):
    project: Line
    key: Line
    text: str


class Correction(Body):
    text: str
    revision: int | None = Field(
        default=None, description="The one that you read; 409 if another is in force"
    )


@router.get("")
async def search_memory(
    visit: Visit, q: Words = "", project: Words = "", limit: Limit = 50, cursor: str | None = None
) -> Found:
    """The entries that best match `q` or, without it, the latest. Project `__free__` is your private ones."""
    return await visit.services.memory.browse(visit.person, q, project, limit, cursor)


@router.post("", status_code=201)
@needs(Scope.KNOWLEDGE)
async def add_memory(visit: Visit, body: NewEntry) -> Memory:
    """Write an entry of your own, which no agent can overwrite. For developers."""
    return await visit.services.memory.add(visit.person, body.project, body.key, body.text)


@router.get("/{entry}")
async def show_memory(visit: Visit, entry: str) -> Memory:
    """An entry, by its id. A session's id names that session's conclusion."""
    return await visit.services.memory.get(visit.person, entry)


@router.get("/{entry}/revisions")
async def list_revisions(
    visit: Visit, entry: str, limit: Limit = 50, cursor: str | None = None
) -> Page[Revision]:
    """Newest first, each with its origin and the event that it rests on."""
    return await visit.services.memory.history(visit.person, entry, limit, cursor)


@router.put("/{entry}")
@needs(Scope.KNOWLEDGE)
async def correct_memory(visit: Visit, entry: str, body: Correction) -> Memory:
    """Replace the text. What agents write afterwards is held, and does not replace yours. For developers."""
    return await visit.services.memory.correct(visit.person, entry, body.text, body.revision)


@router.delete("/{entry}", status_code=204)
@needs(Scope.KNOWLEDGE)
async def forget_memory(visit: Visit, entry: str) -> None:
    """Erase the entry and all of its revisions, from the index too. For developers."""
    await visit.services.memory.forget(visit.person, entry)
