"""The server's GitHub and its credential: what an administrator stored, or else the environment's."""

from functools import lru_cache, partial
from typing import Literal

from pydantic import AnyHttpUrl, BaseModel

from forgeworks.core.configuration import Stored
from forgeworks.core.database import Database, Transaction
from forgeworks.core.errors import Invalid
from forgeworks.core.redaction import Redactor
from forgeworks.core.settings import Settings
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, require_admin
from forgeworks.guards.audit import Audit, Change
from forgeworks.guards.vault import Vault
from forgeworks.workspaces.github.credentials import App, Credential, Masks, Token
from forgeworks.workspaces.github.pasted import checked_address, checked_private_key, checked_word
from forgeworks.workspaces.github.site import Site


class Connection(BaseModel):
    url: str | None = None  # None while nothing is stored
    app_id: str | None = None

    @property
    def secret_name(self) -> str:
        """Holds the address, so that a reader in the midst of a change cannot pair it with another's secret."""
        return f"github/{self.app_id or ''}@{self.url}"


class ConnectionView(BaseModel):
    url: str
    api_url: str
    credential: Literal["none", "token", "app"]
    app_id: str | None
    stored: bool


class Connections:
    def __init__(
        self, settings: Settings, database: Database, vault: Vault, redactor: Redactor, audit: Audit
    ) -> None:
        self._audit = audit
        self._vault = vault
        self._stored = Stored(database, "github", Connection)
        self._default_site = Site.at(settings.github_url, settings.github_api_url)
        self._default_token = settings.github_token or None
        # The App keeps its minted tokens until its address, ID or key changes.
        self._app = lru_cache(maxsize=1)(partial(App, masks=Masks(redactor)))
        redactor.learn(self._default_token or "")

    async def current(self) -> Connection:
        return await self._stored.get()

    def site_of(self, connection: Connection) -> Site:
        if connection.url is None or connection.url == self._default_site.url:
            return self._default_site
        return Site.at(AnyHttpUrl(connection.url))

    async def credential_of(self, connection: Connection) -> Credential:
        if connection.url is None:
            return Token(self._default_token)
        secret = await self._vault.reveal(connection.secret_name)
        if connection.app_id and secret:
            return self._app(self.site_of(connection).api_url, connection.app_id, secret)
        return Token(secret)

    async def show(self, actor: Person) -> ConnectionView:
        require_admin(actor)
        connection = await self.current()
        site, stored = self.site_of(connection), connection.url is not None
        has_secret = await self._vault.names(connection.secret_name) if stored else self._default_token
        return ConnectionView(
            url=site.url,
            api_url=site.api_url,
            credential="app" if connection.app_id else "token" if has_secret else "none",
            app_id=connection.app_id,
            stored=stored,
        )

    async def store(
        self,
        actor: Person,
        *,
        url: str | None = None,
        token: str | None = None,
        app_id: int | str | None = None,
        private_key: str | None = None,
    ) -> None:
        """Replaces the credential too, so that an old one is never sent to a new address."""
        require_admin(actor)
        if bool(app_id) != bool(private_key) or (token and app_id) or not (url or token or app_id):
            raise Invalid(_("Give either a token, or a GitHub App's app_id and private_key."))
        site = Site.at(checked_address(url)) if url else self.site_of(await self.current())
        if private_key:
            app = Connection(url=site.url, app_id=checked_word(str(app_id), "app_id"))
            await self._replace(actor, app, checked_private_key(private_key))
        else:
            await self._replace(
                actor, Connection(url=site.url), checked_word(token, "token") if token else None
            )

    async def remove(self, actor: Person) -> None:
        require_admin(actor)
        await self._replace(actor, Connection(), None)

    async def _replace(self, actor: Person, new: Connection, secret: str | None) -> None:
        def swap(transaction: Transaction, stored: Connection) -> None:
            self._vault.put_in(transaction, stored.secret_name, None)
            self._vault.put_in(transaction, new.secret_name, secret)
            stored.url, stored.app_id = new.url, new.app_id

        details = {"app_id": new.app_id, "has_credential": bool(secret)}
        await self._audit.commit(
            Change(actor, "github.connect", new.url, details)
            if new.url
            else Change(actor, "github.disconnect", "GitHub"),
            lambda transaction: self._stored.change_in(transaction, partial(swap, transaction)),
        )
