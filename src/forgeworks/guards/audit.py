"""Who changed what outside a session, and when: one stream of the hash-chained log."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import sqlalchemy as sa
from pydantic import JsonValue

from forgeworks.core.database import Database, Transaction
from forgeworks.core.events.event import Event
from forgeworks.core.events.log import EventLog, Stream
from forgeworks.core.redaction import Redactor
from forgeworks.guards.access.roles import OPERATOR, Person, Role

# It has no owner to lose it to: the server and `forgeworks admin` both append, under the lock on its head.
AUDIT = Stream("audit", 1)
_ENSURE = sa.text(
    "INSERT INTO streams (id, owner, epoch, last_seq, last_hash) VALUES (:id, '', :epoch, 0, :id) "
    "ON CONFLICT DO NOTHING"
)


@dataclass(frozen=True)
class Change:
    """The record is permanent, so `details` says that a secret was given, and never what it is.

    It is read by its `owner_id` alone, or else by those with `role` in its project, or else by the server's
    administrators.
    """

    actor: Person
    action: str  # "noun.verb"
    subject: str
    details: Mapping[str, object] = field(default_factory=dict)
    project_id: int | None = None
    owner_id: int | None = None
    role: Role = Role.ADMIN


class ChangeMade(Event):
    kind = "change_made"
    author: str
    through: Literal["login", "key", "command_line"]
    key: str | None
    action: str
    subject: str
    details: dict[str, JsonValue]
    project_id: int | None
    owner_id: int | None
    role: Role


class Audit:
    def __init__(self, database: Database, redactor: Redactor) -> None:
        self._database = database
        self.log = EventLog(database, redactor, projection=lambda *_nothing_derived: None)

    def record_in(self, transaction: Transaction, change: Change) -> None:
        actor = change.actor
        made = ChangeMade(
            author=actor.username,
            through="command_line" if actor.id == OPERATOR.id else "key" if actor.key_id else "login",
            key=actor.key_id,
            **{name: value for name, value in vars(change).items() if name != "actor"},
        )
        transaction.execute(_ENSURE, AUDIT._asdict())
        self.log.append_in(transaction, AUDIT, made)

    async def commit(self, change: Change, *work: Callable[[Transaction], object]) -> None:
        """Do the work and record it: both, or neither."""

        def together(transaction: Transaction) -> None:
            for step in work:
                step(transaction)
            self.record_in(transaction, change)

        await self._database.write(together)


def bare_address(url: str) -> str:
    """Without the two parts in which people put credentials."""
    return re.sub(r"(?<=://)[^/]*@|[?#].*", "", url)
