"""From a project's remote to its repository on GitHub, or to a credential for git."""

from forgeworks.core.database import Database
from forgeworks.core.redaction import Redactor
from forgeworks.core.settings import Settings
from forgeworks.guards.audit import Audit
from forgeworks.guards.remotes import Remote
from forgeworks.guards.vault import Vault
from forgeworks.workspaces.github.connections import Connections
from forgeworks.workspaces.github.credentials import Token
from forgeworks.workspaces.github.repository import Repository


class GitHub:
    def __init__(
        self, settings: Settings, database: Database, vault: Vault, redactor: Redactor, audit: Audit
    ) -> None:
        self.connections = Connections(settings, database, vault, redactor, audit)

    async def repository(self, remote: Remote) -> Repository | None:
        """None when the remote is somewhere else. Asks GitHub nothing yet."""
        connection = await self.connections.current()
        site = self.connections.site_of(connection)
        if (full_name := site.name_of(remote)) is None:
            return None
        if remote.secret and remote.over_http:  # over SSH, the secret is a deploy key
            return Repository(site, full_name, Token(remote.secret))
        return Repository(site, full_name, await self.connections.credential_of(connection))

    async def for_git(self, remote: Remote, *, write: bool = False) -> Remote:
        """A remote on GitHub with no credential of its own gets the server's, and its HTTP address with it."""
        repository = None if remote.secret else await self.repository(remote)
        return (await repository.for_git(write=write) if repository else None) or remote
