"""Argon2id hashing, off the event loop."""

import asyncio
import secrets
from concurrent.futures import ThreadPoolExecutor

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from forgeworks.core.errors import Invalid
from forgeworks.core.translations import _

SHORTEST = 10


def generate() -> str:
    return "-".join(secrets.token_hex(3) for _group in range(4))


class Hasher:
    def __init__(self, memory_mb: int) -> None:
        self._argon2 = PasswordHasher(memory_cost=memory_mb * 1024)
        self._threads = ThreadPoolExecutor(2, thread_name_prefix="argon2")  # few, as each takes that memory

    async def hashed(self, password: str) -> str:
        if len(password) < SHORTEST:
            raise Invalid(_("A password needs at least {count} characters.", count=SHORTEST))
        return await asyncio.wrap_future(self._threads.submit(self._argon2.hash, password))

    async def matches(self, password_hash: str | None, password: str) -> bool:
        return await asyncio.wrap_future(self._threads.submit(self._matches, password_hash, password))

    def _matches(self, password_hash: str | None, password: str) -> bool:
        if password_hash is None:
            self._argon2.hash(password)  # an unknown name takes as long as a wrong password
            return False
        try:
            return self._argon2.verify(password_hash, password)
        except VerificationError:
            return False
