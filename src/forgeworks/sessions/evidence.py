"""What in a session's log is evidence: its turns, commits, tests, decisions and publishing."""

import re
from collections.abc import Collection

import sqlalchemy as sa
from pydantic import BaseModel, Field, JsonValue

from forgeworks.core.events.event import Entry, Event
from forgeworks.core.redaction import mask_lookalikes
from forgeworks.guards.decisions import DecisionAnswered, DecisionRequested, DecisionVoided, Request
from forgeworks.knowledge.evidence.facts import LONGEST_SUBJECT, Chronicle, Fact, excerpt
from forgeworks.sessions import events, rounds, work_events
from forgeworks.sessions.phases import RUNS_TESTS
from forgeworks.sessions.rounds import Round, Rounds
from forgeworks.sessions.tables import sessions

OUTPUT_ENDING = 600
SEPARATOR = re.compile(r"(&&|\|\||[;|\n])")
ONLY_MENTIONS = re.compile(
    r"\s*(cat|cd|echo|find|git|grep|head|ls|rg|sed|tail|which)\b|.*\s(install|add|--version)\b"
)
NAMES_A_REQUEST = ("title", "host", "skill", "name")


class _Run(BaseModel):
    author: str
    agent: str | None
    command: str
    conclusive: bool


class SessionChronicle(Chronicle):
    rounds: Rounds = Rounds()
    runs: dict[str, _Run] = Field(default_factory=dict)
    asked: dict[str, str] = Field(default_factory=dict)  # what each open decision is about
    approver: str = ""  # of the latest publishing

    def fact_in(self, entry: Entry, event: Event) -> Fact | None:
        if ended := self.rounds.take(entry, event):
            return _turn(ended)
        return self._test(event) or self._decision(event) or self._publishing(event) or _milestone(event)

    def _test(self, event: Event) -> Fact | None:
        match event:
            case events.CommandStarted() if event.runs_tests or runs_tests(event.command):
                self._started(event.call, event.author, None, event.command)
            case events.ToolStarted(activity="execute") if runs_tests(event.title):
                self._started(event.call, self.rounds.author, self.rounds.agent, event.title)
            case events.CommandFinished() | events.ToolFinished() if event.call in self.runs:
                run = self.runs.pop(event.call)
                details: dict[str, JsonValue] = {"agent": run.agent, "exit_code": event.exit_code}
                ending = mask_lookalikes(event.output).strip()[-OUTPUT_ENDING:]
                return Fact("test", f"test.{_result(run, event)}", run.author, run.command, ending, details)
        return None

    def _started(self, call: str, author: str, agent: str | None, command: str) -> None:
        subject = excerpt(command, LONGEST_SUBJECT)
        self.runs[call] = _Run(
            author=author, agent=agent, command=subject, conclusive=ends_as_its_tests_do(command)
        )

    def _decision(self, event: Event) -> Fact | None:
        match event:
            case DecisionRequested():
                subject = self.asked[event.decision] = _about(event.request)
                return Fact("decision", "decision.requested", "", subject, details=_details(event))
            case DecisionAnswered():
                self.asked.pop(event.decision, None)
                if event.approved and event.request.action == "publish":
                    self.approver = event.author
                action = "decision.approved" if event.approved else "decision.refused"
                details = _details(event) | {
                    "for": event.on_behalf_of,
                    "whole_project": event.for_project or None,
                }
                return Fact("decision", action, event.author, _about(event.request), event.note, details)
            case DecisionVoided():
                subject = self.asked.pop(event.decision, "")
                return Fact(
                    "decision", "decision.withdrawn", "", subject, event.reason, {"decision": event.decision}
                )
        return None

    def _publishing(self, event: Event) -> Fact | None:
        match event:
            case work_events.Published():
                details = event.model_dump(exclude={"branch"})
                return Fact("publish", "publish.done", self.approver, event.branch, details=details)
            case work_events.PublishFailed():
                details = {"decision": event.decision}
                return Fact("publish", "publish.failed", self.approver, event.cause, event.next_step, details)
        return None


class SessionEvidence:
    chronicle: type[Chronicle] = SessionChronicle
    closing_kinds: Collection[type[Event]] = (
        events.SessionStarted,
        events.SessionFinished,
        events.TurnFinished,
        events.CommandFinished,
        DecisionRequested,
        DecisionAnswered,
        DecisionVoided,
        work_events.CommitSeen,
        work_events.CiObserved,
        work_events.Published,
        work_events.PublishFailed,
    )
    kinds: Collection[type[Event]] = (
        *closing_kinds,
        *rounds.KINDS,
        events.MemoryRecalled,
        events.CommandStarted,
        events.ToolFinished,
    )
    readers = sa.select(
        sessions.c.id,
        sessions.c.project_id,
        sa.case((sessions.c.project_id.is_(None), sessions.c.author_id)).label("owner_id"),
    ).subquery()


def runs_tests(command: str) -> bool:
    return any(map(_is_a_test_run, SEPARATOR.split(command)))


def ends_as_its_tests_do(command: str) -> bool:
    """Not so with `pytest | tail` or `pytest || true`, whose exit code says nothing of the tests."""
    parts = SEPARATOR.split(command.strip().rstrip(";"))
    first = next((place for place, part in enumerate(parts) if _is_a_test_run(part)), len(parts))
    return all(separator == "&&" for separator in parts[first + 1 :: 2])


def _is_a_test_run(part: str) -> bool:
    return bool(RUNS_TESTS.search(part)) and not ONLY_MENTIONS.match(part)


def _result(run: _Run, finished: events.CommandFinished | events.ToolFinished) -> str:
    if isinstance(finished, events.CommandFinished):
        stopped = finished.stopped_by is not None
    else:
        stopped = finished.status not in ("ok", "failed")
    failed = finished.exit_code or (isinstance(finished, events.ToolFinished) and finished.status == "failed")
    return "stopped" if stopped else "failed" if failed else "passed" if run.conclusive else "ran"


def _turn(ended: Round) -> Fact:
    details: dict[str, JsonValue] = {
        "agent": ended.agent,
        "turn": ended.turn,
        "cost_usd": ended.ending.cost_usd or None,
    }
    request, action = ended.request, f"turn.{ended.ending.outcome}"
    return Fact("turn", action, request.author, request.text, ended.failure or ended.reply, details)


def _milestone(event: Event) -> Fact | None:
    match event:
        case events.SessionStarted():
            details: dict[str, JsonValue] = {"agent": event.agent, "branch": event.branch}
            return Fact("session", "session.start", event.author, event.objective, details=details)
        case events.SessionFinished():
            return Fact("session", "session.finish", event.author, "")
        case events.MemoryRecalled():
            return Fact("memory", "memory.recall", "", " ".join(event.revisions), details=event.model_dump())
        case work_events.CommitSeen():
            details = {"commit": event.commit, "agent": event.agent, "git_author": event.git_author}
            return Fact("commit", "commit.made", event.author, event.subject, details=details)
        case work_events.CiObserved():
            checks = "\n".join(f"{check.name}: {check.state}" for check in event.checks)
            return Fact(
                "test", f"ci.{event.verdict}", "", event.commit[:12], checks, {"commit": event.commit}
            )
    return None


def _about(request: Request) -> str:
    name = next((request.details[field] for field in NAMES_A_REQUEST if field in request.details), None)
    return excerpt(f"{request.action}: {name}" if name else request.action, LONGEST_SUBJECT)


def _details(event: DecisionRequested | DecisionAnswered) -> dict[str, JsonValue]:
    request = event.request
    return {"decision": event.decision, "digest": request.digest, "commit": request.details.get("commit")}
