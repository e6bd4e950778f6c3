"""Find sessions. Permission is part of each query, so forbidden and missing cannot differ."""

import re
import time
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import sqlalchemy as sa
from pydantic import TypeAdapter

from forgeworks.core.database import Database, Row, Transaction
from forgeworks.core.errors import Conflict, NotFound
from forgeworks.core.events.event import Event
from forgeworks.core.events.log import Stream
from forgeworks.core.events.tables import streams
from forgeworks.core.paging import position
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, Role, at_least, role_over, viewer
from forgeworks.guards.access.scopes import Scope, require_scope
from forgeworks.guards.access.tables import projects, users
from forgeworks.guards.decisions import Asker
from forgeworks.guards.projects import FREE_CHAT
from forgeworks.sessions.standing import Standing, State
from forgeworks.sessions.tables import sessions

_STANDING = TypeAdapter(Standing)
_standing_from = lru_cache(maxsize=2_048)(
    _STANDING.validate_json
)  # most sessions are read far more than changed
_THIS = sessions.c.id == sa.bindparam("session")
_ROLE = role_over(sessions.c.project_id, sessions.c.author_id)
_PROJECT = sa.func.coalesce(projects.c.name, FREE_CHAT)
_SESSIONS = sa.select(
    sessions.c.standing,
    sessions.c.number,
    sessions.c.id,
    sessions.c.project_id,
    _PROJECT,
    users.c.username,
    sessions.c.objective,
    sessions.c.created_at,
    sessions.c.updated_at,
    streams.c.owner,
    streams.c.epoch,
    streams.c.last_seq,
).select_from(sessions.join(streams).join(users).outerjoin(projects))
_ONE = _SESSIONS.where(_THIS)
_REVISION = sa.select(sa.func.count(), sa.func.max(sessions.c.updated_at)).where(_ROLE.is_not(None))
_CENSUS = (
    sa.select(projects.c.name, sessions.c.state, sa.func.count())
    .select_from(sessions.outerjoin(projects))
    .where(_ROLE.is_not(None))
    .group_by(projects.c.name, sessions.c.state)
)
_READ_STANDING = sa.select(sessions.c.standing).where(_THIS)
_WRITE_STANDING = sessions.update().where(_THIS)


@dataclass(slots=True)
class Session:
    standing: Standing
    number: int
    id: str
    project_id: int | None
    project: str
    author: str
    objective: str
    created_at: float
    updated_at: float
    worker: str
    epoch: int
    last_seq: int
    role: Role | None = None  # of the person who looked it up

    @property
    def stream(self) -> Stream:
        return Stream(self.id, self.epoch)

    def asking_for(self, person: Person) -> Asker:
        """The platform itself, so no turn follows the answer."""
        return Asker(self.stream, self.project_id, person, is_agent=False)


