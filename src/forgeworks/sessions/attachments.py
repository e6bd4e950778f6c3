"""Files that come with a message: short text is quoted, an image is shown, and a sandbox gets them all."""

import asyncio
import base64
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from pydantic import BaseModel, Field

from forgeworks.core.blobs import Blobs
from forgeworks.core.errors import Conflict, Invalid, NotFound
from forgeworks.core.pictures import media_type_of, picture_of
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.checkouts import Checkouts
from forgeworks.sessions.directory import Directory, Session
from forgeworks.sessions.events import Attachment, UserMessage
from forgeworks.workspaces.workspace import script

LARGEST_ATTACHMENT = 20 * 2**20
MOST_ATTACHMENTS = 10
LONGEST_QUOTED = 16_000  # where the agent can read the rest in its sandbox
LONGEST_QUOTED_IN_A_CHAT = 100_000
LONGEST_NAME_BYTES = 200
FOLDER = "/tmp/attachments"
WRITE = 'mkdir -p "${1%/*}" && cat > "$1"'


class Upload(BaseModel):
    digest: str = Field(max_length=64)
    name: str = Field(max_length=1_000)


class Picture(NamedTuple):
    media_type: str
    base64: str


class Attachments:
    def __init__(self, directory: Directory, blobs: Blobs, checkouts: Checkouts) -> None:
        self._directory = directory
        self._blobs = blobs
        self._checkouts = checkouts

    async def upload(self, person: Person, session_id: str, name: str, content: bytes) -> Upload:
        """What the session could not use is refused now, before a message depends on it."""
        session = await self._directory.to_execute_in(person, session_id)
        if session.project_id is None:
            await self._described(session, Upload(digest="", name=name), content)
        return Upload(digest=await self._blobs.put(session.id, content), name=_file_name(name))

    async def describe(self, session: Session, uploads: Sequence[Upload]) -> list[Attachment]:
        return [
            await self._described(session, each, await self._read(session.id, each.digest))
            for each in uploads
        ]

    async def content(self, person: Person, session_id: str, digest: str) -> bytes:
        return await self._read((await self._directory.get(person, session_id)).id, digest)

    async def pictures(self, session_id: str, digests: Iterable[str]) -> dict[str, Picture]:
        stored = {digest: await self._read(session_id, digest) for digest in digests}
        return {
            digest: Picture(media_type_of(content) or "", base64.b64encode(content).decode())
            for digest, content in stored.items()
        }

    async def deliver(self, turn: Turn) -> None:
        """Put the files of a turn's message in the session's sandbox."""
        for attachment in turn.prompt.attachments if isinstance(turn.prompt, UserMessage) else ():
            if attachment.path:
                workspace, _base = await self._checkouts.ready(turn.session, turn.person.language)
                content = await self._read(turn.session.id, attachment.digest)
                written = await workspace.run(script(WRITE, attachment.path), turn.person, stdin=content)
                if written.exit_code != 0:
                    cause = _(
                        "{name} could not be put in the sandbox: {complaint}",
                        name=attachment.name,
                        complaint=written.complaint,
                    )
                    raise Conflict(cause, _("Mend that, then attach it again."))

    async def _described(self, session: Session, upload: Upload, content: bytes) -> Attachment:
        name, has_sandbox = _file_name(upload.name), session.project_id is not None
        text = _as_text(content, LONGEST_QUOTED if has_sandbox else LONGEST_QUOTED_IN_A_CHAT)
        picture = None if text is not None else await asyncio.to_thread(picture_of, content)
        if text is None and picture is None and not has_sandbox:
            raise Invalid(
                _(
                    "{name} is neither an image nor UTF-8 text of up to {limit} kB.",
                    name=name,
                    limit=LONGEST_QUOTED_IN_A_CHAT // 1_000,
                ),
                _("A free chat takes only those. A session in a project takes any file."),
            )
        return Attachment(
            digest=upload.digest,
            name=name,
            size=len(content),
            text=text,
            picture=await self._blobs.put(session.id, picture) if picture else None,
            path=f"{FOLDER}/{upload.digest[:8]}/{name}" if has_sandbox else None,
        )

    async def _read(self, session_id: str, digest: str) -> bytes:
        content = await self._blobs.get(session_id, digest)
        if content is None:
            raise NotFound(_("This session has no such attachment."), _("Attach the file again."))
        return content


def _as_text(content: bytes, longest: int) -> str | None:
    if len(content) <= longest and b"\0" not in content:
        with suppress(UnicodeDecodeError):
            return content.decode("utf-8-sig").replace("\r\n", "\n")
    return None


def _file_name(typed: str) -> str:
    """Its last step, which keeps its end when it has to be shortened."""
    name = "".join(letter for letter in re.split(r"[/\\]", typed)[-1] if letter.isprintable()).strip()
    return name.encode()[-LONGEST_NAME_BYTES:].decode(errors="ignore") if name.strip(".") else "file"
