"""An installation's stored data, opened: all that `forgeworks admin` needs, and the server's foundation."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from forgeworks.core.database import Database
from forgeworks.core.migrations import migrate
from forgeworks.core.redaction import Redactor
from forgeworks.core.settings import Settings
from forgeworks.guards.access.keys import Keys
from forgeworks.guards.access.passwords import Hasher
from forgeworks.guards.access.people import People
from forgeworks.guards.audit import Audit
from forgeworks.guards.projects import Projects
from forgeworks.guards.vault import Vault


@dataclass(frozen=True)
class Home:
    settings: Settings
    database: Database
    redactor: Redactor
    audit: Audit
    vault: Vault
    people: People
    keys: Keys
    projects: Projects


@asynccontextmanager
async def open_home(settings: Settings) -> AsyncIterator[Home]:
    database = Database(settings)
    try:
        migrate(database)
        redactor = Redactor()
        redactor.learn(database.url.password or "")
        audit = Audit(database, redactor)
        vault = Vault(database, settings.home, redactor)
        people = People(database, audit, settings.home, Hasher(settings.password_memory_mb))
        yield Home(
            settings,
            database,
            redactor,
            audit,
            vault,
            people,
            Keys(database, audit),
            Projects(database, people, vault, audit, settings.home),
        )
    finally:
        await database.close()
