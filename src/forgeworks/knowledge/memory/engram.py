"""Find, correct and forget entries. Permission is part of each query, so forbidden and missing cannot differ."""

from collections.abc import Awaitable, Callable, Collection

import sqlalchemy as sa

from forgeworks.core.database import Database, Row, Transaction
from forgeworks.core.errors import Conflict, Invalid, NotFound
from forgeworks.core.paging import Page, page_of, position
from forgeworks.core.translations import _, translate
from forgeworks.guards.access.roles import Person, Role, at_least, role_over, viewer
from forgeworks.guards.access.tables import projects
from forgeworks.guards.audit import Audit, Change
from forgeworks.guards.projects import FREE_CHAT, Projects
from forgeworks.knowledge.memory.entries import CONCLUSION, LONGEST_TEXT, Draft, Memory, Revision, joined
from forgeworks.knowledge.memory.store import COLLECTION, IN_FORCE, MemoryStore
from forgeworks.knowledge.memory.tables import memories, revisions
from forgeworks.knowledge.search.entries import Audience
from forgeworks.knowledge.search.index import ALSO_RELEVANT, RELEVANT, SearchIndex

DEEPEST_SEARCH = 200
# What is written here reaches agents, and to instruct an agent is to execute.
WRITER = Role.DEVELOPER

_ROLE = role_over(memories.c.project_id, memories.c.owner_id)
_VISIBLE = (
    sa.select(
        memories,
        revisions,
        sa.func.coalesce(projects.c.name, FREE_CHAT).label("project"),
        _ROLE.label("role"),
    )
    .select_from(memories.join(revisions, IN_FORCE).outerjoin(projects))
    .where(_ROLE.is_not(None))
)
_AMONG = _VISIBLE.where(memories.c.id.in_(sa.bindparam("ids", expanding=True)))


class Found(Page[Memory]):
    notice: str = ""  # why meaning took no part in a search


