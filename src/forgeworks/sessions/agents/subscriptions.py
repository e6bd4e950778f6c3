"""A person's own login to a vendor's agent: kept in the vault, and lent only to a sandbox that is theirs alone."""

import json
import secrets
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from forgeworks.core.database import Database, Transaction
from forgeworks.core.errors import Invalid
from forgeworks.core.files import read_unless_link, write_private
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, require_login
from forgeworks.guards.sandbox import Sandbox
from forgeworks.guards.vault import PERSONAL, Vault
from forgeworks.models.rests import Rests
from forgeworks.sessions.agents.outside.pool import Pool
from forgeworks.sessions.agents.outside.profiles import Profile

LARGEST_LOGIN = 64 * 1024
LOGIN_FILE = "login"


@dataclass
class Loan:
    """The login as a file in a folder of its own, for as long as one process runs."""

    name: str
    secret: str
    folder: Path


class Subscriptions:
    def __init__(
        self,
        database: Database,
        vault: Vault,
        rests: Rests,
        sandbox: Sandbox,
        pool: Pool,
        profiles: Sequence[Profile],
        home: Path,
    ) -> None:
        self._database = database
        self._vault = vault
        self._rests = rests
        self._sandbox = sandbox
        self._pool = pool
        self._folder = home / "lent-logins"
        self.offered = {profile.name: profile.subscription for profile in profiles if profile.subscription}

    async def of(self, person: Person) -> list[str]:
        stored = await self._vault.names(subscription_name(person, ""))
        return [agent for agent in self.offered if subscription_name(person, agent) in stored]

    async def set(self, person: Person, agent: str, login: str | None) -> None:
        """Store a login, or forget it with None."""
        require_login(person)
        if agent not in self.offered:
            raise Invalid(
                _("There is no subscription for {agent}.", agent=agent),
                _("Choose one of: {names}.", names=", ".join(self.offered)),
            )
        secret = login if login is None else self._checked(agent, login.lstrip("\ufeff").strip())
        name = subscription_name(person, agent)

        def store(transaction: Transaction) -> None:
            self._vault.put_in(transaction, name, secret)
            self._rests.end_in(transaction, name)

        await self._database.write(store)
        await self.recall(name)

    async def forget_all_of(self, person: Person) -> None:
        for agent in await self.of(person):
            await self.set(person, agent, None)

    async def recall(self, name: str) -> None:
        """End the idle agents that hold a login which has changed."""
        await self._pool.release_idle(lambda running: running.loan_name == name)

    async def lend(self, person: Person, agent: str) -> Loan:
        name = subscription_name(person, agent)
        loan = Loan(name, await self._vault.reveal(name) or "", self._folder / secrets.token_hex(8))
        loan.folder.mkdir(parents=True)
        write_private(loan.folder / LOGIN_FILE, loan.secret)
        for path in (loan.folder / LOGIN_FILE, loan.folder):
            self._sandbox.hand_over(path)
        return loan

    async def is_current(self, loan: Loan) -> bool:
        return await self._vault.reveal(loan.name) == loan.secret

    async def keep_refreshed(self, loan: Loan) -> None:
        """An agent renews its tokens in the file, after which the stored ones may no longer work."""
        with suppress(OSError, ValueError):
            renewed = read_unless_link(loan.folder / LOGIN_FILE, LARGEST_LOGIN).decode().strip()
            if (
                renewed != loan.secret
                and isinstance(json.loads(renewed), dict)
                and await self.is_current(loan)
            ):
                await self._database.write(
                    lambda transaction: self._vault.put_in(transaction, loan.name, renewed)
                )
                loan.secret = renewed

    async def take_back(self, loan: Loan) -> None:
        await self.keep_refreshed(loan)
        shutil.rmtree(loan.folder, ignore_errors=True)

    def forget_loans(self) -> None:
        """For those that a crash left on disk."""
        shutil.rmtree(self._folder, ignore_errors=True)

    def _checked(self, agent: str, login: str) -> str:
        subscription = self.offered[agent]
        if len(login) < LARGEST_LOGIN:
            if not subscription.file and login.isascii() and login.isprintable() and len(login.split()) == 1:
                return login
            with suppress(ValueError, RecursionError):
                if subscription.file and isinstance(json.loads(login), dict):
                    return login
        raise Invalid(_("That is not a login for {agent}.", agent=agent), subscription.how_to)


def subscription_name(person: Person, agent: str) -> str:
    return f"{PERSONAL}{person.username}/subscription/{agent}"
