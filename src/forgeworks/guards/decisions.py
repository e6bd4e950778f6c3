"""Stored requests for a person's answer, each bound to a digest of exactly what is asked."""

import hashlib
import json
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import sqlalchemy as sa
from pydantic import BaseModel, JsonValue

from forgeworks.core.database import Database, Row, Text, Transaction, metadata
from forgeworks.core.errors import Conflict, Invalid, NotFound, TooMany
from forgeworks.core.events.event import Event
from forgeworks.core.events.log import EventLog, Stream
from forgeworks.core.events.tables import streams
from forgeworks.core.paging import Page, page_of, position
from forgeworks.core.translations import Language, _
from forgeworks.guards.access.roles import Person, Role, at_least, role_over, viewer
from forgeworks.guards.access.tables import projects, users

State = Literal["pending", "approved", "refused", "used", "void"]
MOST_PENDING = 20  # of one action in one session: past that nobody reads them, they only click

decisions = sa.Table(
    "decisions",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", Text, nullable=False, unique=True),
    sa.Column("session_id", sa.ForeignKey(streams.c.id, ondelete="CASCADE"), nullable=False, index=True),
    sa.Column("project_id", sa.ForeignKey(projects.c.id)),
    sa.Column("asked_for", sa.ForeignKey(users.c.id), nullable=False),
    sa.Column("key_id", Text),
    sa.Column("by_agent", sa.Boolean, nullable=False),
    sa.Column("action", Text, nullable=False),
    sa.Column("details", sa.JSON, nullable=False),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("asked_at", sa.Double, nullable=False),
    sa.Column("answered_by", Text),
    sa.Column("answered_at", sa.Double),
)
_ROLE = role_over(decisions.c.project_id, decisions.c.asked_for)
_ANSWERABLE = (
    sa.select(decisions, streams.c.epoch, users.c.username)
    .select_from(decisions.join(streams).join(users))
    .where(at_least(Role.REVIEWER, _ROLE))
)


class Request(BaseModel, frozen=True):
    action: str
    details: dict[str, JsonValue]

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.action, self.details], sort_keys=True).encode()).hexdigest()


class Reply(BaseModel):
    approve: bool
    digest: str  # of what the person was shown
    note: str = ""
    for_project: bool = False


@dataclass(frozen=True)
class Asker:
    stream: Stream
    project_id: int | None
    person: Person
    is_agent: bool = True  # working for `person`, and to be told the answer


@dataclass(frozen=True)
class Answer:
    session_id: str
    project_id: int | None
    request: Request
    asked_for: int
    asked_by_agent: bool
    answered_by: int
    approved: bool
    for_project: bool


# Acts on an answer in its transaction, and says whether a turn should follow. It may refuse by raising.
Handler = Callable[[Transaction, Answer], bool]


class Decision(BaseModel, frozen=True):
    number: int
    id: str
    session_id: str
    action: str
    details: dict[str, JsonValue]
    digest: str
    state: State
    asked_at: datetime
    answered_by: str | None
    answered_at: datetime | None


class DecisionRequested(Event):
    kind = "decision_requested"
    decision: str
    request: Request


class DecisionAnswered(Event):
    kind = "decision_answered"
    decision: str
    request: Request
    approved: bool
    for_project: bool
    note: str
    heard: bool  # whether the agent gets the note: to instruct an agent is to execute
    author: str
    on_behalf_of: str
    key: str | None  # the API key that the work was asked for with
    continues: bool  # whether a turn follows
    language: Language


class DecisionVoided(Event):
    kind = "decision_voided"
    decision: str
    reason: str


