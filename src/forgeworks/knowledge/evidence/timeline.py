"""Read the timeline. Permission is part of the query, so what is forbidden is simply not there."""

import asyncio
from collections.abc import AsyncGenerator
from datetime import UTC, datetime

import sqlalchemy as sa
from pydantic import AwareDatetime, BaseModel, JsonValue
from pydantic_core import from_json

from forgeworks.core.database import Database, Row, Text
from forgeworks.core.events.digests import Digest
from forgeworks.core.events.tables import events
from forgeworks.core.paging import Page, page_of, position
from forgeworks.core.redaction import Redactor
from forgeworks.guards.access.roles import Person, Role, role_in, viewer
from forgeworks.guards.access.scopes import Scope
from forgeworks.guards.access.tables import projects
from forgeworks.guards.audit import AUDIT
from forgeworks.guards.projects import FREE_CHAT
from forgeworks.knowledge.evidence.clerk import COLLECTION
from forgeworks.knowledge.evidence.facts import Kind
from forgeworks.knowledge.evidence.tables import evidence
from forgeworks.knowledge.search.index import SearchIndex

EXPORT_BATCH = 500

_ORDER = (evidence.c.at_ms, evidence.c.stream_id, evidence.c.seq)
_PROJECT = sa.select(projects.c.name).where(projects.c.id == evidence.c.project_id).scalar_subquery()
_HASH = (
    sa.select(events.c.hash)
    .where(events.c.stream_id == evidence.c.stream_id, events.c.seq == evidence.c.seq)
    .scalar_subquery()
)
_ITEMS = sa.select(evidence, _PROJECT.label("project"), _HASH.label("hash")).order_by(
    *(column.desc() for column in _ORDER)
)


class Filters(BaseModel):
    q: str = ""
    kinds: list[Kind] = []
    project: str = ""
    session: str = ""
    author: str = ""
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None  # not included


class Evidence(BaseModel):
    at: datetime
    kind: Kind
    action: str
    author: str
    project: str | None
    session: str | None
    subject: str
    text: str
    details: dict[str, JsonValue]
    stream: str
    seq: int
    hash: str | None  # of the event that it is drawn from; None if that has been taken out of the log


class Timeline:
    def __init__(self, database: Database, index: SearchIndex, digest: Digest, redactor: Redactor) -> None:
        self._database = database
        self._index = index
        self._digest = digest
        self._redactor = redactor

    async def page(self, person: Person, filters: Filters, limit: int, cursor: str | None) -> Page[Evidence]:
        """Newest first."""
        if not cursor:
            await self._digest.catch_up()
        query = _ITEMS.where(_open_to(person), *self._narrowing(filters), *_before(cursor)).limit(limit + 1)
        rows = await self._database.all(query, viewer(person))
        return page_of([self._item(row) for row in rows], limit, _cursor_after)

    async def everything(self, person: Person, filters: Filters) -> AsyncGenerator[list[Evidence]]:
        page = await self.page(person, filters, EXPORT_BATCH, None)
        yield page.items
        while page.next:
            await asyncio.sleep(0)
            page = await self.page(person, filters, EXPORT_BATCH, page.next)
            yield page.items

    def _narrowing(self, filters: Filters) -> list[sa.ColumnElement[bool]]:
        query, project, author = filters.q.strip(), filters.project.strip(), filters.author.strip()
        conditions = [
            evidence.c.id.in_(self._index.keys_with(COLLECTION, query)) if query else None,
            evidence.c.kind.in_(filters.kinds) if filters.kinds else None,
            _in_project(project) if project else None,
            evidence.c.stream_id == filters.session if filters.session else None,
            sa.func.lower(evidence.c.author) == _lowered(author) if author else None,
            evidence.c.at_ms >= _milliseconds(filters.since) if filters.since else None,
            evidence.c.at_ms < _milliseconds(filters.until) if filters.until else None,
        ]
        return [condition for condition in conditions if condition is not None]

    def _item(self, row: Row) -> Evidence:
        # Again, for the secrets that the server has been given since.
        words = {"subject": row.subject, "text": row.text, "details": row.details}
        return Evidence(
            **from_json(self._redactor.as_json(words, row.stream_id)),
            **{name: row._mapping[name] for name in ("kind", "action", "author", "seq", "hash")},
            at=datetime.fromtimestamp(row.at_ms / 1_000, UTC),
            project=row.project or (FREE_CHAT if row.owner_id and row.kind != "admin" else None),
            session=None if row.stream_id == AUDIT.id else row.stream_id,
            stream=row.stream_id,
        )


def _open_to(person: Person) -> sa.ColumnElement[bool]:
    # Each list of projects is worked out once for the query, where a role would be looked up for each row.
    by_role = [
        sa.and_(evidence.c.role == role.value, evidence.c.project_id.in_(_projects_with(role)))
        for role in Role
    ]
    the_servers = sa.and_(evidence.c.project_id.is_(None), evidence.c.owner_id.is_(None))
    readable = sa.or_(
        evidence.c.owner_id == person.id, *by_role, the_servers if person.is_admin else sa.false()
    )
    may_audit = person.scopes is None or Scope.ADMIN in person.scopes
    return readable if may_audit else sa.and_(readable, evidence.c.kind != "admin")


def _projects_with(role: Role) -> sa.Select[int]:
    enough = [sa.literal(each.value) for each in role.and_above]
    return sa.select(projects.c.id).where(role_in().in_(enough))


def _in_project(name: str) -> sa.ColumnElement[bool]:
    if name.lower() == FREE_CHAT:
        return sa.and_(evidence.c.owner_id.is_not(None), evidence.c.kind != "admin")
    named = sa.select(projects.c.id).where(sa.func.lower(projects.c.name) == _lowered(name))
    return evidence.c.project_id == named.scalar_subquery()


def _lowered(text: str) -> sa.ColumnElement[str]:
    return sa.func.lower(sa.literal(text, Text))


def _milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1_000)


def _cursor_after(last: Evidence) -> str:
    return f"{_milliseconds(last.at)}_{last.seq}_{last.stream}"


def _before(cursor: str | None) -> list[sa.ColumnElement[bool]]:
    if not cursor:
        return []
    at_ms, seq, stream_id = [*cursor.split("_", 2), "", ""][:3]
    place = (position(at_ms), stream_id, position(seq))
    literals = (sa.literal(value, column.type) for value, column in zip(place, _ORDER, strict=True))
    return [sa.tuple_(*_ORDER) < sa.tuple_(*literals)]
