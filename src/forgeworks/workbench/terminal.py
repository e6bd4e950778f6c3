"""Run one command in a session's sandbox, with its output streaming into the log."""

import asyncio
import codecs
import re
import secrets
from dataclasses import dataclass

from pydantic import BaseModel

from forgeworks.core.command_line import words_of
from forgeworks.core.errors import Conflict, Problem, TooMany
from forgeworks.core.events.event import Event
from forgeworks.core.events.log import EventLog, Stream, Superseded
from forgeworks.core.processes import Completed, Limit, Watcher
from forgeworks.core.redaction import PieceByPiece
from forgeworks.core.tasks import Background
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, Role
from forgeworks.guards.decisions import Asker
from forgeworks.guards.egress.proxy import Egress
from forgeworks.sessions.checkouts import Checkouts
from forgeworks.sessions.directory import Directory, Session, require_checkout
from forgeworks.sessions.events import CommandFinished, CommandOutput, CommandStarted
from forgeworks.sessions.outputs import Outputs
from forgeworks.workbench.commit_watch import CommitWatch
from forgeworks.workspaces.workspace import Workspace

KILLED, CANNOT_RUN = 137, 126  # as a shell reports them
INTERRUPTED = "The server stopped while this ran.\n"
NOT_STARTED = re.compile(r"\Ash: (line )?\d+: exec: ")
MAY_COMMIT = re.compile(r"\b(commit|merge|rebase|cherry-pick|revert|am|pull)\b")
MOST_AT_ONCE = 8
LONGEST_STREAM = 256 * 1024
FLUSH_SECONDS = 0.05


class CommandResult(BaseModel):
    exit_code: int
    stdout: str
    stderr: str
    stopped_by: Limit | None


@dataclass(frozen=True)
class Running:
    call: str
    seq: int
    person_id: int
    task: asyncio.Task[CommandResult | Problem]

    async def result(self) -> CommandResult:
        """The command goes on if the caller leaves."""
        outcome = await asyncio.shield(self.task)
        if isinstance(outcome, Problem):
            raise outcome
        return outcome


