"""Files and images that go with a message."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response

from forgeworks.core.pictures import media_type_of
from forgeworks.doors.gate import Visit, needs
from forgeworks.guards.access.scopes import Scope
from forgeworks.sessions.attachments import LARGEST_ATTACHMENT, Upload

router = APIRouter(prefix="/api/v1/sessions/{session_id}/attachments")
Name = Annotated[str, Query(max_length=1_000)]


@router.post("", status_code=201, max_body_size=LARGEST_ATTACHMENT)
@needs(Scope.CHAT)
async def upload_attachment(visit: Visit, request: Request, session_id: str, name: Name) -> Upload:
    """Store the request's body as a file. The answer goes in a message's `attachments`."""
    return await visit.services.attachments.upload(visit.person, session_id, name, await request.body())


@router.get("/{digest}")
async def read_attachment(visit: Visit, session_id: str, digest: str, name: Name = "") -> Response:
    """A PNG or a JPEG is shown unless it is asked for by `name`. Anything else is only ever a download."""
    content = await visit.services.attachments.content(visit.person, session_id, digest)
    if not name and (media_type := media_type_of(content)):
        return Response(content, media_type=media_type)
    headers = {"content-disposition": f"attachment; filename*=UTF-8''{quote(name or digest, safe='')}"}
    return Response(content, headers=headers, media_type="application/octet-stream")
