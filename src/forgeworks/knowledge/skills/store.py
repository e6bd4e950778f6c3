"""Write a skill, with its files, its history, its entry in the search index and the record of who did it."""

from collections.abc import Callable
from functools import lru_cache
from itertools import count
from typing import Literal, NamedTuple, TypeVar

import sqlalchemy as sa

from forgeworks.core.database import Database, Transaction
from forgeworks.guards.access.roles import Person
from forgeworks.guards.audit import Audit, Change
from forgeworks.knowledge.search.entries import Audience
from forgeworks.knowledge.search.index import SearchIndex
from forgeworks.knowledge.skills.lifecycle import Step, signed
from forgeworks.knowledge.skills.reading.bundles import Bundle
from forgeworks.knowledge.skills.selection import SKILLS, skill_entry
from forgeworks.knowledge.skills.skill import Signature, Skill
from forgeworks.knowledge.skills.tables import skill_files, skill_history, skills

T = TypeVar("T")
Action = (
    Step
    | Literal["discover", "change", "vanish", "return", "create", "edit", "delete", "share", "unshare"]
    | Literal["grant", "revoke", "compat", "reference", "mirror", "promote"]
)


class Address(NamedTuple):
    """What makes a skill the same one from sync to sync. Names cannot, since they repeat."""

    location: str
    place: str


class Happening(Signature, frozen=True):
    action: Action
    detail: str = ""
    digest: str


@lru_cache(maxsize=8_192)
def parsed(document: str) -> Skill:
    return Skill.model_validate_json(document)


class Store:
    def __init__(self, database: Database, index: SearchIndex, audit: Audit) -> None:
        self._database = database
        self._index = index
        self._audit = audit

    async def write(self, work: Callable[["Writing"], T]) -> T:
        return await self._database.write(
            lambda transaction: work(Writing(transaction, self._index, self._audit))
        )

    async def in_location(self, location: str) -> dict[str, Skill]:
        """By place, with those that are gone."""
        query = sa.select(skills.c.place, skills.c.document).filter_by(location=location)
        return {place: parsed(document) for place, document in await self._database.all(query)}

    async def address_of(self, skill: Skill) -> Address:
        [row] = await self._database.all(
            sa.select(skills.c.location, skills.c.place).filter_by(key=skill.key)
        )
        return Address(*row)

    async def counts(self) -> dict[str, int]:
        """By location."""
        query = (
            sa.select(skills.c.location, sa.func.count()).where(skills.c.present).group_by(skills.c.location)
        )
        return {row[0]: row[1] for row in await self._database.all(query)}


class Writing:
    def __init__(self, transaction: Transaction, index: SearchIndex, audit: Audit) -> None:
        self._transaction = transaction
        self._index = index
        self._audit = audit

    def locked(self, key: str) -> Skill:
        query = sa.select(skills.c.document).filter_by(key=key).with_for_update()
        return parsed(self._transaction.execute(query).scalar_one())

    def at(self, address: Address) -> Skill | None:
        query = sa.select(skills.c.document).filter_by(**address._asdict()).with_for_update()
        document = self._transaction.execute(query).scalar()
        return parsed(document) if document else None

    def add(self, address: Address, skill: Skill, bundle: Bundle) -> Skill:
        """Where its key is taken, it gets a number."""
        keys = (f"{skill.key}~{number}" if number > 1 else skill.key for number in count(1))
        skill = skill.but(key=next(filter(self._is_free, keys)))
        self._transaction.execute(skills.insert(), {"key": skill.key, **address._asdict(), **_columns(skill)})
        self.keep_files(skill, bundle)
        self._reindex(skill)
        return skill

    def save(self, skill: Skill) -> None:
        self._transaction.execute(skills.update().where(skills.c.key == skill.key), _columns(skill))
        self._reindex(skill)

    def keep_files(self, skill: Skill, bundle: Bundle | None) -> None:
        """Those last approved stay too, to show a reviewer what has changed since. With None, nothing does."""
        stale = skill_files.delete().where(skill_files.c.skill_key == skill.key)
        if bundle and skill.approved_digest not in (None, bundle.digest):
            stale = stale.where(skill_files.c.digest != skill.approved_digest)
        self._transaction.execute(stale)
        if bundle:
            rows = [
                {"skill_key": skill.key, "digest": bundle.digest, **file._asdict()} for file in bundle.files
            ]
            self._transaction.execute(skill_files.insert(), rows)

    def note(self, skill: Skill, action: Action, signature: Signature, detail: str = "") -> None:
        happening = Happening(**dict(signature), action=action, detail=detail, digest=skill.digest)
        row = {"skill_key": skill.key, "document": happening.model_dump_json()}
        self._transaction.execute(skill_history.insert(), row)

    def record(self, actor: Person, skill: Skill, action: Action, detail: str = "", note: str = "") -> None:
        """A person's change goes into the server's permanent record as well."""
        self.note(skill, action, signed(actor.username, note), detail)
        details = {"digest": skill.digest, "state": skill.state.value, "detail": detail, "note": note}
        given = {name: value for name, value in details.items() if value}
        change = Change(actor, f"skill.{action}", skill.key, given, skill.project_id, _owner(skill))
        self._audit.record_in(self._transaction, change)

    def _is_free(self, key: str) -> bool:
        return not self._transaction.execute(sa.select(skills.c.key).filter_by(key=key)).first()

    def _reindex(self, skill: Skill) -> None:
        if not skill.is_present:
            self._index.remove_in(self._transaction, SKILLS, skill.key)
            return
        text = " ".join([skill.description, ", ".join(skill.triggers)]).strip()
        entry = skill_entry(skill.key, skill.name, text, Audience(skill.project_id, _owner(skill)))
        self._index.put_in(self._transaction, SKILLS, entry)


def _owner(skill: Skill) -> int | None:
    return skill.author_id if skill.private else None


def _columns(skill: Skill) -> dict[str, object]:
    return {
        "name": skill.name.casefold(),
        "state": skill.state.value,
        "present": skill.is_present,
        "project_id": skill.project_id,
        "owner_id": _owner(skill),
        "document": skill.model_dump_json(),
    }