class Engram:
    def __init__(
        self,
        database: Database,
        index: SearchIndex,
        store: MemoryStore,
        projects: Projects,
        audit: Audit,
        catch_up: Callable[[], Awaitable[None]],
    ) -> None:
        """`catch_up` writes the conclusions of rounds that have only just ended."""
        self._database = database
        self._index = index
        self._store = store
        self._projects = projects
        self._audit = audit
        self._catch_up = catch_up

    async def browse(self, person: Person, query: str, project: str, limit: int, cursor: str | None) -> Found:
        """The best first or, with no query, the latest."""
        audience = await self._narrowed_to(person, project)
        await self._catch_up()
        if not query.strip():
            return await self._latest(person, audience, limit, cursor)
        start = position(cursor) if cursor else 0
        found = await self.search(person, query, audience, min(start + limit + 1, DEEPEST_SEARCH))
        page = page_of(found.items[start:], limit, lambda _last: start + limit)
        return Found(items=page.items, next=page.next, notice=found.notice)

    async def best_on(self, person: Person, query: str, project: str, limit: int) -> Found:
        """Beside a search of something else, where a faint match would be noise."""
        audience = await self._narrowed_to(person, project)
        await self._catch_up()
        return await self.search(person, query, audience, limit, relevant_only=True)

    async def search(
        self,
        person: Person,
        query: str,
        audience: Audience | None,
        limit: int,
        *,
        relevant_only: bool = False,
    ) -> Found:
        within = None if audience is None else [audience]
        results = await self._index.search(
            person, COLLECTION, query, within=within, limit=limit, relevant_only=relevant_only
        )
        entries = await self.among(person, [hit.key for hit in results.hits])
        return Found(items=entries, notice=translate(results.notice, person.language))

    async def relevant(self, person: Person, text: str, audience: Audience, limit: int) -> list[Memory]:
        """For a prompt, unasked: only strong matches, and no waiting for a model to load."""
        results = await self._index.search(
            person, COLLECTION, text, within=[audience], limit=limit, patience=0
        )
        # By keywords alone, a request and its answer share few words, and a missed entry costs more than a spare.
        enough = RELEVANT if results.by_meaning else ALSO_RELEVANT
        return await self.among(person, [hit.key for hit in results.hits if hit.score >= enough])

    async def among(self, person: Person, ids: Collection[str]) -> list[Memory]:
        """Those that still exist, in the order given."""
        rows = await self._database.all(_AMONG, {"ids": list(ids), **viewer(person)}) if ids else ()
        by_id = {row.id: row for row in rows}
        return [self._memory(by_id[each]) for each in ids if each in by_id]

    async def get(self, person: Person, name: str) -> Memory:
        return self._memory(await self._named(person, name, Role.OBSERVER))

    async def history(self, person: Person, name: str, limit: int, cursor: str | None) -> Page[Revision]:
        """Newest first."""
        query = sa.select(revisions).filter_by(memory_id=(await self._named(person, name, Role.OBSERVER)).id)
        if cursor:
            query = query.where(revisions.c.number < sa.literal(position(cursor), sa.BigInteger))
        rows = await self._database.all(query.order_by(revisions.c.number.desc()).limit(limit + 1))
        items = [Revision.model_validate(self._fields(row)) for row in rows]
        return page_of(items, limit, lambda last: last.number)

    async def add(self, person: Person, project: str, key: str, text: str) -> Memory:
        audience, key = await self._audience(person, project, WRITER), self._store.note_key(key)
        draft = Draft(checked_text(text), person.username, "person", "note")

        def store(transaction: Transaction) -> str:
            if self._store.find(transaction, audience, key):
                raise Conflict(_("There is already an entry named {key}.", key=key), _("Correct that one."))
            written = self._store.write(transaction, audience, key, key, draft)
            self._audit.record_in(transaction, _change(person, "memory.add", written, revision=1))
            return str(written.id)

        return await self.get(person, await self._database.write(store))

    async def correct(self, person: Person, name: str, text: str, seen: int | None) -> Memory:
        """`seen` is the revision that the person was reading. If another is in force by now, they are told."""
        row = await self._named(person, name, WRITER)
        audience = Audience(row.project_id, row.owner_id)
        draft = Draft(checked_text(text), person.username, "person", "correction", row.session_id, row.seq)

        def store(transaction: Transaction) -> None:
            stored = self._store.find(transaction, audience, row.key)
            if stored is None or stored.id != row.id:
                raise _missing(WRITER)
            if seen not in (None, stored.revision):
                raise Conflict(
                    _(
                        "This entry has changed since you read it: it is at revision {number}.",
                        number=stored.revision,
                    ),
                    _("Read that one, then correct it again."),
                )
            written = self._store.write(transaction, audience, row.key, stored.title, draft)
            if written.latest != stored.latest:
                self._audit.record_in(
                    transaction, _change(person, "memory.correct", row, revision=written.latest)
                )

        await self._database.write(store)
        return await self.get(person, row.id)

    async def forget(self, person: Person, name: str) -> None:
        """Every revision goes, and with it what the index and the database's own files still hold of them."""
        row = await self._named(person, name, WRITER)
        await self._audit.commit(
            _change(person, "memory.forget", row),
            lambda transaction: self._store.erase(transaction, row.id),
            self._index.purge_in,
        )
        await self._database.drop_old_pages()

    async def _latest(
        self, person: Person, audience: Audience | None, limit: int, cursor: str | None
    ) -> Found:
        query = _VISIBLE.order_by(memories.c.updated_us.desc()).limit(limit + 1)
        if audience:
            query = query.where(memories.c.project_id == audience.project_id)
        if cursor:
            query = query.where(memories.c.updated_us < sa.literal(position(cursor), sa.BigInteger))
        rows = await self._database.all(query, viewer(person))
        following = str(rows[limit - 1].updated_us) if rows[limit:] else None
        return Found(items=[self._memory(row) for row in rows[:limit]], next=following)

    async def _named(self, person: Person, name: str, needed: Role) -> Row:
        """By its own id, or by that of the session whose conclusion it is."""
        await self._catch_up()
        prefix, _dash, code = name.strip().removeprefix(CONCLUSION).rpartition("-")
        by_id, by_session = (
            memories.c.id == f"MEM-{code.lower()}",
            memories.c.key == f"{CONCLUSION}FWX-{code.lower()}",
        )
        named = {"MEM": by_id, "FWX": by_session, "": by_id | by_session}.get(prefix.upper(), sa.false())
        row = await self._database.first(_VISIBLE.where(named, at_least(needed, _ROLE)), viewer(person))
        if row is None:
            raise _missing(needed)
        return row

    async def _narrowed_to(self, person: Person, project: str) -> Audience | None:
        return await self._audience(person, project, Role.OBSERVER) if project.strip() else None

    async def _audience(self, person: Person, project: str, needed: Role) -> Audience:
        if project.strip().lower() == FREE_CHAT:
            return Audience(owner_id=person.id)
        return Audience((await self._projects.get(person, project, needed)).id)

    def _memory(self, row: Row) -> Memory:
        return Memory.model_validate(
            self._fields(row)
            | {
                "title": self._store.masked(row.title, row.session_id),
                "updated_at": row.at,
                "held_revision": row.latest if row.latest > row.revision else None,
                "may_change": Role(row.role).covers(WRITER),
            }
        )

    def _fields(self, row: Row) -> dict[str, object]:
        # Masked again, for the secrets that the server has been given since.
        text = self._store.masked(joined(row.body, row.sequel), row.session_id)
        return {**row._asdict(), "text": text, "session": row.session_id}


def checked_text(text: str) -> str:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").strip()
    if "\0" in text:
        raise Invalid(_("That is not plain text."), _("Save it as UTF-8."))
    if not 0 < len(text) <= LONGEST_TEXT:
        raise Invalid(
            _(
                "An entry has from 1 to {most} characters, and this has {count}.",
                most=LONGEST_TEXT,
                count=len(text),
            ),
            _("Keep the result, and leave out how it was reached."),
        )
    return text


def _change(person: Person, action: str, entry: Row, **details: object) -> Change:
    """It names the entry by its id alone, since nothing can be taken out of this record."""
    return Change(person, action, entry.id, details, entry.project_id, entry.owner_id, Role.OBSERVER)


def _missing(needed: Role) -> NotFound:
    return NotFound(_("No such entry, or you do not have the {role} role in its project.", role=needed.value))
