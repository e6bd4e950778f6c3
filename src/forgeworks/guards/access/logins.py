"""One login for every surface: a random token, of which only the hash is stored."""

import hashlib
import secrets
import time

import sqlalchemy as sa

from forgeworks.core.database import Database, Row, Transaction
from forgeworks.core.errors import Forbidden, NotSignedIn
from forgeworks.core.translations import Language, _
from forgeworks.guards.access import throttle
from forgeworks.guards.access.people import People, normal_name
from forgeworks.guards.access.roles import PERSON_COLUMNS, Person
from forgeworks.guards.access.tables import logins, users

LIFETIME_SECONDS = 30 * 24 * 3600

_HOLDER = (
    sa.select(*PERSON_COLUMNS)
    .join_from(logins, users)
    .where(logins.c.token_hash == sa.bindparam("token_hash"), logins.c.expires_at > sa.bindparam("now"))
    .where(users.c.is_active)
)


class Logins:
    def __init__(self, database: Database, people: People) -> None:
        self._database = database
        self._people = people

    async def sign_in(self, username: str, password: str, address: str) -> str:
        name = normal_name(username)
        wrong = NotSignedIn(_("Wrong username or password."))
        account = await self._verified(name, password, address)
        if account is None:
            raise wrong
        token = "fwx_" + secrets.token_urlsafe(32)

        def open_login(transaction: Transaction) -> None:
            # Read here, since a reset or a deactivation may have landed while the password was being checked.
            current = sa.select(users.c.password_hash).filter_by(id=account.id, is_active=True)
            if transaction.execute(current.with_for_update()).scalar() != account.password_hash:
                raise wrong
            now = time.time()
            login = {
                "token_hash": token_hash(token),
                "user_id": account.id,
                "expires_at": now + LIFETIME_SECONDS,
            }
            transaction.execute(logins.delete().where(logins.c.expires_at < now))
            transaction.execute(logins.insert(), login)
            throttle.forgive(transaction, name, address)

        await self._database.write(open_login)
        return token

    async def holder(self, token: str, language: Language = "en") -> Person:
        row = await self._database.first(_HOLDER, {"token_hash": token_hash(token), "now": time.time()})
        if row is None:
            raise NotSignedIn(_("You are not signed in."), _("Sign in again."))
        return Person(**row._mapping, language=language)

    async def sign_out(self, token: str) -> None:
        await self._database.execute(logins.delete().where(logins.c.token_hash == token_hash(token)))

    async def change_password(self, token: str, current: str, new: str, address: str) -> None:
        person = await self.holder(token)
        if await self._verified(person.username, current, address) is None:
            raise Forbidden(_("The current password is wrong."))
        await self._people.set_password(person, person, new, keep_login=token_hash(token))

    async def _verified(self, name: str, password: str, address: str) -> Row | None:
        await self._database.write(lambda transaction: throttle.count_attempt(transaction, name, address))
        query = sa.select(users.c.id, users.c.password_hash).where(users.c.username == name)
        account = await self._database.first(query)
        matches = await self._people.hasher.matches(account.password_hash if account else None, password)
        return account if matches else None


def token_hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
