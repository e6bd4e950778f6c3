"""A session's events on their way to an open page: `{kind, html}`, or `{draft}` for a reply being written."""

import asyncio
import json
import time

from forgeworks.core.events.event import Entry, TextDelta
from forgeworks.doors.streams import frame
from forgeworks.doors.web.timeline import SHOWN, TYPESETTING_SECONDS, html_of
from forgeworks.doors.web.typesetting import Typesetter
from forgeworks.guards.access.roles import Person
from forgeworks.sessions.directory import Session
from forgeworks.sessions.events import AgentMessage

SHORTEST_PAUSE_SECONDS = 0.05
PAUSE_FOR_EACH_SECOND_OF_WORK = 5


class LiveView:
    def __init__(self, session: Session, reader: Person) -> None:
        self._session = session
        self._reader = reader
        self._unsettled: str | None = None  # of the reply being written; None between replies
        self._begins = True
        self._next_draft_at = 0.0

    async def frames(self, entries: list[Entry]) -> str:
        """While it pauses between drafts, the text that arrives gathers into the next batch."""
        await asyncio.sleep(self._next_draft_at - time.monotonic())
        return await asyncio.to_thread(self._frames, entries)

    def _frames(self, entries: list[Entry]) -> str:
        frames, has_new_text = [], False
        for entry in entries:
            if entry.kind == TextDelta.kind:
                self._unsettled = (self._unsettled or "") + json.loads(entry.data)["text"]
                has_new_text = True
                continue
            if entry.kind == AgentMessage.kind:
                self._unsettled, self._begins, has_new_text = None, True, False
            html = html_of(self._session, [entry], self._reader) if entry.kind in SHOWN else ""
            # With no id in mid-reply, a page that reconnects gets the reply again from its first word.
            seq = entry.seq if self._unsettled is None else None
            frames.append(frame(json.dumps({"kind": entry.kind, "html": html}), seq))
        return "".join([*frames, self._draft()] if has_new_text else frames)

    def _draft(self) -> str:
        started, typesetter = time.thread_time(), Typesetter(TYPESETTING_SECONDS)
        settled, self._unsettled = typesetter.split_settled(self._unsettled or "")
        draft = {
            "begins": self._begins,
            "settled": settled and typesetter.html(settled),
            "unsettled": typesetter.html(self._unsettled),
        }
        self._begins = False
        pause = SHORTEST_PAUSE_SECONDS + PAUSE_FOR_EACH_SECOND_OF_WORK * (time.thread_time() - started)
        self._next_draft_at = time.monotonic() + pause
        return frame(json.dumps({"draft": draft}))
