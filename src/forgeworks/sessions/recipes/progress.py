"""How far a session's latest recipe has come."""

from dataclasses import dataclass, field
from typing import cast

from forgeworks.core.events.event import Event
from forgeworks.core.events.log import EventLog
from forgeworks.guards.decisions import DecisionAnswered
from forgeworks.sessions.events import (
    AgentMessage,
    ExecutionFailed,
    SessionFinished,
    TurnFinished,
    TurnStarted,
    UserMessage,
)
from forgeworks.sessions.recipes.events import (
    Ending,
    RecipeFinished,
    RecipeStarted,
    RecipeStepFinished,
    RecipeStepStarted,
    RecipeWaiting,
    Step,
)

KINDS = (
    *(RecipeWaiting, RecipeStepStarted, RecipeStepFinished, RecipeFinished),
    *(
        UserMessage,
        DecisionAnswered,
        TurnStarted,
        AgentMessage,
        ExecutionFailed,
        TurnFinished,
        SessionFinished,
    ),
)


@dataclass
class Progress:
    seq: int
    started: RecipeStarted
    number: int  # of the step that is under way, or next
    under_way: bool = False
    waiting_for: str | None = None  # a decision
    own_turns: set[int] = field(default_factory=set)
    in_own_turn: bool = False
    reply: str = ""
    mishap: Ending | None = None  # of a turn, during the step
    outcome: Ending | None = None
    cause: str = ""

    @property
    def step(self) -> Step:
        return self.started.steps[self.number - 1]

    @property
    def is_at_last_step(self) -> bool:
        return self.number == len(self.started.steps)

    def ending(self, outcome: Ending, cause: str = "") -> RecipeFinished:
        return RecipeFinished(recipe=self.started.recipe, step=self.number, outcome=outcome, cause=cause)

    def wait_for(self, decision: str) -> list[Event]:
        return [] if decision == self.waiting_for else [RecipeWaiting(decision=decision)]

    def see(self, seq: int, event: Event) -> None:
        self._see_course(event)
        if self.under_way:
            self._see_turns(seq, event)

    def _see_course(self, event: Event) -> None:
        match event:
            case RecipeWaiting():
                self.waiting_for = event.decision
            case DecisionAnswered() if event.decision == self.waiting_for:
                self.waiting_for = None
            case RecipeStepStarted():
                self.under_way, self.in_own_turn, self.waiting_for, self.reply = True, False, None, ""
            case RecipeStepFinished():
                self.under_way, self.number = False, self.number + (not self.is_at_last_step)
            case RecipeFinished():
                self.outcome, self.cause = event.outcome, event.cause
            case SessionFinished():
                self.outcome = "stopped"

    def _see_turns(self, seq: int, event: Event) -> None:
        """A message that someone sends meanwhile has a turn too, which neither passes the step nor fails it."""
        match event:
            case UserMessage(skill=str()) | DecisionAnswered():
                self.own_turns.add(seq)
            case TurnStarted():
                self.in_own_turn = event.turn in self.own_turns
            case AgentMessage() if self.in_own_turn:
                self.reply = event.text
            case ExecutionFailed() if self.in_own_turn:
                self.cause = event.cause
            case TurnFinished() if self.in_own_turn and event.outcome != "done":
                self.mishap = "failed" if event.outcome == "failed" else "stopped"


async def progress_in(log: EventLog, session_id: str) -> Progress | None:
    for start in await log.read(session_id, kinds=[RecipeStarted], newest_first=True, limit=1):
        started = cast(RecipeStarted, start.event())
        progress = Progress(start.seq, started, started.first_step)
        async for entry in log.replay(session_id, after=start.seq, kinds=KINDS):
            progress.see(entry.seq, entry.event())
            if progress.outcome:
                break
        return progress
    return None
