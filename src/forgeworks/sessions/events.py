"""What can happen in a session. Stored logs outlive the code: add fields only with defaults."""

import secrets
from typing import Literal, Self

from pydantic import BaseModel, JsonValue

from forgeworks.core.errors import Problem
from forgeworks.core.events.event import Event
from forgeworks.core.processes import Limit
from forgeworks.core.translations import Language, translate
from forgeworks.guards.capabilities import Status
from forgeworks.guards.decisions import DecisionAnswered

AUTO = "auto"

Activity = Literal["read", "edit", "execute", "other"]
Phase = Literal["plan", "build", "test", "review", "publish", "done"]
Resumption = Literal["restart", "pause", "handoff", "limit"]
TurnOutcome = Literal["done", "cancelled", "failed"]


class SessionStarted(Event):
    kind = "session_started"
    author: str
    project: str
    objective: str
    agent: str
    branch: str | None
    shared: bool = False  # meant for several people, so nobody's subscription is used in it


class SessionRenamed(Event):
    kind = "session_renamed"
    author: str
    title: str


class WorkspaceReady(Event):
    kind = "workspace_ready"
    base: str


class WorkspaceUnavailable(Event):
    kind = "workspace_unavailable"
    code: str
    cause: str
    next_step: str

    @classmethod
    def of(cls, problem: Problem, language: Language) -> Self:
        return cls(**_explained(problem, language))


class Attachment(BaseModel, frozen=True):
    digest: str  # the blob that holds it as it was uploaded
    name: str
    size: int
    text: str | None = None  # if it is short enough to quote
    picture: str | None = None  # the blob of its redrawn copy, if it is an image
    path: str | None = None  # in the sandbox


class UserMessage(Event):
    kind = "user_message"
    author: str
    text: str
    language: Language
    key: str | None = None  # the API key that sent it, which pays for its turn
    attachments: tuple[Attachment, ...] = ()
    skill: str | None = None  # the one that its turn must follow
    on_trial: bool = False  # that skill is being tested, so it needs no compatibility on record


class TurnStarted(Event):
    """A turn is named by the `seq` of the message or decision that it answers."""

    kind = "turn_started"
    turn: int
    agent: str


class TurnResumed(Event):
    kind = "turn_resumed"
    turn: int
    agent: str
    after: Resumption


class TurnWaiting(Event):
    kind = "turn_waiting"
    reason: str
    until: str | None = None


class TurnProceeding(Event):
    """The wait is over."""

    kind = "turn_proceeding"


class AgentSwitched(Event):
    kind = "agent_switched"
    from_agent: str
    to_agent: str
    reason: str
    author: str | None  # None when the platform did it
    on_subscription: bool = False


class SubscriptionUsed(Event):
    """A person's own login has been in this sandbox, so from here on nobody else executes in it."""

    kind = "subscription_used"
    author: str
    agent: str


class SessionPaused(Event):
    kind = "session_paused"
    author: str


class SessionResumed(Event):
    kind = "session_resumed"
    author: str


class SessionFinished(Event):
    kind = "session_finished"
    author: str


class PhaseSet(Event):
    kind = "phase_set"
    author: str
    phase: Phase | None


class AgentMessage(Event):
    """The whole of the text that the deltas before it streamed."""

    kind = "agent_message"
    agent: str
    text: str


class AgentAttached(Event):
    """An outside agent opened a conversation of its own, which it can reload after a stop."""

    kind = "agent_attached"
    conversation: str


class ToolStarted(Event):
    kind = "tool_started"
    call: str
    name: str
    arguments: JsonValue
    title: str
    activity: Activity = "other"
    with_previous: bool = False  # asked for in the same model reply as the call before it


class ToolFinished(Event):
    kind = "tool_finished"
    call: str
    status: Status
    output: str
    exit_code: int | None = None
    blob: str | None = None  # the whole output, where `output` had to be shortened


class ContextSummarised(Event):
    """From here on, a model gets `summary` in place of the conversation up to `through`."""

    kind = "context_summarised"
    through: int
    summarised_through: int
    left_out: int
    summary: str


class MemoryRecalled(Event):
    """The agent was given these entries. Their text stays out of the log, so that it can be forgotten."""

    kind = "memory_recalled"
    revisions: dict[str, int]
    origins: list[str]


class CancelRequested(Event):
    kind = "cancel_requested"
    author: str


class ExecutionFailed(Event):
    kind = "execution_failed"
    code: str
    cause: str
    next_step: str

    @classmethod
    def of(cls, problem: Problem, language: Language) -> Self:
        return cls(**_explained(problem, language))


class FailureDismissed(Event):
    kind = "failure_dismissed"
    author: str


class TurnFinished(Event):
    """The last event of every turn, however it ended."""

    kind = "turn_finished"
    turn: int
    outcome: TurnOutcome
    cost_usd: float = 0


class SandboxEntered(Event):
    """A person has put something of theirs to work in the sandbox, other than by a message or a command."""

    kind = "sandbox_entered"
    author: str
    through: str


class CommandStarted(Event):
    kind = "command_started"
    call: str
    author: str
    command: str
    runs_tests: bool = False  # it is the project's test command


class CommandOutput(Event):
    kind = "command_output"
    call: str
    channel: str
    text: str


class CommandFinished(Event):
    kind = "command_finished"
    call: str
    exit_code: int
    output: str
    stopped_by: Limit | None
    streamed: bool = False  # whether the output events before it held everything
    stderr_at: int = 0  # how many characters into the whole output standard error begins
    blob: str | None


def new_call_id() -> str:
    """Nine letters and digits, the one shape that every provider accepts."""
    return secrets.token_hex(5)[:9]


Input = UserMessage | DecisionAnswered
INPUTS = (UserMessage, DecisionAnswered)


def _explained(problem: Problem, language: Language) -> dict[str, str]:
    return {
        "code": problem.code,
        "cause": translate(problem.cause, language),
        "next_step": translate(problem.next_step, language),
    }
