"""Secrets, encrypted at rest under a key that stays out of the database."""

import time
from pathlib import Path

import sqlalchemy as sa
from cryptography.fernet import Fernet, InvalidToken, MultiFernet

from forgeworks.core.database import Database, Text, Transaction, metadata
from forgeworks.core.errors import Unavailable
from forgeworks.core.files import locked, write_private
from forgeworks.core.redaction import Redactor
from forgeworks.core.translations import _

PERSONAL = "personal/"  # followed by the owner's username

secrets = sa.Table(
    "secrets",
    metadata,
    sa.Column("name", Text, primary_key=True),
    sa.Column("sealed", sa.LargeBinary, nullable=False),
    sa.Column("updated_at", sa.Double, nullable=False),
)


class Vault:
    """Only the platform's own code reveals a secret; no door has a route to `reveal`."""

    def __init__(self, database: Database, home: Path, redactor: Redactor) -> None:
        self._database = database
        self._redactor = redactor
        self.key_file = home / "vault.key"
        self._key_lock = home / "vault.key.lock"

    def put_in(self, transaction: Transaction, name: str, secret: str | None) -> None:
        """Store a secret, or remove it with None."""
        transaction.execute(secrets.delete().where(secrets.c.name == name))
        if secret is not None:
            self._redactor.learn(secret, _owner(name))
            sealed = _cipher(self._keys_or_new()).encrypt(secret.encode())
            transaction.execute(secrets.insert(), {"name": name, "sealed": sealed, "updated_at": time.time()})

    async def reveal(self, name: str) -> str | None:
        sealed = await self._database.scalar(sa.select(secrets.c.sealed).where(secrets.c.name == name))
        return None if sealed is None else self._open(name, sealed, self._keys())

    async def names(self, prefix: str) -> list[str]:
        query = sa.select(secrets.c.name).where(secrets.c.name.startswith(prefix, autoescape=True))
        return [name for (name,) in await self._database.all(query)]

    async def dates(self) -> dict[str, float]:
        """When each secret was last given."""
        rows = await self._database.all(sa.select(secrets.c.name, secrets.c.updated_at))
        return {row.name: row.updated_at for row in rows}

    async def check(self) -> list[str]:
        """Teach the redactor every secret, and name those that the key does not open."""
        keys, unreadable = self._keys(), []
        for name, sealed in await self._database.all(sa.select(secrets.c.name, secrets.c.sealed)):
            try:
                self._open(name, sealed, keys)
            except Unavailable:
                unreadable.append(name)
        return unreadable

    async def rotate(self) -> int:
        """Encrypt everything under a new key, and give the number of secrets."""
        newest = Fernet.generate_key().decode()

        def reseal(transaction: Transaction) -> int:
            rows = transaction.execute(sa.select(secrets.c.name, secrets.c.sealed).with_for_update()).all()
            keys = self._keys()
            opened = {name: self._open(name, sealed, keys) for name, sealed in rows}
            # Every key stays in the file until the commit, so a crash at any point loses nothing.
            with locked(self._key_lock):
                self._save([newest, *keys])
            for name, secret in opened.items():
                sealed = Fernet(newest).encrypt(secret.encode())
                transaction.execute(secrets.update().filter_by(name=name), {"sealed": sealed})
            return len(opened)

        count = await self._database.write(reseal)
        # The previous key stays for a secret that another process was sealing meanwhile.
        with locked(self._key_lock):
            self._save(list(dict.fromkeys(self._keys()))[:2])
        return count

    def _open(self, name: str, sealed: bytes, keys: list[str]) -> str:
        try:
            secret = _cipher(keys).decrypt(sealed).decode()
        except InvalidToken:
            raise Unavailable(
                _("The vault's key does not open a stored secret."),
                _("Put the original vault.key back in the server's home, or enter the secret again."),
            ) from None
        self._redactor.learn(secret, _owner(name))
        return secret

    def _keys(self) -> list[str]:
        # Read each time: `forgeworks admin` rotates the key while the server runs.
        return self.key_file.read_text("utf-8-sig", "replace").split() if self.key_file.exists() else []

    def _keys_or_new(self) -> list[str]:
        with locked(self._key_lock):
            if not self._keys():
                self._save([Fernet.generate_key().decode()])
            return self._keys()

    def _save(self, keys: list[str]) -> None:
        write_private(self.key_file, "\n".join(keys) + "\n")


def _owner(name: str) -> str | None:
    return name.split("/")[1] if name.startswith(PERSONAL) else None


def _cipher(keys: list[str]) -> MultiFernet:
    try:
        return MultiFernet([Fernet(key) for key in keys])
    except ValueError:
        raise Unavailable(
            _("The vault's key is missing or damaged."),
            _(
                "Put the original vault.key back in the server's home, or remove it and enter the secret again."
            ),
        ) from None
