"""The commands that people have run in a session, each with its output so far."""

from dataclasses import dataclass
from functools import partial

from forgeworks.doors.gate import SignedIn
from forgeworks.sessions.directory import Session
from forgeworks.sessions.events import CommandFinished, CommandOutput, CommandStarted

EVENTS_AT_ONCE = 200
LONGEST_LIVE_OUTPUT = 30_000


@dataclass
class Run:
    started: CommandStarted
    at: float
    output: str = ""
    finished: CommandFinished | None = None
    seconds: float = 0


async def recent_runs(visit: SignedIn, session: Session) -> list[Run]:
    """Oldest first."""
    history = partial(
        visit.services.conversations.history, visit.person, session.id, before=session.last_seq + 1
    )
    entries = await history(kinds=(CommandStarted, CommandFinished), limit=EVENTS_AT_ONCE)
    if session.standing.open_commands:
        entries = sorted(entries + await history(kinds=[CommandOutput], limit=EVENTS_AT_ONCE))
    runs: dict[str, Run] = {}
    for entry in entries:
        match event := entry.event():
            case CommandStarted():
                runs[event.call] = Run(event, entry.at)
            case CommandOutput() if run := runs.get(event.call):
                run.output = (run.output + event.text)[-LONGEST_LIVE_OUTPUT:]
            case CommandFinished() if run := runs.get(event.call):
                run.finished, run.output, run.seconds = event, event.output, entry.at - run.at
    return list(runs.values())