class Directory:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, person: Person, session_id: str, needed: Role = Role.OBSERVER) -> Session:
        row = await self._database.first(
            _reachable(needed), {"session": canonical_id(session_id), **viewer(person)}
        )
        if row is None:
            raise NotFound(
                _("No such session, or you do not have the {role} role in its project.", role=needed.value)
            )
        session = _session(row)
        if session.project_id and needed.covers(Role.DEVELOPER):
            require_scope(person.scopes, Scope.ADMIN)
        return session

    async def to_execute_in(self, person: Person, session_id: str) -> Session:
        session = require_unfinished(await self.get(person, session_id, Role.DEVELOPER))
        if (holder := session.standing.reserved_for) and (holder != person.username or person.key_id):
            raise Conflict(
                _(
                    "This session has run on {name}'s own subscription, so only their login can execute in it.",
                    name=holder,
                ),
                _("Start another session; one started with --shared never uses a subscription."),
            )
        return session

    async def visible_to(
        self,
        person: Person,
        *,
        limit: int,
        cursor: str | None = None,
        project: str | None = None,
        state: State | None = None,
        search: str = "",
    ) -> list[Session]:
        """Newest first. The cursor is the `number` of the last one seen."""
        query = _SESSIONS.add_columns(_ROLE).where(_ROLE.is_not(None))
        if cursor:
            query = query.where(sessions.c.number < sa.literal(position(cursor), sa.BigInteger))
        if project:
            query = query.where(
                sa.func.lower(_PROJECT) == sa.func.lower(sa.literal(project, projects.c.name.type))
            )
        if state:
            query = query.where(sessions.c.state == state)
        for word in _folded(search).split():
            query = query.where(sessions.c.words.contains(word, autoescape=True) | _named_by(word))
        rows = await self._database.all(query.order_by(sessions.c.number.desc()).limit(limit), viewer(person))
        return [_session(row) for row in rows]

    async def revision_for(self, person: Person) -> str:
        """Differs once anything but streamed text has happened in the sessions that the person can see."""
        [(count, latest)] = await self._database.all(_REVISION, viewer(person))
        return f"{count}-{latest}"

    async def census(self, person: Person) -> dict[str, Counter[State]]:
        """For each project, how many of its sessions are in each state."""
        counts: defaultdict[str, Counter[State]] = defaultdict(Counter)
        for project, state, count in await self._database.all(_CENSUS, viewer(person)):
            counts[project or FREE_CHAT][state] = count
        return counts

    async def load(self, session_id: str) -> Session | None:
        """For the platform's own work; nobody's permission is asked."""
        row = await self._database.first(_ONE, {"session": session_id})
        return None if row is None else _session(row)

    async def needing(self, person: Person) -> list[Session]:
        """Those with an open decision or an unanswered failure, in which the person is at least a reviewer."""
        query = _SESSIONS.add_columns(_ROLE).where(sessions.c.needs_someone, at_least(Role.REVIEWER, _ROLE))
        return [_session(row) for row in await self._database.all(query, viewer(person))]

    async def reserved(self) -> dict[str, str]:
        """The sessions that have held a person's own login, and whose."""
        query = sa.select(sessions.c.id, sessions.c.reserved_for).where(sessions.c.reserved_for.is_not(None))
        return {row.id: row.reserved_for for row in await self._database.all(query)}

    async def left_unfinished(self, worker: str) -> list[Session]:
        rows = await self._database.all(_SESSIONS.where(streams.c.owner == worker, sessions.c.has_loose_ends))
        return [_session(row) for row in rows]

    async def owned_by(self, worker: str, state: State) -> list[Session]:
        rows = await self._database.all(_SESSIONS.where(streams.c.owner == worker, sessions.c.state == state))
        return [_session(row) for row in rows]


def require_unfinished(session: Session) -> Session:
    if session.standing.finished:
        raise Conflict(_("This session is finished."), _("Start a new one."))
    return session


def require_checkout(session: Session) -> Session:
    if session.project_id is None:
        raise Conflict(_("A free chat has no checkout."))
    return session


def require_quiet(session: Session) -> Session:
    """For what would change the files under someone's hands."""
    if session.standing.state == "running" or session.standing.open_commands:
        raise Conflict(_("Something is running in this session."), _("Wait for it, or stop it first."))
    return session


def author_of(transaction: Transaction, session_id: str) -> int:
    author_id: int = transaction.execute(
        sa.select(sessions.c.author_id).filter_by(id=session_id)
    ).scalar_one()
    return author_id


def title_of(stored_standing: str) -> str:
    return _standing_from(stored_standing).title


def canonical_id(typed: str) -> str:
    return "FWX-" + typed.strip().lower().removeprefix("fwx-")


def add_session(
    transaction: Transaction, session_id: str, project_id: int | None, author: Person, objective: str
) -> None:
    row = {"id": session_id, "project_id": project_id, "author_id": author.id, "objective": objective}
    transaction.execute(sessions.insert(), {**row, "created_at": time.time(), **_columns(Standing())})


def project_standing(transaction: Transaction, session_id: str, new: Sequence[Event]) -> None:
    stored = transaction.execute(_READ_STANDING, {"session": session_id}).scalar_one()
    standing = _standing_from(stored)
    for event in new:
        standing = standing.after(event)
    transaction.execute(_WRITE_STANDING, {"session": session_id, **_columns(standing)})


def _columns(standing: Standing) -> dict[str, object]:
    stored = _STANDING.dump_json(standing, exclude_defaults=True).decode()
    return {
        "standing": stored,
        "state": standing.state,
        "words": _folded(f"{standing.title} {standing.branch or ''}"),
        "needs_someone": bool(standing.open_decisions or standing.unanswered_failure),
        "reserved_for": standing.reserved_for,
        "has_loose_ends": standing.has_loose_ends,
        "updated_at": time.time(),
    }


def _folded(text: str) -> str:
    """Without case or accents, which the databases do not fold alike."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))


def _named_by(word: str) -> sa.ColumnElement[bool]:
    names = (_PROJECT, users.c.username, sessions.c.id)
    return sa.or_(*(name.icontains(word, autoescape=True) for name in names))


@cache
def _reachable(needed: Role) -> sa.Executable:
    return _ONE.add_columns(_ROLE).where(at_least(needed, _ROLE))


def _session(row: Row) -> Session:
    session = Session(_standing_from(row[0]), *row[1:])
    session.role = session.role and Role(session.role)
    return session
