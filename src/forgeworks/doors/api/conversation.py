"""Messages and events in a session."""

from typing import Annotated, Self

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field, model_validator

from forgeworks.core.events.chain import ChainCheck
from forgeworks.core.paging import Page, position
from forgeworks.doors.api.shapes import Body, Limit
from forgeworks.doors.gate import Visit, needs
from forgeworks.doors.streams import live_events
from forgeworks.guards.access.scopes import Scope
from forgeworks.sessions.attachments import MOST_ATTACHMENTS, Upload
from forgeworks.sessions.conversation import Message

router = APIRouter(prefix="/api/v1/sessions/{session_id}")


class NewMessage(Body):
    text: str = ""
    attachments: list[Upload] = Field(default=[], max_length=MOST_ATTACHMENTS)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.text.strip() or self.attachments):
            raise ValueError("text: it is empty")
        return self


class Accepted(BaseModel):
    seq: int


@router.post("/messages", status_code=202)
@needs(Scope.CHAT)
async def send_message(visit: Visit, session_id: str, body: NewMessage) -> Accepted:
    """Store a message for the agent. Its `seq` is also the number of the turn that will answer it."""
    return Accepted(
        seq=await visit.services.conversations.send(
            visit.person, session_id, body.text, uploads=body.attachments
        )
    )


@router.get("/messages")
async def list_messages(
    visit: Visit, session_id: str, limit: Limit = 100, cursor: str | None = None
) -> Page[Message]:
    """The newest messages, oldest first. `next` leads further back."""
    return await visit.services.conversations.messages(visit.person, session_id, limit, cursor)


@router.get("/events")
async def list_events(
    visit: Visit,
    request: Request,
    session_id: str,
    after: Annotated[int, Query(ge=0, lt=10**18)] = 0,
    limit: Limit = 2_000,
    cursor: str | None = None,
) -> Response:
    """The events past `after`. With `Accept: text/event-stream` they go on live."""
    after = position(cursor) if cursor else after
    if "text/event-stream" in request.headers.get("accept", ""):
        return await live_events(visit, request, session_id, after)
    entries = await visit.services.conversations.entries(visit.person, session_id, after, limit + 1)
    # Stored events are already JSON, so they are not parsed only to be written again.
    items = ",".join(entry.json() for entry in entries[:limit])
    following = f'"{entries[limit - 1].seq}"' if entries[limit:] else "null"
    return Response(f'{{"items":[{items}],"next":{following}}}', media_type="application/json")


@router.get("/blobs/{digest}")
async def read_blob(visit: Visit, session_id: str, digest: str) -> Response:
    """The whole of an output that an event holds only in part."""
    content = await visit.services.conversations.blob(visit.person, session_id, digest)
    return Response(content, media_type="text/plain")


@router.get("/chain")
async def verify_chain(visit: Visit, session_id: str) -> ChainCheck:
    """Check the log's hash chain from its first event."""
    return await visit.services.conversations.verify(visit.person, session_id)
