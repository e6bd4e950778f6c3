"""After each round, put what the session has concluded in the memory. No model is needed, and no turn waits."""

import time
from collections.abc import Callable, Collection
from dataclasses import replace

import sqlalchemy as sa
from pydantic import BaseModel

from forgeworks.core.database import Row, Transaction
from forgeworks.core.events.digests import Stretch, legible
from forgeworks.core.events.event import Entry, Event
from forgeworks.core.translations import _, translate
from forgeworks.guards.egress.permissions import has_network
from forgeworks.knowledge.memory.entries import CONCLUSION, Draft, Origin
from forgeworks.knowledge.memory.store import MemoryStore, is_a_persons
from forgeworks.knowledge.search.entries import Audience
from forgeworks.sessions import events, rounds, work_events
from forgeworks.sessions.directory import title_of
from forgeworks.sessions.outputs import shorten
from forgeworks.sessions.rounds import Round, Rounds
from forgeworks.sessions.tables import sessions, summaries_due

STANDS_ALONE = 60  # a shorter reply, such as "Agreed.", means nothing without its request
WORTH_SHORTENING = 2_000
LONGEST_SEQUEL = 2_000
# Any other tool that is not confined to the sandbox may be how outside text comes in.
READS_NOTHING_OUTSIDE = ("recall", "remember", "skill")

_SESSION = sa.select(*sessions.c["id", "project_id", "author_id", "standing"]).where(
    sessions.c.id == sa.bindparam("session")
)
_ITS_SUMMARY = summaries_due.c.session_id == sa.bindparam("session")
_DUE = sa.select(summaries_due).where(_ITS_SUMMARY)
_UNSCHEDULE = summaries_due.delete().where(_ITS_SUMMARY)
_HASTEN = summaries_due.update().where(_ITS_SUMMARY, summaries_due.c.due_at.is_not(None))


class Course(BaseModel):
    rounds: Rounds = Rounds()
    read_outside: bool = False  # for good: it stays in the agent's context, and in every summary of that

    @property
    def origin(self) -> Origin:
        return "outside" if self.read_outside else "agent"


class Conclusions:
    name = "conclusions"
    pause = 0.1
    woken_by: Collection[type[Event]] = (events.TurnFinished, events.SessionFinished, events.SessionRenamed)
    kinds: Collection[type[Event]] = (
        *rounds.KINDS,
        events.SessionFinished,
        events.SessionRenamed,
        events.MemoryRecalled,
        work_events.TopicAttached,
        work_events.CiObserved,
    )

    def __init__(self, store: MemoryStore, quiet_seconds: float, wake_summaries: Callable[[], None]) -> None:
        self._store = store
        self._quiet_seconds = quiet_seconds
        self._wake_summaries = wake_summaries

    def digest(self, transaction: Transaction, stretch: Stretch) -> str:
        session = transaction.execute(_SESSION, {"session": stretch.stream_id}).first()
        if session is None:
            return stretch.state
        course = Course.model_validate_json(stretch.state)
        for entry, event in legible(stretch.entries):
            course.read_outside = course.read_outside or _brings_outside_text(transaction, session, event)
            if (ended := course.rounds.take(entry, event)) and ended.concludes:
                self._conclude(transaction, session, entry, ended, course.origin)
            elif isinstance(event, events.SessionRenamed):
                self._store.retitle(
                    transaction, _audience(session), CONCLUSION + session.id, title_of(session.standing)
                )
            elif isinstance(event, events.SessionFinished):
                transaction.execute(_HASTEN, {"session": session.id, "due_at": time.time()})
                transaction.after_commit.append(self._wake_summaries)
        return course.model_dump_json(exclude_defaults=True)

    def drop_in(self, transaction: Transaction, session_id: str) -> None:
        """A conclusion quotes its session, and goes with it, unless a person has made it their own."""
        session = transaction.execute(_SESSION, {"session": session_id}).first()
        stored = session and self._store.find(transaction, _audience(session), CONCLUSION + session_id)
        if stored and not is_a_persons(stored):
            self._store.erase(transaction, stored.id)

    def _conclude(
        self, transaction: Transaction, session: Row, entry: Entry, ended: Round, origin: Origin
    ) -> None:
        audience, key = _audience(session), CONCLUSION + session.id
        earlier = self._store.find(transaction, audience, key)
        draft = _following(
            earlier, Draft(_result(ended), ended.agent, origin, "reply", session.id, entry.seq), ended
        )
        written = self._store.write(transaction, audience, key, title_of(session.standing), draft)
        if not is_a_persons(written) and (earlier is None or written.latest > earlier.latest):
            self._schedule(transaction, session, written, ended)

    def _schedule(self, transaction: Transaction, session: Row, written: Row, ended: Round) -> None:
        """One short round is its own conclusion, so it costs no model."""
        waiting = transaction.execute(_DUE, {"session": session.id}).first()
        is_worth_it = written.latest > 1 or len(ended.reply) > WORTH_SHORTENING
        due = {
            "session_id": session.id,
            "memory_id": written.id,
            "first_turn": waiting.first_turn if waiting else ended.turn,
            "due_at": time.time() + self._quiet_seconds if is_worth_it else None,
            "attempts": 0,
        }
        transaction.execute(_UNSCHEDULE, {"session": session.id})
        transaction.execute(summaries_due.insert(), due)
        transaction.after_commit.append(self._wake_summaries)


def _audience(session: Row) -> Audience:
    return Audience(session.project_id) if session.project_id else Audience(owner_id=session.author_id)


def _result(ended: Round) -> str:
    if len(ended.reply) >= STANDS_ALONE:
        return ended.reply
    return "\n".join([*(f"> {line}" for line in ended.request.text.splitlines()), "", ended.reply])


def _following(earlier: Row | None, new: Draft, ended: Round) -> Draft:
    """The latest result replaces the one before. But a summary stays, as does a result that dwarfs its sequel."""
    if earlier is None or earlier.origin == "person":
        return new
    is_minor = ended.leans_on_the_last or len(ended.reply) * 3 < len(earlier.body)
    if earlier.method != "summary" and not is_minor:
        return new
    later = translate(_("Later:"), ended.request.language)
    sequel = f"{later}\n{shorten(new.body, LONGEST_SEQUEL)}"
    return replace(new, body=earlier.body, method=earlier.method, sequel=sequel)


def _brings_outside_text(transaction: Transaction, session: Row, event: Event) -> bool:
    match event:
        case work_events.TopicAttached() | work_events.CiObserved():
            return True
        case events.UserMessage():
            return bool(event.attachments)
        case events.MemoryRecalled():
            return "outside" in event.origins
        case events.ToolStarted(activity="other"):
            # Gemini gives no name, and starts the title with it.
            name = event.title.partition("(")[0] if event.name == "other" else event.name
            return name.removeprefix("mcp__forgeworks__") not in READS_NOTHING_OUTSIDE
        case events.ToolStarted():  # the files may hold what any earlier command fetched
            return has_network(transaction, session.id, session.project_id)
    return False
