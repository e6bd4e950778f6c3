"""API keys: shown once, stored as hashes, and never able to manage keys."""

import secrets
import time
from collections.abc import Iterable
from datetime import datetime

import sqlalchemy as sa
from pydantic import BaseModel

from forgeworks.core.database import Database
from forgeworks.core.errors import Invalid, NotFound, NotSignedIn
from forgeworks.core.translations import Language, _
from forgeworks.guards.access.logins import token_hash
from forgeworks.guards.access.roles import PERSON_COLUMNS, Person, require_login
from forgeworks.guards.access.scopes import Scope
from forgeworks.guards.access.tables import api_keys, users
from forgeworks.guards.audit import Audit, Change

PREFIX = "oct_"
LONGEST_LIFE_SECONDS = 100 * 365 * 86_400

_IN_FORCE = sa.and_(
    api_keys.c.revoked_at.is_(None),
    sa.or_(api_keys.c.expires_at.is_(None), api_keys.c.expires_at > sa.bindparam("now")),
)
_HOLDERS = (
    sa.select(*PERSON_COLUMNS, api_keys.c.id.label("key_id"), api_keys.c.scopes)
    .join_from(api_keys, users)
    .where(_IN_FORCE, users.c.is_active)
)
_BY_SECRET = _HOLDERS.where(api_keys.c.secret_hash == sa.bindparam("key"))
_BY_ID = _HOLDERS.where(api_keys.c.id == sa.bindparam("key"))
_KEYS = (
    sa.select(api_keys, users.c.username.label("owner"))
    .join_from(api_keys, users)
    .order_by(api_keys.c.created_at)
)


class Key(BaseModel):
    id: str
    name: str
    owner: str
    scopes: list[Scope]
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at.timestamp() <= time.time()


class Keys:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._database = database
        self._audit = audit

    async def create(
        self, person: Person, name: str, scopes: Iterable[Scope], expires_at: datetime | None
    ) -> tuple[Key, str]:
        require_login(person)
        if expires_at and not 0 < expires_at.timestamp() - time.time() < LONGEST_LIFE_SECONDS:
            raise Invalid(
                _("An expiry must be in the next 100 years; leave it out for a key that never ends.")
            )
        key_id = secrets.token_hex(4)
        secret = f"{PREFIX}{key_id}_{secrets.token_hex(24)}"
        granted = sorted({scope.value for scope in scopes})
        row = {
            "id": key_id,
            "user_id": person.id,
            "name": name.strip(),
            "secret_hash": token_hash(secret),
            "scopes": granted,
            "created_at": time.time(),
            "expires_at": expires_at and expires_at.timestamp(),
        }
        details = {
            "name": name.strip(),
            "scopes": granted,
            "expires_at": expires_at and expires_at.isoformat(),
        }
        await self._audit.commit(
            Change(person, "key.create", key_id, details),
            lambda transaction: transaction.execute(api_keys.insert(), row),
        )
        return await self.managed_by(person, key_id), secret

    async def holder(self, secret: str, language: Language) -> Person:
        return await self._holder(_BY_SECRET, token_hash(secret), language)

    async def holder_of(self, key_id: str, language: Language) -> Person:
        """For work that a key asked for earlier, and that must stop if the key has ended since."""
        return await self._holder(_BY_ID, key_id, language)

    async def visible_to(self, person: Person) -> list[Key]:
        """One's own or, for an administrator, everyone's. A key sees only itself."""
        query = _KEYS if person.is_admin else _KEYS.where(api_keys.c.user_id == person.id)
        if person.key_id:
            query = query.where(api_keys.c.id == person.key_id)
        return [Key.model_validate(row._mapping) for row in await self._database.all(query)]

    async def managed_by(self, person: Person, key_id: str) -> Key:
        require_login(person)
        key = next((key for key in await self.visible_to(person) if key.id == key_id), None)
        if key is None:
            raise NotFound(_("No such API key."))
        return key

    async def revoke(self, person: Person, key_id: str) -> None:
        key = await self.managed_by(person, key_id)
        ending = api_keys.update().filter_by(id=key.id, revoked_at=None).values(revoked_at=time.time())
        if key.revoked_at is None:
            change = Change(person, "key.revoke", key.id, {"name": key.name, "owner": key.owner})
            await self._audit.commit(change, lambda transaction: transaction.execute(ending))

    async def _holder(self, query: sa.Executable, key: str, language: Language) -> Person:
        row = await self._database.first(query, {"key": key, "now": time.time()})
        if row is None:
            raise NotSignedIn(_("That API key is unknown, expired or revoked."))
        return Person(**{**row._mapping, "scopes": frozenset(map(Scope, row.scopes))}, language=language)
