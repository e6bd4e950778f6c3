"""Checkpoints of a session's files: by hand, around turns, and before each restore or update."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from typing import cast
from weakref import WeakValueDictionary

from pydantic import BaseModel

from forgeworks.core.blobs import Blobs
from forgeworks.core.errors import NotFound, Problem
from forgeworks.core.events.event import Event
from forgeworks.core.events.log import EventLog, Superseded
from forgeworks.core.translations import _, translate
from forgeworks.guards.access.roles import Person
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.checkouts import Checkout, Checkouts
from forgeworks.sessions.directory import Directory, Session, require_checkout, require_quiet
from forgeworks.sessions.turns import Companion
from forgeworks.sessions.work_events import CheckpointFailed, CheckpointRestored, CheckpointTaken
from forgeworks.workspaces import merging, snapshots
from forgeworks.workspaces.changes import Change, Status, list_changes
from forgeworks.workspaces.workspace import Workspace

START = 0  # the number of the files as they were checked out
OPPOSITE: dict[Status, Status] = {"added": "deleted", "deleted": "added"}


class Checkpoint(BaseModel):
    number: int
    at: datetime
    note: str
    author: str | None
    turn: int | None
    files: int
    not_covered: list[str] = []


class Restoration(BaseModel):
    """What restoring does to each file: `deleted` is one that goes, `added` one that comes back."""

    number: int
    changes: list[Change]
    truncated: bool
    not_covered: list[str]  # nested repositories and submodules, whose files stay as they are
    undo: int | None = None


class Checkpoints(Companion):
    def __init__(self, directory: Directory, checkouts: Checkouts, log: EventLog, blobs: Blobs) -> None:
        self._directory = directory
        self._checkouts = checkouts
        self._log = log
        self._blobs = blobs
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def all(self, person: Person, session_id: str) -> list[Checkpoint]:
        """Newest first."""
        session = await self._directory.get(person, session_id)
        if session.standing.checkout != "ready":
            return []
        taken = [
            Checkpoint.model_validate({**entry.event().model_dump(), "at": entry.at})
            async for entry in self._log.replay(session.id, kinds=[CheckpointTaken])
        ]
        note = translate(_("The start of the session"), person.language)
        start = Checkpoint(number=START, at=session.created_at, note=note, author=None, turn=None, files=0)
        return [*reversed(taken), start]

    async def take(self, person: Person, session_id: str, note: str) -> Checkpoint:
        session = require_checkout(await self._directory.to_execute_in(person, session_id))
        async with self._lock(session.id):
            await self._take(session, person, note=note)
            return (await self.all(person, session.id))[0]

    async def preview(self, person: Person, session_id: str, number: int) -> Restoration:
        session = require_checkout(await self._directory.get(person, session_id))
        checkout = await self._checkouts.to_look_at(session, person.language)
        wanted = await self._find(session, checkout, person, number)
        return await self._plan(session, checkout.workspace, person, number, wanted)

    async def step_to(self, person: Person, session: Session, number: int) -> tuple[Workspace, str, str]:
        """Where to compare a checkpoint with the one before it, and their two commits."""
        checkout = await self._checkouts.to_look_at(require_checkout(session), person.language)
        new = await self._find(session, checkout, person, number)
        return checkout.workspace, await self._find(session, checkout, person, max(START, number - 1)), new

    async def _plan(
        self, session: Session, workspace: Workspace, person: Person, number: int, wanted: str
    ) -> Restoration:
        since, truncated = await list_changes(workspace, wanted)
        newest, *older = await self.all(person, session.id)
        not_covered = {
            *newest.not_covered,
            *(path for each in older if each.number == number for path in each.not_covered),
        }
        changes = [_reversed(change) for change in since if change.path not in not_covered]
        return Restoration(
            number=number, changes=changes, truncated=truncated, not_covered=sorted(not_covered)
        )

    async def restore(self, person: Person, session_id: str, number: int) -> Restoration:
        """The files alone: commits stay. How things were becomes a checkpoint first, so this can be undone."""
        async with self.alone_in(person, session_id) as session:
            checkout = await self._checkouts.ready(session, person.language)
            workspace = checkout.workspace
            await merging.require_none_under_way(workspace)
            wanted = await self._find(session, checkout, person, number)
            note = _("Before restoring checkpoint {number}", number=number)
            undo = await self.take_before(session, person, note, [wanted])
            plan = await self._plan(session, workspace, person, number, wanted)
            await asyncio.shield(snapshots.restore(workspace, person, undo.commit, wanted))
            await self._log.append(
                session.stream, CheckpointRestored(author=person.username, number=number, undo=undo.number)
            )
        return plan.model_copy(update={"undo": undo.number})

    @asynccontextmanager
    async def alone_in(self, person: Person, session_id: str) -> AsyncIterator[Session]:
        """For changing its files: nothing runs in the session, and no turn gets under way until the end."""
        session = require_checkout(await self._directory.to_execute_in(person, session_id))
        async with self._lock(session.id):
            yield require_quiet(await self._directory.to_execute_in(person, session.id))

    async def take_before(
        self, session: Session, person: Person, note: str, coming: Sequence[str]
    ) -> CheckpointTaken:
        """Inside `alone_in`. It also holds the ignored files that the `coming` commits would overwrite."""
        taken = await self._take(session, person, note=translate(note, person.language), coming=coming)
        return cast(CheckpointTaken, taken)

    async def before_turn(self, turn: Turn) -> list[Event]:
        standing = turn.session.standing
        if standing.edited_by_hand or standing.has_had_editor:
            await self._take_for(turn, translate(_("Before a turn"), turn.person.language))
        async with self._lock(turn.session.id):  # a restore or an update that has just begun ends first
            return []

    async def after_turn(self, turn: Turn) -> None:
        await self._take_for(turn, "")

    async def _take_for(self, turn: Turn, note: str) -> None:
        try:
            async with self._lock(turn.session.id):
                await self._take(turn.session, turn.person, note=note, turn=turn.number)
        except Superseded:
            raise
        except Problem as problem:
            await self._log.append(
                turn.session.stream, CheckpointFailed(cause=translate(problem.cause, turn.person.language))
            )

    async def _take(
        self,
        session: Session,
        person: Person,
        *,
        note: str,
        turn: int | None = None,
        coming: Sequence[str] = (),
    ) -> CheckpointTaken | None:
        workspace, base = await self._checkouts.ready(session, person.language)
        standing = (await self._directory.load(session.id) or session).standing
        previous = standing.checkpoint_commit or base
        snapshot = await snapshots.take(workspace, person, previous, base, always=turn is None, coming=coming)
        if snapshot is None:
            return None
        taken = CheckpointTaken(
            number=standing.checkpoint + 1,
            commit=snapshot.commit,
            not_covered=snapshot.not_covered,
            files=snapshot.files,
            first_changes=snapshot.first_changes,
            note=note,
            author=None if turn else person.username,
            turn=turn,
            bundle=await self._blobs.put(session.id, snapshot.bundle) if snapshot.bundle else None,
        )
        await self._log.append(session.stream, taken)
        return taken

    async def _find(self, session: Session, checkout: Checkout, person: Person, number: int) -> str:
        """Its commit, put back from the blob store if the checkout has lost it."""
        workspace, base = checkout
        if number == START:
            return base
        taken = [
            cast(CheckpointTaken, entry.event())
            async for entry in self._log.replay(session.id, kinds=[CheckpointTaken])
        ]
        if not START < number <= len(taken):
            raise NotFound(_("This session has no checkpoint {number}.", number=number))
        if not await snapshots.holds(workspace, taken[number - 1].commit):
            for earlier in taken[:number]:
                if bundle := earlier.bundle and await self._blobs.get(session.id, earlier.bundle):
                    await snapshots.unbundle(workspace, person, bundle)
        return taken[number - 1].commit

    def _lock(self, session_id: str) -> asyncio.Lock:
        return self._locks.setdefault(session_id, asyncio.Lock())


def _reversed(change: Change) -> Change:
    return Change(
        path=change.old_path or change.path,
        old_path=change.old_path and change.path,
        status=OPPOSITE.get(change.status, change.status),
        added=change.removed,
        removed=change.added,
    )
