"""What a person does to the course of a session: cancel, pause, resume, finish, change its agent or phase."""

import asyncio

from forgeworks.core.errors import Conflict, Problem
from forgeworks.core.events.log import EventLog
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, Role, require_admin
from forgeworks.sessions import events
from forgeworks.sessions.agents.roster import Roster
from forgeworks.sessions.checkouts import Checkouts
from forgeworks.sessions.choice import Chooser
from forgeworks.sessions.directory import Directory, Session, require_unfinished
from forgeworks.sessions.scheduler import Scheduler
from forgeworks.sessions.turns import TurnTaker


class Steering:
    def __init__(
        self,
        log: EventLog,
        directory: Directory,
        scheduler: Scheduler,
        roster: Roster,
        chooser: Chooser,
        taker: TurnTaker,
        checkouts: Checkouts,
    ) -> None:
        self._log = log
        self._directory = directory
        self._scheduler = scheduler
        self._roster = roster
        self._chooser = chooser
        self._taker = taker
        self._checkouts = checkouts

    async def cancel(self, person: Person, session_id: str) -> None:
        """Stop the current turn. Messages that wait behind it still get theirs."""
        session = await self._directory.get(person, session_id, Role.DEVELOPER)
        if not (session.standing.state == "running" or session.standing.turn_open):
            raise Conflict(_("Nothing is running in this session."))
        await self._cancel(person, session)

    async def cancel_turns_of(self, person: Person, actor: Person) -> None:
        """In every session, free chats included, so it takes one of the server's administrators."""
        require_admin(actor)
        running = await self._scheduler.running()
        theirs = [each for each in running if (await self._taker.person_behind(each)).id == person.id]
        await asyncio.gather(*(self._cancel(actor, session) for session in theirs))

    async def pause(self, person: Person, session_id: str) -> None:
        """Stop the agent where it is. Its turn stays open, and messages queue, until `resume`."""
        session = await self._unfinished(person, session_id)
        if not session.standing.paused:
            await self._log.append(session.stream, events.SessionPaused(author=person.username))
            await self._scheduler.stop(session.id)
            await self._roster.release(session.id)

    async def resume(self, person: Person, session_id: str) -> None:
        session = await self._directory.to_execute_in(person, session_id)
        if not session.standing.paused:
            raise Conflict(_("This session is not paused."))
        await self._log.append(session.stream, events.SessionResumed(author=person.username))
        self._scheduler.wake(session.id)

    async def finish(self, person: Person, session_id: str) -> None:
        """For good. The log and the changes stay there to read."""
        session = await self._unfinished(person, session_id)
        await self._log.append(session.stream, events.SessionFinished(author=person.username))
        await self._scheduler.stop(session.id)
        await self._roster.release(session.id)
        await self._checkouts.stop_everything(session.id)
        await self._taker.end_dormant(session.id)

    async def switch(self, person: Person, session_id: str, name: str, reason: str) -> None:
        """A turn in progress goes on with the new agent. The old one's processes are gone on return."""
        session = await self._directory.to_execute_in(person, session_id)
        name = self._roster.known(name)
        if name != events.AUTO:
            try:
                await self._chooser.check(name, person, session)
            except Problem as obstacle:
                raise Conflict(obstacle.cause, obstacle.next_step) from None
        switched = events.AgentSwitched(
            from_agent=session.standing.agent, to_agent=name, reason=reason, author=person.username
        )
        await self._log.append(session.stream, switched)
        if name not in (events.AUTO, session.standing.acting):
            await self._scheduler.stop(session.id)
            await self._roster.release(session.id, keep=name)

    async def set_phase(self, person: Person, session_id: str, phase: events.Phase | None) -> None:
        """None goes back to inferring it."""
        session = await self._unfinished(person, session_id)
        await self._log.append(session.stream, events.PhaseSet(author=person.username, phase=phase))

    async def _cancel(self, person: Person, session: Session) -> None:
        await self._log.append(session.stream, events.CancelRequested(author=person.username))
        await self._scheduler.stop(session.id)
        await self._taker.end_dormant(session.id)

    async def _unfinished(self, person: Person, session_id: str) -> Session:
        return require_unfinished(await self._directory.get(person, session_id, Role.DEVELOPER))
