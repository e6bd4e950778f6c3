"""Change providers, chains and prices while the server runs."""

import re
import time
from collections.abc import Callable

from pydantic import BaseModel

from forgeworks.core.configuration import Stored
from forgeworks.core.database import Transaction
from forgeworks.core.errors import Invalid, NotFound
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, require_admin
from forgeworks.guards.audit import Audit, Change, bare_address
from forgeworks.guards.vault import Vault
from forgeworks.models.configuration import (
    CHAIN_NAMES,
    LOCAL,
    Chain,
    ChainName,
    Format,
    ModelConfiguration,
    Price,
    ProviderSetting,
)
from forgeworks.models.providers import VENDORS, checked_key, checked_url, parse_link
from forgeworks.models.rests import Rest, Rests
from forgeworks.models.routing import Router, key_name

PROVIDER_NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
Edit = Callable[[ModelConfiguration], object]


class ProviderView(BaseModel):
    name: str
    base_url: str
    formats: list[str]
    paid: bool
    has_key: bool
    stored: bool


class Overview(BaseModel):
    providers: list[ProviderView]
    chains: dict[ChainName, Chain]
    stored_chains: dict[ChainName, Chain]  # as they were set, before anything is inherited
    prices: dict[str, Price]
    resting: list[Rest]


class ModelAdministration:
    def __init__(
        self,
        audit: Audit,
        stored: Stored[ModelConfiguration],
        vault: Vault,
        router: Router,
        rests: Rests,
    ) -> None:
        self._audit = audit
        self._stored = stored
        self._vault = vault
        self._router = router
        self._rests = rests

    async def overview(self, actor: Person) -> Overview:
        require_admin(actor)
        routing = await self._router.current()
        providers = [
            ProviderView(
                name=name,
                base_url=provider.base_url,
                formats=[wire.name for wire in provider.wires],
                paid=provider.paid,
                has_key=bool(provider.key),
                stored=name in routing.configuration.providers,
            )
            for name, provider in routing.providers.items()
        ]
        return Overview(
            providers=providers,
            chains={name: routing.chain(name) for name in CHAIN_NAMES},
            stored_chains=routing.configuration.chains,
            prices=routing.configuration.prices,
            resting=[rest for rest in (await self._rests.current()).values() if rest.is_a_model],
        )

    async def set_provider(
        self,
        actor: Person,
        name: str,
        *,
        key: str,
        base_url: str | None,
        formats: list[Format] | None,
        paid: bool | None,
    ) -> None:
        """Replaces the key too, so that an old one is never sent to a new address."""
        require_admin(actor)
        name = name.strip().lower()
        await self.store_provider(actor, name, checked_provider(name, base_url, formats, paid), key)

    async def replace_key(self, actor: Person, name: str, key: str) -> None:
        setting = (await self._stored.get()).providers[name]
        await self.store_provider(actor, name, setting.model_copy(update={"revision": time.time()}), key)

    async def store_provider(self, actor: Person, name: str, setting: ProviderSetting, key: str) -> None:
        require_admin(actor)
        key = checked_key(key, "key")
        details = {"base_url": bare_address(setting.base_url), "paid": setting.paid, "has_key": bool(key)}
        change = Change(actor, "provider.set", name, details)
        await self._change_provider(change, key, lambda stored: stored.providers.update({name: setting}))

    async def remove_provider(self, actor: Person, name: str) -> None:
        require_admin(actor)
        if name not in (await self._stored.get()).providers:
            raise NotFound(_("No provider named {name} is stored.", name=name))
        change = Change(actor, "provider.remove", name)
        await self._change_provider(change, "", lambda stored: stored.providers.pop(name, None))

    async def set_chain(self, actor: Person, name: ChainName, chain: Chain) -> None:
        require_admin(actor)
        routing = await self._router.current()
        links = [parse_link(link) for link in chain.links]
        for provider, _model in links:
            routing.provider(provider)
        chain = chain.model_copy(update={"links": [":".join(link) for link in links]})
        change = Change(actor, "chain.set", name, chain.model_dump())
        await self._change(change, lambda stored: stored.chains.update({name: chain}))

    async def set_price(self, actor: Person, link: str, price: Price | None) -> None:
        require_admin(actor)
        link = ":".join(parse_link(link))
        if price:
            change = Change(actor, "price.set", link, price.model_dump(mode="json", exclude_none=True))
            await self._change(change, lambda stored: stored.prices.update({link: price}))
        else:
            await self._change(
                Change(actor, "price.remove", link), lambda stored: stored.prices.pop(link, None)
            )

    async def end_rests(self, actor: Person) -> None:
        require_admin(actor)
        await self._audit.commit(Change(actor, "rests.end", "models"), self._rests.end_in)

    async def _change(self, change: Change, edit: Edit) -> None:
        await self._audit.commit(change, lambda transaction: self._stored.change_in(transaction, edit))

    async def _change_provider(self, change: Change, key: str, edit: Edit) -> None:
        def store(transaction: Transaction) -> None:
            self._stored.change_in(transaction, edit)
            self._vault.put_in(transaction, key_name(change.subject), key or None)
            self._rests.end_in(transaction, f"{change.subject}:")

        await self._audit.commit(change, store)


def checked_provider(
    name: str, base_url: str | None, formats: list[Format] | None, paid: bool | None
) -> ProviderSetting:
    if not PROVIDER_NAME.fullmatch(name):
        raise Invalid(_("A provider's name has up to 40 letters, digits, - and _."))
    if name == LOCAL:
        raise Invalid(_("The name `local` is kept for the local model."), _("Choose another name."))
    vendor = VENDORS.get(name)
    return ProviderSetting(
        base_url=checked_url(base_url or (vendor.base_url if vendor else ""), "base_url"),
        formats=formats or (None if vendor else ["chat"]),
        paid=(vendor is None or vendor.paid) if paid is None else paid,
        revision=time.time(),
    )
