"""What the vault holds, never its values. Each change goes through the service that knows the secret's shape."""

import hashlib
import re
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from forgeworks.core.errors import Conflict, NotFound
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, require_admin
from forgeworks.guards.audit import Change
from forgeworks.models.administration import ModelAdministration
from forgeworks.operations.home import Home
from forgeworks.sessions.agents.subscriptions import Subscriptions
from forgeworks.workspaces.github.connections import Connections

Purpose = Literal["provider", "project", "github", "subscription", "other"]

NAMES: dict[Purpose, str] = {
    "provider": r"provider/(?P<subject>.+)/key",
    "project": r"project/(?P<subject>\d+)/git",
    "github": r"github/[^@]*@(?P<subject>.+)",
    "subscription": r"personal/(?P<owner>[^/]+)/subscription/(?P<subject>.+)",
    "other": r"(?P<subject>.*)",
}


class Secret(BaseModel):
    id: str
    purpose: Purpose
    subject: str  # the provider, project, GitHub address or agent that it opens
    owner: str | None
    updated_at: datetime
    readable: bool
    replaceable: bool  # by the person who asked
    is_private_key: bool


class Secrets:
    def __init__(
        self, home: Home, models: ModelAdministration, github: Connections, subscriptions: Subscriptions
    ) -> None:
        self._home = home
        self._models = models
        self._github = github
        self._subscriptions = subscriptions

    async def held(self, actor: Person) -> list[Secret]:
        return sorted(
            (await self._by_name(actor)).values(),
            key=lambda each: (list(NAMES).index(each.purpose), each.subject),
        )

    async def replace(self, actor: Person, secret_id: str, value: str) -> None:
        """It keeps the address that it is sent to."""
        _name, secret = await self._find(actor, secret_id)
        if not secret.replaceable:
            raise Conflict(_("Only the person who gave this secret can replace it."), _("You can remove it."))
        if secret.purpose == "provider":
            await self._models.replace_key(actor, secret.subject, value)
        elif secret.purpose == "project":
            await self._home.projects.set_credential(actor, secret.subject, value)
        elif secret.purpose == "subscription":
            await self._subscriptions.set(actor, secret.subject, value)
        elif app_id := (await self._github.current()).app_id:
            await self._github.store(actor, app_id=app_id, private_key=value)
        else:
            await self._github.store(actor, token=value)

    async def remove(self, actor: Person, secret_id: str) -> None:
        """A provider or the GitHub connection goes with its secret. A project keeps its address."""
        name, secret = await self._find(actor, secret_id)
        if secret.purpose == "provider":
            await self._models.remove_provider(actor, secret.subject)
        elif secret.purpose == "project":
            await self._home.projects.set_credential(actor, secret.subject, None)
        elif secret.purpose == "github":
            await self._github.remove(actor)
        else:
            await self._home.audit.commit(
                Change(actor, "secret.remove", name),
                lambda transaction: self._home.vault.put_in(transaction, name, None),
            )
            await self._subscriptions.recall(name)

    async def rotate(self, actor: Person) -> int:
        return await rotate_vault_key(self._home, actor)

    async def _find(self, actor: Person, secret_id: str) -> tuple[str, Secret]:
        for name, secret in (await self._by_name(actor)).items():
            if secret.id == secret_id:
                return name, secret
        raise NotFound(_("No such secret."))

    async def _by_name(self, actor: Person) -> dict[str, Secret]:
        require_admin(actor)
        unreadable = await self._home.vault.check()
        return {
            name: await self._described(actor, name, updated_at, readable=name not in unreadable)
            for name, updated_at in (await self._home.vault.dates()).items()
        }

    async def _described(self, actor: Person, name: str, updated_at: float, *, readable: bool) -> Secret:
        purpose, parts = _parsed(name)
        subject, owner = parts["subject"], parts.get("owner")
        is_private_key = purpose == "github" and not name.startswith("github/@")
        if purpose == "project":
            [project] = [
                each for each in await self._home.projects.visible_to(actor) if each.id == int(subject)
            ]
            subject, is_private_key = project.name, not project.over_http
        return Secret(
            id=hashlib.sha256(name.encode()).hexdigest()[:16],
            purpose=purpose,
            subject=subject,
            owner=owner,
            updated_at=datetime.fromtimestamp(updated_at, UTC),
            readable=readable,
            replaceable=purpose != "other" and owner in (None, actor.username),
            is_private_key=is_private_key,
        )


async def rotate_vault_key(home: Home, actor: Person) -> int:
    """Gives the number of secrets."""
    require_admin(actor)
    if await home.vault.check():
        raise Conflict(
            _("The key cannot be rotated while it does not open every secret."),
            _(
                "Replace or remove the unreadable ones, or put the original vault.key back in the server's home."
            ),
        )
    count = await home.vault.rotate()
    await home.audit.commit(Change(actor, "vault.rotate", "vault.key", {"secrets": count}))
    return count


def _parsed(name: str) -> tuple[Purpose, dict[str, str]]:
    matches = ((purpose, re.fullmatch(pattern, name, re.DOTALL)) for purpose, pattern in NAMES.items())
    return next((purpose, match.groupdict()) for purpose, match in matches if match)
