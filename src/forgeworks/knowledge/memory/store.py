"""Write and erase entries, in the caller's transaction. The caller has checked access."""

import re
import secrets
import time
import unicodedata
from dataclasses import asdict, replace

import sqlalchemy as sa

from forgeworks.core.database import Row, Transaction
from forgeworks.core.errors import Invalid
from forgeworks.core.redaction import Redactor, mask_lookalikes
from forgeworks.core.translations import _
from forgeworks.knowledge.memory.entries import CONCLUSION, Draft, joined
from forgeworks.knowledge.memory.tables import memories, revisions
from forgeworks.knowledge.search.entries import Audience, Entry
from forgeworks.knowledge.search.index import SearchIndex

COLLECTION = "memory"
KEY = re.compile(r"\w[\w./-]{0,99}")

IN_FORCE = sa.and_(revisions.c.memory_id == memories.c.id, revisions.c.number == memories.c.revision)
_LATEST = revisions.alias("latest_revision")
_STORED = (
    sa.select(
        memories,
        revisions.c.origin.label("origin_in_force"),
        *_LATEST.c["body", "sequel", "method", "origin"],
    )
    .join(revisions, IN_FORCE)
    .join(_LATEST, sa.and_(_LATEST.c.memory_id == memories.c.id, _LATEST.c.number == memories.c.latest))
    .where(
        memories.c.key == sa.bindparam("key"),
        memories.c.project_id.is_not_distinct_from(sa.bindparam("project_id")),
        memories.c.owner_id.is_not_distinct_from(sa.bindparam("owner_id")),
    )
    .with_for_update(of=memories)
)
_THIS = memories.c.id == sa.bindparam("memory")
_MOVE = memories.update().where(_THIS)
_WORDS = sa.select(memories.c.title, *revisions.c["body", "sequel"]).join(revisions, IN_FORCE).where(_THIS)
_ERASE = memories.delete().where(_THIS)


class MemoryStore:
    def __init__(self, index: SearchIndex, redactor: Redactor) -> None:
        self._index = index
        self._redactor = redactor

    def find(self, transaction: Transaction, audience: Audience, key: str) -> Row | None:
        """The entry, with the text of its latest revision."""
        return transaction.execute(_STORED, {"key": key, **asdict(audience)}).first()

    def write(self, transaction: Transaction, audience: Audience, key: str, title: str, draft: Draft) -> Row:
        """Add a revision, unless it says what the latest does. Only a person's replaces a person's."""
        body, sequel, title = (
            self.masked(text, draft.session_id) for text in (draft.body, draft.sequel, title)
        )
        draft, stored = replace(draft, body=body, sequel=sequel), self.find(transaction, audience, key)
        if stored and _adds_nothing(stored, draft):
            return stored
        memory_id = stored.id if stored else _create(transaction, audience, key)
        number, now = stored.latest + 1 if stored else 1, time.time()
        held = stored is not None and is_a_persons(stored) and draft.origin != "person"
        revision = {"memory_id": memory_id, "number": number, "at": now, "held": held, **asdict(draft)}
        transaction.execute(revisions.insert(), revision)
        moved = {} if held else {"revision": number, "title": title}
        transaction.execute(
            _MOVE, {"memory": memory_id, "latest": number, "updated_us": int(now * 1e6), **moved}
        )
        if not held:
            self._enter_in_index(transaction, memory_id, audience)
        return transaction.execute(_STORED, {"key": key, **asdict(audience)}).one()

    def retitle(self, transaction: Transaction, audience: Audience, key: str, title: str) -> None:
        if stored := self.find(transaction, audience, key):
            transaction.execute(_MOVE, {"memory": stored.id, "title": self.masked(title)})
            self._enter_in_index(transaction, stored.id, audience)

    def erase(self, transaction: Transaction, memory_id: str) -> None:
        transaction.execute(_ERASE, {"memory": memory_id})
        self._index.remove_in(transaction, COLLECTION, memory_id)

    def note_key(self, typed: str) -> str:
        """One spelling for each topic, so that a note is updated instead of written twice."""
        key = "-".join(unicodedata.normalize("NFC", self.masked(typed)).lower().split())
        if not KEY.fullmatch(key):
            raise Invalid(_("A key has up to 100 letters, digits and . _ - /, as in database/choice."))
        if key.startswith(CONCLUSION):
            raise Invalid(
                _("Keys that start with session/ are kept for conclusions."), _("Choose another key.")
            )
        return key

    def masked(self, text: str, session_id: str | None = None) -> str:
        return mask_lookalikes(self._redactor.redact(text, session_id)).strip()

    def _enter_in_index(self, transaction: Transaction, memory_id: str, audience: Audience) -> None:
        title, body, sequel = transaction.execute(_WORDS, {"memory": memory_id}).one()
        self._index.put_in(
            transaction, COLLECTION, Entry(memory_id, joined(body, sequel), audience, title=title)
        )


def is_a_persons(stored: Row) -> bool:
    return bool(stored.origin_in_force == "person")


def notes_by(transaction: Transaction, session_id: str) -> int:
    entries = sa.select(sa.func.count(revisions.c.memory_id.distinct())).filter_by(
        session_id=session_id, method="note"
    )
    return transaction.execute(entries).scalar() or 0


def _adds_nothing(stored: Row, draft: Draft) -> bool:
    """A person who repeats an agent's words vouches for them, and that is something."""
    same = joined(stored.body, stored.sequel) == joined(draft.body, draft.sequel)
    return same and (draft.origin != "person" or stored.origin == "person")


def _create(transaction: Transaction, audience: Audience, key: str) -> str:
    memory_id = f"MEM-{secrets.token_hex(6)}"
    blank = {"title": "", "revision": 0, "latest": 0, "updated_us": 0}
    transaction.execute(memories.insert(), {"id": memory_id, "key": key, **asdict(audience), **blank})
    return memory_id
