"""Where a session stands, as a pure function of its events."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from forgeworks.core.events.event import Event
from forgeworks.guards.decisions import DecisionAnswered, DecisionRequested, DecisionVoided
from forgeworks.sessions import events, work_events
from forgeworks.sessions.phases import phase_after
from forgeworks.sessions.recipes.events import RecipeFinished, RecipeStarted

State = Literal["new", "running", "waiting", "idle", "failed", "paused", "finished"]
Checkout = Literal["none", "preparing", "ready", "unavailable"]
Changes = dict[str, Any]
LONGEST_TITLE = 120


@dataclass(frozen=True, slots=True)
class Standing:
    title: str = ""
    branch: str | None = None
    checkout: Checkout = "none"
    base: str | None = None
    baseline: str | None = None  # the base with later updates merged in
    conflicted: str | None = None  # the latest update's commit, if its merge may have been abandoned
    baseline_before: str | None = None
    edited_by_hand: bool = False  # since an agent last acted
    has_had_editor: bool = False
    checkpoint: int = 0
    checkpoint_commit: str | None = None

    issue: int | None = None
    pull_request: int | None = None
    started_from_pull: bool = False
    base_branch: str | None = None
    published_branch: str | None = None
    remote_tip: str | None = None  # of its own branch, as last seen
    comments_sent: int = 0

    pinned: str | None = None  # None lets the platform choose
    acting: str | None = None  # the agent that took the latest turn
    conversation: str | None = None  # that agent's own
    hands: tuple[str, ...] = ()  # who has executed here; two are enough to know that it is shared
    shared: bool = False
    reserved_for: str | None = None

    queued: int = 0
    open_decisions: int = 0
    turn: int = 0  # the latest to have started
    turn_open: bool = False
    waiting_for: str | None = None
    cancelling: bool = False
    outcome: events.TurnOutcome | None = None

    open_commands: tuple[str, ...] = ()
    in_recipe: bool = False

    unanswered_failure: str | None = None
    paused: bool = False
    finished: bool = False
    inferred_phase: events.Phase = "plan"
    chosen_phase: events.Phase | None = None

    @property
    def state(self) -> State:
        if self.finished or self.paused:
            return "finished" if self.finished else "paused"
        if self.turn_open or self.queued:
            return "running"
        if self.open_decisions:
            return "waiting"
        if self.outcome == "failed" or self.checkout == "unavailable":
            return "failed"
        return "idle" if self.outcome else "new"

    @property
    def agent(self) -> str:
        return self.pinned or self.acting or events.AUTO

    @property
    def phase(self) -> events.Phase:
        return self.chosen_phase or self.inferred_phase

    @property
    def has_loose_ends(self) -> bool:
        """Whether a crash now would leave something, besides a turn, for the next start to tidy."""
        return self.checkout == "preparing" or bool(self.open_commands) or self.in_recipe

    def is_private_to(self, username: str) -> bool:
        """Whether nobody else can have left anything in the sandbox."""
        return not self.shared and set(self.hands) <= {username}

    def after(self, event: Event) -> "Standing":
        changes = self._setting(event) | self._agents(event) | self._queue(event) | self._course(event)
        changes |= self._work(event) | self._hand_edits(event) | self._attention(event)
        changes |= self._recipe(event)
        return replace(self, inferred_phase=phase_after(self.inferred_phase, event), **changes)

    def _setting(self, event: Event) -> Changes:
        match event:
            case events.SessionStarted():
                checkout = "preparing" if event.branch else "none"
                return {"title": _headline(event.objective), "branch": event.branch, "checkout": checkout}
            case events.SessionRenamed():
                return {"title": _headline(event.title)}
            case events.UserMessage():
                return {"title": self.title or _headline(event.text)}
            case events.WorkspaceReady():
                remote_tip = event.base if self.started_from_pull else None
                return {"checkout": "ready", "base": event.base, "remote_tip": remote_tip}
            case events.WorkspaceUnavailable():
                return {"checkout": "unavailable"}
        return {}

    def _work(self, event: Event) -> Changes:
        match event:
            case work_events.TopicAttached(topic="issue"):
                return {"issue": event.number, "title": self.title or _headline(event.title)}
            case work_events.TopicAttached():
                pull = {
                    "pull_request": event.number,
                    "started_from_pull": True,
                    "base_branch": event.base_branch,
                }
                return {**pull, "title": self.title or _headline(event.title)}
            case work_events.CheckpointTaken():
                return {"checkpoint": event.number, "checkpoint_commit": event.commit}
            case work_events.BaseMerged():
                return {
                    "baseline": event.baseline,
                    "baseline_before": event.baseline_before,
                    "conflicted": event.commit if event.conflicts else None,
                    "remote_tip": event.commit if event.own_branch else self.remote_tip,
                }
            case work_events.CommentsSent():
                return {"comments_sent": event.through}
            case work_events.Published():
                return {
                    "pull_request": event.pull_request,
                    "published_branch": event.branch,
                    "remote_tip": event.commit,
                }
        return {}

    def _hand_edits(self, event: Event) -> Changes:
        match event:
            case events.CommandFinished() | events.ToolStarted():
                return {"edited_by_hand": isinstance(event, events.CommandFinished)}
            case events.SandboxEntered(through="editor"):
                return {"has_had_editor": True}
        return {}

    def _recipe(self, event: Event) -> Changes:
        if isinstance(event, RecipeStarted | RecipeFinished | events.SessionFinished):
            return {"in_recipe": isinstance(event, RecipeStarted)}
        return {}

    def _attention(self, event: Event) -> Changes:
        """Only a person's answer clears a failure. A later turn that goes well does not."""
        match event:
            case events.ExecutionFailed() | events.WorkspaceUnavailable() | work_events.PublishFailed():
                return {"unanswered_failure": event.cause}
            case RecipeFinished(outcome="failed"):
                return {"unanswered_failure": event.cause}
            case (
                events.UserMessage()
                | events.FailureDismissed()
                | events.SessionFinished()
                | work_events.Published()
            ):
                return {"unanswered_failure": None}
        return {}

    def _agents(self, event: Event) -> Changes:
        match event:
            case events.SessionStarted():
                pinned = None if event.agent == events.AUTO else event.agent
                return {"pinned": pinned, "shared": event.shared, "hands": (event.author,)}
            case events.AgentSwitched() if event.author:
                return {"pinned": None if event.to_agent == events.AUTO else event.to_agent}
            case events.TurnStarted() | events.TurnResumed() if event.agent != self.acting:
                return {"acting": event.agent, "conversation": None}
            case events.AgentAttached():
                return {"conversation": event.conversation}
            case (
                events.UserMessage()
                | events.CommandStarted()
                | events.SandboxEntered()
                | DecisionAnswered(heard=True)
            ) if event.author not in self.hands:
                return {"hands": (*self.hands, event.author)[:2]}
            case events.SubscriptionUsed() if self.is_private_to(event.author):
                return {"reserved_for": event.author}
        return {}

    def _queue(self, event: Event) -> Changes:
        match event:
            case events.UserMessage():
                return {"queued": self.queued + 1}
            case DecisionRequested():
                return {"open_decisions": self.open_decisions + 1}
            case DecisionAnswered():
                return {"open_decisions": self.open_decisions - 1, "queued": self.queued + event.continues}
            case DecisionVoided():
                return {"open_decisions": self.open_decisions - 1}
            case events.TurnStarted():
                return {"queued": self.queued - 1, "turn": event.turn, "turn_open": True}
            case events.TurnWaiting():
                return {"waiting_for": event.reason}
            case events.TurnProceeding() | events.TurnResumed():
                return {"waiting_for": None}
            case events.CancelRequested():
                return {"cancelling": self.turn_open or self.queued > 0}
            case events.TurnFinished():
                return {
                    "turn_open": False,
                    "cancelling": False,
                    "waiting_for": None,
                    "outcome": event.outcome,
                }
        return {}

    def _course(self, event: Event) -> Changes:
        match event:
            case events.SessionPaused() | events.SessionResumed():
                return {"paused": isinstance(event, events.SessionPaused), "waiting_for": None}
            case events.SessionFinished():
                return {"finished": True, "chosen_phase": None, "cancelling": self.turn_open, "queued": 0}
            case events.CommandStarted():
                return {"open_commands": (*self.open_commands, event.call)}
            case events.CommandFinished():
                return {"open_commands": tuple(call for call in self.open_commands if call != event.call)}
            case events.PhaseSet():
                return {"chosen_phase": event.phase}
        return {}


def _headline(text: str) -> str:
    line = " ".join(text.strip().partition("\n")[0].split())
    return line if len(line) <= LONGEST_TITLE else line[: LONGEST_TITLE - 1] + "…"
