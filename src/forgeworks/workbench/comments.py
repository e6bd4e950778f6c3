"""Comments on lines of a session's diff, which go to the agent together as one message."""

import asyncio
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from forgeworks.core.errors import Conflict, Invalid, TooMany
from forgeworks.core.events.log import EventLog
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, Role
from forgeworks.sessions.conversation import Conversations
from forgeworks.sessions.directory import Directory, Session, require_unfinished
from forgeworks.sessions.work_events import CommentsSent, ReviewCommented
from forgeworks.workbench.review import Review
from forgeworks.workspaces.changes import MOST_FILES, line_in

MOST_UNSENT = 200
LONGEST_QUOTE = 500


class Comment(BaseModel):
    seq: int
    author: str
    path: str
    line: int
    side: Literal["new", "old"]
    code: str
    text: str
    at: datetime
    sent: bool

    def as_text(self) -> str:
        place = f"{self.path}:{self.line}{' (a removed line)' if self.side == 'old' else ''}"
        return f"{place}\n> {self.code}\n{self.author}: {self.text}"


class Comments:
    def __init__(
        self, directory: Directory, log: EventLog, review: Review, conversations: Conversations
    ) -> None:
        self._directory = directory
        self._log = log
        self._review = review
        self._conversations = conversations
        self._sending = asyncio.Lock()

    async def all(self, person: Person, session_id: str) -> list[Comment]:
        return await self._of(await self._directory.get(person, session_id))

    async def add(
        self,
        person: Person,
        session_id: str,
        path: str,
        line: int,
        side: Literal["new", "old"],
        text: str,
        decision: str | None,
        code: str | None,
    ) -> Comment:
        session = require_unfinished(await self._directory.get(person, session_id, Role.REVIEWER))
        if sum(not comment.sent for comment in await self._of(session)) >= MOST_UNSENT:
            raise TooMany(_("{count} comments are already waiting to be sent.", count=MOST_UNSENT))
        if code is None:
            code = await self._line_now(person, session, path, line, side, decision)
        commented = ReviewCommented(
            author=person.username, path=path, line=line, side=side, code=code, text=text
        )
        [entry] = await self._log.append(session.stream, commented)
        return next(comment for comment in await self._of(session) if comment.seq == entry.seq)

    async def send(self, person: Person, session_id: str, note: str) -> int:
        """It starts a turn, so it takes the role that executes. Gives the turn's number."""
        async with self._sending:
            session = await self._directory.to_execute_in(person, session_id)
            unsent = [comment for comment in await self._of(session) if not comment.sent]
            if not unsent:
                raise Conflict(_("No comments are waiting to be sent."))
            text = "\n\n".join(
                [note.strip() or "Address these review comments.", *map(Comment.as_text, unsent)]
            )
            return await self._conversations.send(
                person, session.id, text, CommentsSent(through=unsent[-1].seq)
            )

    async def _line_now(
        self,
        person: Person,
        session: Session,
        path: str,
        line: int,
        side: Literal["new", "old"],
        decision: str | None,
    ) -> str:
        changes = await self._review.changes(person, session.id, MOST_FILES, decision=decision)
        old_path = next((change.old_path for change in changes.items if change.path == path), None)
        diff = await self._review.diff(person, session.id, path, old_path, decision=decision, whole=True)
        code = line_in(diff.patch, line, side)
        if code is None:
            raise Invalid(_("Line {line} of {path} is not in the diff.", line=line, path=path))
        return code[:LONGEST_QUOTE]

    async def _of(self, session: Session) -> list[Comment]:
        return [
            Comment.model_validate(
                {
                    **entry.event().model_dump(),
                    "seq": entry.seq,
                    "at": entry.at,
                    "sent": entry.seq <= session.standing.comments_sent,
                }
            )
            async for entry in self._log.replay(session.id, kinds=[ReviewCommented])
        ]
