"""What the timeline is made of. A fact is a pure function of a stream, so it can be drawn again and compared."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

import sqlalchemy as sa
from pydantic import BaseModel, JsonValue

from forgeworks.core.events.digests import legible
from forgeworks.core.events.event import Entry, Event
from forgeworks.core.redaction import mask_lookalikes
from forgeworks.guards.access.roles import Role
from forgeworks.guards.audit import ChangeMade

Kind = Literal["turn", "commit", "test", "decision", "publish", "session", "memory", "admin"]
LONGEST_SUBJECT, LONGEST_TEXT = 400, 1_400  # together they make one passage of the index
_KINDS_OF_CHANGE: dict[str, Kind] = {"session": "session", "memory": "memory"}


class Readers(NamedTuple):
    """Its owner alone, or else those with `role` in its project, or else the server's administrators."""

    project_id: int | None = None
    owner_id: int | None = None
    role: Role = Role.OBSERVER


@dataclass(frozen=True)
class Fact:
    kind: Kind
    action: str  # "noun.verb"
    author: str
    subject: str
    text: str = ""
    details: dict[str, JsonValue] = field(default_factory=dict)
    readers: Readers | None = None  # unless they are its session's


class Chronicle(BaseModel):
    """Reads one stream in order. Its fields are what it must keep in mind from one entry to the next."""

    def fact_in(self, entry: Entry, event: Event) -> Fact | None:
        raise NotImplementedError

    def rows_from(self, entries: Iterable[Entry], readers: Readers) -> Iterator[dict[str, object]]:
        for entry, event in legible(entries):
            if fact := self.fact_in(entry, event):
                yield _row(entry, fact, fact.readers or readers)


class Sessions(Protocol):
    """What the layer above knows of sessions."""

    chronicle: type[Chronicle]
    kinds: Collection[type[Event]]
    closing_kinds: Collection[type[Event]]  # after which there is something new to show
    readers: sa.Subquery  # of each session's id, project_id and owner_id


class ChangeChronicle(Chronicle):
    def fact_in(self, entry: Entry, event: Event) -> Fact | None:
        if not isinstance(event, ChangeMade):
            return None
        kind = _KINDS_OF_CHANGE.get(event.action.partition(".")[0], "admin")
        details = event.details | {"through": f"key {event.key}" if event.key else event.through}
        readers = Readers(event.project_id, event.owner_id, event.role)
        return Fact(kind, event.action, event.author, event.subject, details=details, readers=readers)


def excerpt(text: str, length: int) -> str:
    """Masked before it is cut, since half of a secret is no longer recognised."""
    text = mask_lookalikes(text.strip()).replace("\0", "\ufffd")
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def _detail(value: JsonValue) -> JsonValue:
    return excerpt(value, LONGEST_TEXT) if isinstance(value, str) else value


def _row(entry: Entry, fact: Fact, readers: Readers) -> dict[str, object]:
    return {
        "seq": entry.seq,
        "at_ms": round(entry.at * 1_000),
        "kind": fact.kind,
        "action": fact.action,
        "author": excerpt(fact.author, LONGEST_SUBJECT),
        "subject": excerpt(fact.subject, LONGEST_SUBJECT),
        "text": excerpt(fact.text, LONGEST_TEXT),
        "details": {name: _detail(value) for name, value in fact.details.items() if value is not None},
        "project_id": None if readers.owner_id else readers.project_id,
        "owner_id": readers.owner_id,
        "role": readers.role.value,
    }
