"""Put a session's commits on record, as git itself lists them, whoever made them and however."""

import asyncio
from contextlib import suppress
from weakref import WeakValueDictionary

from forgeworks.core.errors import Problem
from forgeworks.core.events.log import EventLog
from forgeworks.guards.access.roles import Person
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.checkouts import Checkouts
from forgeworks.sessions.directory import Directory, Session
from forgeworks.sessions.turns import Companion
from forgeworks.sessions.work_events import CommitSeen
from forgeworks.workspaces import inspection

LONGEST_LINE = 500


class CommitWatch(Companion):
    def __init__(self, directory: Directory, checkouts: Checkouts, log: EventLog) -> None:
        self._directory = directory
        self._checkouts = checkouts
        self._log = log
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def after_turn(self, turn: Turn) -> None:
        if session := await self._directory.load(turn.session.id):
            await self.look(session, turn.person, session.standing.acting)

    async def look(self, session: Session, person: Person, agent: str | None = None) -> None:
        """A checkout that git cannot read is reported elsewhere, and its commits are seen once it is mended."""
        async with self._locks.setdefault(session.id, asyncio.Lock()):
            with suppress(Problem):
                workspace, base = await self._checkouts.ready(session, person.language)
                own = await inspection.own_commits(workspace, base)
                known = await self._known(session) if own else set()
                new = [_seen(commit, person, agent) for commit in own if commit.id not in known]
                if new:
                    await self._log.append(session.stream, *new)

    async def _known(self, session: Session) -> set[str]:
        seen = self._log.replay(session.id, kinds=[CommitSeen])
        return {CommitSeen.model_validate_json(entry.data).commit async for entry in seen}


def _seen(commit: inspection.Commit, person: Person, agent: str | None) -> CommitSeen:
    return CommitSeen(
        commit=inspection.object_id(commit.id),
        subject=commit.subject[:LONGEST_LINE],
        git_author=commit.author[:LONGEST_LINE],
        author=person.username,
        agent=agent,
    )
