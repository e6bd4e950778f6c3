"""Accounts."""

import re
import time
from pathlib import Path

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict

from forgeworks.core.database import Database, Transaction
from forgeworks.core.errors import Conflict, Invalid, NotFound
from forgeworks.core.files import write_private
from forgeworks.core.translations import _
from forgeworks.guards.access import passwords, throttle
from forgeworks.guards.access.roles import OPERATOR, PERSON_COLUMNS, Person, require_admin, require_login
from forgeworks.guards.access.tables import api_keys, logins, users
from forgeworks.guards.audit import Audit, Change

FIRST_ADMIN = "admin"
NO_DOMAIN = "forgeworks.invalid"
USERNAME = re.compile(r"\w[\w.@+-]{0,63}")
SIGNATURE_PART = re.compile(r"[^<>\x00-\x1f]{0,200}")
COLUMNS = {"full_name": "full_name", "email": "email", "admin": "is_admin", "active": "is_active"}

_ADMINISTRATORS = sa.select(users.c.id).where(users.c.is_admin, users.c.is_active).order_by(users.c.id)


def normal_name(username: str) -> str:
    return username.strip().lower()


class Signature(BaseModel):
    """How a person's commits are signed. A field that is left out stays as it is."""

    model_config = ConfigDict(extra="forbid")

    full_name: str | None = None
    email: str | None = None


class AccountChange(Signature):
    admin: bool | None = None
    active: bool | None = None


class People:
    def __init__(self, database: Database, audit: Audit, home: Path, hasher: passwords.Hasher) -> None:
        self._database = database
        self._audit = audit
        self.hasher = hasher
        self.first_password_file = home / "admin-password"

    async def create(
        self,
        actor: Person,
        username: str,
        *,
        is_admin: bool = False,
        full_name: str = "",
        email: str = "",
        password: str | None = None,
    ) -> str:
        """Make an account, and give its password."""
        require_admin(actor)
        require_login(actor)
        name = normal_name(username)
        if not USERNAME.fullmatch(name):
            raise Invalid(_("A username has up to 64 letters, digits and . _ - + @, with no spaces."))
        password = password or passwords.generate()
        account = {
            "username": name,
            **_signature(username.strip(), full_name, email),
            "is_admin": is_admin,
            "password_hash": await self.hasher.hashed(password),
            "created_at": time.time(),
        }
        change = Change(actor, "person.create", name, {"admin": is_admin})
        try:
            await self._audit.commit(change, lambda transaction: transaction.execute(users.insert(), account))
        except sa.exc.IntegrityError:
            raise Conflict(_("There is already a person named {name}.", name=name)) from None
        return password

    async def create_first_admin(self) -> None:
        """Does nothing where there is an administrator, or where the name is taken."""
        existing = sa.select(users.c.id).where(users.c.is_admin | (users.c.username == FIRST_ADMIN)).limit(1)
        if await self._database.first(existing):
            return
        # The file comes first: an account whose password was never written down would lock everyone out.
        password = passwords.generate()
        write_private(self.first_password_file, password + "\n")
        await self.create(OPERATOR, FIRST_ADMIN, is_admin=True, password=password)

    async def named(self, username: str) -> Person:
        row = await self._database.first(
            sa.select(*PERSON_COLUMNS).where(users.c.username == normal_name(username))
        )
        if row is None:
            raise NotFound(_("There is no person named {name}.", name=username))
        return Person(*row)

    async def everyone(self, actor: Person) -> list[Person]:
        require_admin(actor)
        return [
            Person(*row) for row in await self._database.all(sa.select(*PERSON_COLUMNS).order_by(users.c.id))
        ]

    async def sign_as(self, person: Person, signature: Signature) -> Person:
        require_login(person)
        return await self._change(person, person, AccountChange(**dict(signature)))

    async def change(self, actor: Person, username: str, change: AccountChange) -> Person:
        """Deactivating ends their logins and keys for good. Their roles and their history stay."""
        require_admin(actor)
        require_login(actor)
        return await self._change(actor, await self.named(username), change)

    async def _change(self, actor: Person, person: Person, change: AccountChange) -> Person:
        signature = _signature(person.username, change.full_name or "", change.email or "")
        given = change.model_dump(exclude_none=True)
        columns = {COLUMNS[field]: signature.get(field, value) for field, value in given.items()}

        def update(transaction: Transaction) -> None:
            # Locked first, or two administrators could each remove the other.
            administered = transaction.execute(_ADMINISTRATORS.with_for_update()).all()
            transaction.execute(users.update().filter_by(id=person.id), columns)
            if administered and not transaction.execute(_ADMINISTRATORS).first():
                raise Conflict(
                    _("{name} is the only administrator.", name=person.username),
                    _("Make someone else an administrator first."),
                )
            if change.active is False:
                transaction.execute(logins.delete().filter_by(user_id=person.id))
                transaction.execute(_revoking_keys_of(person))

        if columns:
            await self._audit.commit(Change(actor, "person.change", person.username, given), update)
        return await self.named(person.username)

    async def reset_password(self, actor: Person, username: str) -> str:
        """Ends their API keys too: whoever had the old password could have made one."""
        require_admin(actor)
        require_login(actor)
        person, password = await self.named(username), passwords.generate()
        if not person.is_active:
            raise Conflict(
                _("{name} is deactivated.", name=person.username),
                _("Reactivate them in Settings, under People."),
            )
        await self.set_password(actor, person, password)
        await self._database.execute(_revoking_keys_of(person))
        return password

    async def set_password(
        self, actor: Person, person: Person, password: str, *, keep_login: str = ""
    ) -> None:
        """Ends every login of theirs except the one whose hash is `keep_login`."""
        password_hash = await self.hasher.hashed(password)

        def replace(transaction: Transaction) -> None:
            transaction.execute(
                users.update().where(users.c.id == person.id), {"password_hash": password_hash}
            )
            others = (logins.c.user_id == person.id) & (logins.c.token_hash != keep_login)
            transaction.execute(logins.delete().where(others))
            throttle.forgive(transaction, person.username)

        action = "password.change" if keep_login else "password.reset"
        await self._audit.commit(Change(actor, action, person.username), replace)
        if person.username == FIRST_ADMIN:
            self.first_password_file.unlink(missing_ok=True)


def _signature(username: str, full_name: str, email: str) -> dict[str, str]:
    """Git refuses an empty name, so the username stands in for what is blank."""
    if not (SIGNATURE_PART.fullmatch(full_name) and SIGNATURE_PART.fullmatch(email)):
        raise Invalid(_("A name or an e-mail address has up to 200 characters on one line, without < or >."))
    name = normal_name(username)
    return {
        "full_name": full_name.strip() or username,
        "email": email.strip() or (name if "@" in name else f"{name}@{NO_DOMAIN}"),
    }


def _revoking_keys_of(person: Person) -> sa.Executable:
    return api_keys.update().filter_by(user_id=person.id, revoked_at=None).values(revoked_at=time.time())
