"""Take one turn from start to finish. However it ends, the log says so."""

import asyncio
import logging
from dataclasses import replace
from typing import cast

from forgeworks.core.errors import Bug, Problem
from forgeworks.core.events.event import Event
from forgeworks.core.events.log import EventLog, Superseded
from forgeworks.core.translations import _
from forgeworks.guards.access.people import People
from forgeworks.guards.access.roles import Person
from forgeworks.models.spend.budget import Budget
from forgeworks.sessions import events
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.attachments import Attachments
from forgeworks.sessions.choice import Choice, Chooser
from forgeworks.sessions.directory import Directory, Session
from forgeworks.sessions.handoff import Relay, handed_over
from forgeworks.sessions.recorder import Recorder

MOST_RESTARTS = 3
logger = logging.getLogger(__name__)


class Interrupted(Problem):
    code = "interrupted"


class Companion:
    """Something in a higher layer that has a part in every turn."""

    async def before_turn(self, turn: Turn) -> list[Event]:
        """May hold the turn up, and give events for the agent to hear of first."""
        return []

    async def after_turn(self, turn: Turn) -> None:
        """Only after a turn that may have changed the checkout."""


class TurnTaker:
    def __init__(
        self,
        log: EventLog,
        directory: Directory,
        people: People,
        chooser: Chooser,
        relay: Relay,
        budget: Budget,
        attachments: Attachments,
    ) -> None:
        self._log = log
        self._directory = directory
        self._people = people
        self._chooser = chooser
        self._relay = relay
        self._budget = budget
        self._attachments = attachments
        self.companions: list[Companion] = []

    async def take(self, session: Session, stop: asyncio.Future[None]) -> None:
        """Resume the open turn, or start the next. `stop` says that a person has cancelled, paused or switched.

        If this task is itself cancelled, the turn stays open for the next start of the server.
        """
        turn = await self._next_turn(session)
        choice, obstacle = Choice(session.standing.agent), None
        try:
            choice = await self._chooser.first(session, turn.person)
        except Exception as error:  # the turn still starts, so that the failure has a turn to end
            obstacle = error
        recorder = Recorder(self._log, session)
        if session.standing.turn_open:
            await recorder.catch_up(turn.number)
            turn = replace(turn, resumed=recorder.stopped_by)
        else:
            await recorder.record(
                *_change_of_agent(turn, choice), events.TurnStarted(turn=turn.number, agent=choice.agent)
            )
        work = asyncio.create_task(self._converse(turn, choice, recorder, obstacle))
        try:
            if not session.standing.cancelling:
                await asyncio.wait([work, stop], return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            await asyncio.wait([work])
        await recorder.record(*await self._ending(turn, recorder, work))

    async def person_behind(self, session: Session) -> Person:
        """For whom a running session's open turn, or its next, is taken."""
        return (await self._next_turn(session)).person

    async def end_dormant(self, session_id: str) -> None:
        """End a cancelled turn that nobody is taking, because its session is paused or finished."""
        session = await self._directory.load(session_id)
        if session and session.standing.state != "running" and session.standing.turn_open:
            await self._log.append(
                session.stream, await self._finished(session_id, session.standing.turn, "cancelled")
            )

    async def _next_turn(self, session: Session) -> Turn:
        standing = session.standing
        after = standing.turn - 1 if standing.turn_open else standing.turn
        while True:
            [entry] = await self._log.read(session.id, after=after, kinds=events.INPUTS, limit=1)
            prompt, after = cast(events.Input, entry.event()), entry.seq
            if isinstance(prompt, events.UserMessage):
                username, key_id = prompt.author, prompt.key
            elif prompt.continues:
                username, key_id = prompt.on_behalf_of, prompt.key
            else:
                continue
            person = replace(await self._people.named(username), language=prompt.language, key_id=key_id)
            return Turn(session, entry.seq, prompt, person)

    async def _converse(
        self, turn: Turn, choice: Choice, recorder: Recorder, obstacle: Exception | None
    ) -> None:
        if obstacle:
            raise obstacle
        if turn.resumed:
            # A model that is told of an interrupted command tends to run it again, so a person decides.
            if recorder.open_calls or recorder.restarts >= MOST_RESTARTS:
                raise Interrupted(
                    _("The server stopped while the agent was working, and its last step was not repeated."),
                    _("Check what that step did, then send a message to go on."),
                )
            resumed = events.TurnResumed(turn=turn.number, agent=choice.agent, after=turn.resumed)
            await recorder.record(*_change_of_agent(turn, choice), resumed)
        for companion in self.companions:
            await recorder.record(*await companion.before_turn(turn))
        await self._attachments.deliver(turn)
        await self._relay.run(turn, choice, recorder)

    async def _ending(self, turn: Turn, recorder: Recorder, work: asyncio.Task[None]) -> list[Event]:
        error = None if work.cancelled() else work.exception()
        if isinstance(error, Superseded):
            raise error
        ending = recorder.unfinished_calls("interrupted" if isinstance(error, Interrupted) else "cancelled")
        outcome: events.TurnOutcome = "cancelled" if work.cancelled() else "failed" if error else "done"
        if work.cancelled():
            session = await self._directory.load(turn.session.id)
            if not (session and session.standing.cancelling):
                return ending  # paused, or given to another agent: the turn is not over
        if recorder.may_have_written and turn.project_id:
            await recorder.record(*ending)
            ending = []
            for companion in self.companions:
                await companion.after_turn(turn)
        if error:
            if not isinstance(error, Problem):
                logger.error("Turn %s of %s failed", turn.number, turn.session.id, exc_info=error)
                error = Bug()
            ending.append(events.ExecutionFailed.of(error, turn.person.language))
        return [*ending, await self._finished(turn.session.id, turn.number, outcome)]

    async def _finished(self, session_id: str, number: int, outcome: events.TurnOutcome) -> Event:
        spent = await self._budget.of_session(session_id, number)
        return events.TurnFinished(turn=number, outcome=outcome, cost_usd=spent.cost_usd)


def _change_of_agent(turn: Turn, choice: Choice) -> list[Event]:
    """`auto` says so when it does not carry on with the same agent."""
    standing = turn.session.standing
    if standing.pinned or standing.acting in (None, choice.agent):
        return []
    why = (
        _("A subscription is available.")
        if choice.on_subscription
        else _("{agent} is resting or unavailable.", agent=standing.agent)
    )
    return [handed_over(turn, standing.agent, choice, why)]
