"""A session's events as HTML, alike on the first load, further back and live."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from forgeworks.core.events.event import Entry
from forgeworks.core.paging import MAX_LIMIT
from forgeworks.doors.gate import SignedIn
from forgeworks.doors.web.rendering import templates
from forgeworks.doors.web.typesetting import Typesetter
from forgeworks.guards.access.roles import Person
from forgeworks.guards.decisions import DecisionAnswered, DecisionRequested, DecisionVoided
from forgeworks.sessions import events, work_events
from forgeworks.sessions.directory import Session
from forgeworks.sessions.recipes.events import RecipeFinished, RecipeStepStarted
from forgeworks.sessions.skills.events import SkillUsed

EVENTS_AT_ONCE = 120
TYPESETTING_SECONDS = 0.5

# No reply is half streamed just after one of these.
FROM_THE_AGENT = (
    events.TurnStarted,
    events.TurnResumed,
    events.TurnWaiting,
    events.AgentMessage,
    events.ToolStarted,
    events.ToolFinished,
    events.ContextSummarised,
    events.ExecutionFailed,
)
OF_DECISIONS = (DecisionRequested, DecisionAnswered, DecisionVoided)
# Each has a macro of the same name in events.html.
SHOWN = {
    event.kind: event
    for event in (
        *FROM_THE_AGENT,
        events.SessionStarted,
        events.WorkspaceUnavailable,
        events.UserMessage,
        events.TurnFinished,
        events.CancelRequested,
        events.PhaseSet,
        events.SubscriptionUsed,
        events.AgentSwitched,
        events.SessionPaused,
        events.SessionResumed,
        events.SessionFinished,
        events.CommandStarted,
        events.CommandFinished,
        *OF_DECISIONS,
        SkillUsed,
        RecipeStepStarted,
        RecipeFinished,
        work_events.SetupFinished,
        work_events.CheckoutIncomplete,
        work_events.CheckpointTaken,
        work_events.CheckpointFailed,
        work_events.CheckpointRestored,
        work_events.BaseMerged,
        work_events.CiObserved,
        work_events.ReviewCommented,
        work_events.Published,
        work_events.PublishFailed,
    )
}


@dataclass(frozen=True)
class Stretch:
    session: Session
    entries: list[Entry]
    earlier: int | None  # what to ask for as `before`, if the session goes further back

    @property
    def live_after(self) -> int:
        """Early enough to replay a reply in progress from its first word. The page drops what it has."""
        kinds = {event.kind for event in FROM_THE_AGENT}
        return max((entry.seq for entry in self.entries if entry.kind in kinds), default=self.earlier or 0)

    def html(self, reader: Person) -> str:
        return html_of(self.session, self.entries, reader)


async def stretch_before(visit: SignedIn, session: Session, before: int) -> Stretch:
    entries = await visit.services.conversations.history(
        visit.person, session.id, kinds=SHOWN.values(), before=before, limit=EVENTS_AT_ONCE + 1
    )
    shown = entries[-EVENTS_AT_ONCE:]
    return Stretch(session, shown, shown[0].seq if len(entries) > len(shown) else None)


async def latest_stretch(visit: SignedIn, session: Session) -> Stretch:
    """With every message and decision that still waits, however much has happened since."""
    end = session.last_seq + 1
    stretch = await stretch_before(visit, session, end)
    if not stretch.earlier:
        return stretch
    history = partial(visit.services.conversations.history, visit.person, session.id, before=end)
    waiting = await history(kinds=events.INPUTS, limit=session.standing.queued)
    if session.standing.open_decisions:
        waiting += _unanswered(await history(kinds=OF_DECISIONS, limit=MAX_LIMIT))
    return Stretch(session, sorted({*waiting, *stretch.entries}), stretch.earlier)


def _unanswered(entries: Sequence[Entry]) -> list[Entry]:
    latest = {json.loads(entry.data)["decision"]: entry for entry in entries}
    return [entry for entry in latest.values() if entry.kind == DecisionRequested.kind]


def html_of(session: Session, entries: Sequence[Entry], reader: Person) -> str:
    context = {"session": session, "person": reader, "typesetter": Typesetter(TYPESETTING_SECONDS)}
    macros = templates(reader.language).get_template("events.html").make_module(context)
    # Newest first: if the typesetter runs out of time, it is the oldest replies that stay plain.
    newest_first = [getattr(macros, entry.kind)(entry.event(), entry) for entry in reversed(entries)]
    return "".join(reversed(newest_first))