class Decisions:
    def __init__(self, database: Database, log: EventLog) -> None:
        self._database = database
        self._log = log
        self._handlers: dict[str, Handler] = {}

    def handle(self, action: str, handler: Handler) -> None:
        self._handlers[action] = handler

    async def ask(self, asker: Asker, request: Request, *, unless_refused: bool = False) -> str | None:
        """The decision that now waits, if one does. Asking again for what already waits adds nothing."""
        stream = asker.stream
        # What is shown and what is stored are one text, with no secret in it.
        request = Request.model_validate_json(self._log.serialise(stream.id, request))

        def store(transaction: Transaction) -> str | None:
            if waiting := transaction.execute(_matching(stream, request, "pending")).scalar():
                return str(waiting)
            refused = unless_refused and transaction.execute(_matching(stream, request, "refused")).first()
            if refused or pending_in(transaction, stream.id, request.action) >= MOST_PENDING:
                return None
            row = _new_row(asker, request)
            transaction.execute(decisions.insert(), row)
            self._log.append_in(
                transaction, stream, DecisionRequested(decision=str(row["id"]), request=request)
            )
            return str(row["id"])

        return await self._database.write(store)

    async def must_ask(self, asker: Asker, request: Request) -> str:
        if decision := await self.ask(asker, request):
            return decision
        raise TooMany(_("Too many decisions are already waiting in this session."))

    async def use_approval(self, stream: Stream, request: Request) -> bool:
        """Spend an approval of exactly this request. Each one is good for a single use."""
        oldest = _matching(stream, request, "approved").scalar_subquery()
        spend = decisions.update().where(decisions.c.id == oldest, decisions.c.state == "approved")
        return await self._database.execute(spend.values(state="used")) == 1

    async def carried_out(self, stream: Stream, decision_id: str, *outcome: Event) -> None:
        await self._move(stream, decision_id, "approved", "used", *outcome)

    async def void(self, stream: Stream, decision_id: str, reason: str) -> None:
        """Withdraw a request whose subject has changed."""
        await self._move(
            stream, decision_id, "pending", "void", DecisionVoided(decision=decision_id, reason=reason)
        )

    async def _move(
        self, stream: Stream, decision_id: str, before: State, after: State, *events: Event
    ) -> None:
        def store(transaction: Transaction) -> None:
            if transaction.execute(
                decisions.update().filter_by(id=decision_id, state=before), {"state": after}
            ).rowcount:
                self._log.append_in(transaction, stream, *events)

        await self._database.write(store)

    async def get(self, person: Person, decision_id: str, needed: Role) -> Decision:
        query = sa.select(decisions).where(decisions.c.id == decision_id, at_least(needed, _ROLE))
        row = await self._database.first(query, viewer(person))
        if row is None:
            raise _missing(needed)
        return Decision.model_validate(row._mapping)

    async def in_state(self, state: State, action: str, session_id: str | None = None) -> list[Decision]:
        """Oldest first. For the platform's own work; nobody's permission is asked."""
        return await self._with(
            state=state, action=action, **{"session_id": session_id} if session_id else {}
        )

    async def pending(self, session_id: str, **columns: object) -> list[Decision]:
        return await self._with(session_id=session_id, state="pending", **columns)

    async def latest(self, session_id: str, action: str) -> dict[str, Decision]:
        """By digest, the last decision on each request that was not withdrawn."""
        found = await self._with(session_id=session_id, action=action)
        return {decision.digest: decision for decision in found if decision.state != "void"}

    async def _with(self, **columns: object) -> list[Decision]:
        rows = await self._database.all(
            sa.select(decisions).filter_by(**columns).order_by(decisions.c.number)
        )
        return [Decision.model_validate(row._mapping) for row in rows]

    async def answer(self, person: Person, decision_id: str, reply: Reply, *, heard: bool) -> Decision:
        def record(transaction: Transaction) -> Decision:
            row = transaction.execute(
                _ANSWERABLE.where(decisions.c.id == decision_id), viewer(person)
            ).first()
            if row is None:
                raise _missing(Role.REVIEWER)
            if row.digest != reply.digest:
                raise Conflict(
                    _("That is not what this decision asks."), _("Read it again before you answer.")
                )
            decision = _close(transaction, row, "approved" if reply.approve else "refused", person)
            request = Request(action=row.action, details=row.details)
            answer = Answer(
                row.session_id,
                row.project_id,
                request,
                row.asked_for,
                row.by_agent,
                person.id,
                reply.approve,
                reply.for_project,
            )
            answered = DecisionAnswered(
                decision=row.id,
                request=request,
                approved=reply.approve,
                for_project=reply.for_project,
                note=reply.note,
                heard=heard,
                author=person.username,
                on_behalf_of=row.username,
                key=row.key_id,
                continues=self._handlers.get(row.action, tell_the_agent)(transaction, answer),
                language=person.language,
            )
            self._log.append_in(transaction, Stream(row.session_id, row.epoch), answered)
            return decision

        return await self._database.write(record)

    async def visible_to(
        self, person: Person, *, session_id: str | None, state: State | None, limit: int, cursor: str | None
    ) -> Page[Decision]:
        query = sa.select(decisions).where(_ROLE.is_not(None)).order_by(decisions.c.number).limit(limit + 1)
        if session_id:
            query = query.where(decisions.c.session_id == session_id)
        if state:
            query = query.where(decisions.c.state == state)
        if cursor:
            query = query.where(decisions.c.number > sa.literal(position(cursor), sa.BigInteger))
        rows = await self._database.all(query, viewer(person))
        return page_of(
            [Decision.model_validate(row._mapping) for row in rows], limit, lambda last: last.number
        )


def pending_in(transaction: Transaction, session_id: str, action: str, **columns: object) -> int:
    waiting = sa.select(decisions.c.id).filter_by(session_id=session_id, action=action, state="pending")
    return len(transaction.execute(waiting.filter_by(**columns)).all())


def _missing(needed: Role) -> NotFound:
    return NotFound(
        _("No such decision, or you do not have the {role} role in its project.", role=needed.value)
    )


def tell_the_agent(_transaction: Transaction, answer: Answer) -> bool:
    if answer.for_project:
        raise Invalid(_("This decision cannot be answered for the whole project."))
    return answer.asked_by_agent


def _new_row(asker: Asker, request: Request) -> dict[str, object]:
    return {
        "id": f"DEC-{secrets.token_hex(6)}",
        "session_id": asker.stream.id,
        "project_id": asker.project_id,
        "asked_for": asker.person.id,
        "key_id": asker.person.key_id,
        "by_agent": asker.is_agent,
        **request.model_dump(),
        "digest": request.digest,
        "state": "pending",
        "asked_at": time.time(),
    }


def _close(transaction: Transaction, row: Row, state: State, person: Person) -> Decision:
    outcome = {"state": state, "answered_by": person.username, "answered_at": time.time()}
    if not transaction.execute(decisions.update().filter_by(id=row.id, state="pending"), outcome).rowcount:
        raise Conflict(_("That decision is no longer waiting: it was answered or withdrawn."))
    return Decision.model_validate({**row._mapping, **outcome})


def _matching(stream: Stream, request: Request, state: State) -> sa.Select[str]:
    same = decisions.alias()
    query = sa.select(same.c.id).filter_by(session_id=stream.id, digest=request.digest, state=state)
    return query.order_by(same.c.number).limit(1)