class Terminal:
    def __init__(
        self,
        directory: Directory,
        checkouts: Checkouts,
        log: EventLog,
        outputs: Outputs,
        egress: Egress,
        commits: CommitWatch,
    ) -> None:
        self._directory = directory
        self._checkouts = checkouts
        self._log = log
        self._outputs = outputs
        self._egress = egress
        self._commits = commits
        self._stops: dict[tuple[str, str], tuple[asyncio.Future[None], Running]] = {}
        self._background = Background()

    async def start(
        self, person: Person, session_id: str, command: str, *, runs_tests: bool = False
    ) -> Running:
        session = require_checkout(await self._directory.to_execute_in(person, session_id))
        argv = words_of(command)
        if len(session.standing.open_commands) >= MOST_AT_ONCE:
            raise TooMany(_("{count} commands are already running in this session.", count=MOST_AT_ONCE))
        workspace, _base = await self._checkouts.ready(session, person.language)
        call, stop = secrets.token_hex(5), asyncio.Future[None]()
        [entry] = await self._log.append(
            session.stream,
            CommandStarted(call=call, author=person.username, command=command, runs_tests=runs_tests),
        )
        running = Running(
            call,
            entry.seq,
            person.id,
            self._background.start(self._run(person, session, workspace, call, argv, stop)),
        )
        self._stops[session.id, call] = stop, running
        running.task.add_done_callback(lambda _task: self._stops.pop((session.id, call)))
        return running

    async def stop(self, person: Person, session_id: str, call: str) -> None:
        session = await self._directory.get(person, session_id, Role.DEVELOPER)
        if (session.id, call) not in self._stops:
            raise Conflict(_("That command is not running."))
        await _stopped(*self._stops[session.id, call])

    async def stop_commands_of(self, person: Person) -> None:
        theirs = [(stop, running) for stop, running in self._stops.values() if running.person_id == person.id]
        await asyncio.gather(*(_stopped(*each) for each in theirs))

    async def report_interrupted(self, worker: str) -> None:
        """Close, without running them again, the commands that were running when the server stopped."""
        for session in await self._directory.left_unfinished(worker):
            for call in session.standing.open_commands:
                await self._record(session, call, Completed(KILLED, b"", INTERRUPTED.encode()))

    async def close(self) -> None:
        await self._background.cancel()

    async def _run(
        self,
        person: Person,
        session: Session,
        workspace: Workspace,
        call: str,
        argv: list[str],
        stop: asyncio.Future[None],
    ) -> CommandResult | Problem:
        live = _LiveOutput(self._log, session.stream, call)
        proxy = self._egress.proxy_for(Asker(session.stream, session.project_id, person, is_agent=False))
        try:
            try:
                await self._directory.to_execute_in(
                    person, session.id
                )  # a subscription may have just come in
                ran = await workspace.run(argv, person, proxy=proxy, watcher=Watcher(live.add, stop))
            except Problem as problem:
                await self._record(
                    session, call, Completed(CANNOT_RUN, b"", problem.explain(person.language).encode())
                )
                return problem
            if any(map(MAY_COMMIT.search, argv)):  # any other way of committing is seen after the next turn
                await self._commits.look(session, person)
            return await self._record(session, call, ran, *live.rest(), streamed=live.whole)
        except Superseded as deleted:
            return deleted
        finally:
            live.rest()

    async def _record(
        self, session: Session, call: str, ran: Completed, *before: Event, streamed: bool = False
    ) -> CommandResult:
        stdout, stderr = (
            self._log.clean(session.id, each.decode(errors="replace")) for each in (ran.stdout, ran.stderr)
        )
        stderr = NOT_STARTED.sub("cannot run ", stderr)
        output, blob = await self._outputs.keep(session.id, stdout + stderr)
        finished = CommandFinished(
            call=call,
            exit_code=ran.exit_code,
            output=output,
            stopped_by=ran.stopped_by,
            blob=blob,
            streamed=streamed,
            stderr_at=len(stdout),
        )
        await self._log.append(session.stream, *before, finished)
        return CommandResult(exit_code=ran.exit_code, stdout=stdout, stderr=stderr, stopped_by=ran.stopped_by)


async def _stopped(stop: asyncio.Future[None], running: Running) -> None:
    if not stop.done():
        stop.set_result(None)
    await asyncio.wait([running.task])


class _LiveOutput:
    """Gathers a moment's output into one event for each of the two channels, up to a limit."""

    def __init__(self, log: EventLog, stream: Stream, call: str) -> None:
        self._log = log
        self._stream = stream
        self._call = call
        self._channels = {
            name: (codecs.getincrementaldecoder("utf-8")("replace"), PieceByPiece(log.redactor, stream.id))
            for name in ("stdout", "stderr")
        }
        self._unsent = dict.fromkeys(self._channels, b"")
        self._size = 0
        self._timer: asyncio.TimerHandle | None = None

    @property
    def whole(self) -> bool:
        return self._size <= LONGEST_STREAM

    def add(self, channel: str, chunk: bytes) -> None:
        self._unsent[channel] += chunk[: max(0, LONGEST_STREAM - self._size)]
        self._size += len(chunk)
        self._timer = self._timer or asyncio.get_running_loop().call_later(FLUSH_SECONDS, self._flush)

    def rest(self) -> list[Event]:
        if self._timer:
            self._timer.cancel()
        return self._take(last=self.whole)  # a cut must not end in half a letter or half a secret

    def _flush(self) -> None:
        self._timer = None
        if pieces := self._take(last=False):
            # If the session has gone, recording the command's end says so.
            self._log.append(self._stream, *pieces).add_done_callback(asyncio.Future.exception)

    def _take(self, *, last: bool) -> list[Event]:
        pieces: list[Event] = []
        for channel, (decoder, redaction) in self._channels.items():
            text, self._unsent[channel] = (
                redaction.feed(decoder.decode(self._unsent[channel], last), last=last),
                b"",
            )
            if text:
                pieces.append(
                    CommandOutput(call=self._call, channel=channel, text=NOT_STARTED.sub("cannot run ", text))
                )
        return pieces
