"""One real call to a model, so that an administrator learns now what a session would learn later."""

import asyncio
from contextlib import aclosing

from forgeworks.core.errors import Invalid
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, require_admin
from forgeworks.models import failures
from forgeworks.models.administration import ModelAdministration, checked_provider
from forgeworks.models.configuration import LONGEST_CHAIN, Chain, Format, ProviderSetting
from forgeworks.models.gateway import Call, Gateway
from forgeworks.models.providers import VENDORS, Link, checked_key, parse_link, stored_provider
from forgeworks.models.routing import Route, Router, Routing
from forgeworks.models.spend.ledger import Payer
from forgeworks.models.wires.chat import CHAT

PATIENCE_SECONDS = 120
QUESTION = {"messages": [{"role": "user", "content": "Reply with one word: ready"}], "stream": True}
WHAT_TO_MEND: dict[type[failures.ModelFailure], str] = {
    failures.BadKey: _("Copy the whole key again, and check that it is this vendor's."),
    failures.Rejected: _("Check the model's name, that the key may use it, and the address if you gave one."),
    failures.OutOfCredit: _("Add credit at the vendor, then try again."),
    failures.QuotaExhausted: _("The key has used up its quota. Raise it at the vendor, or use another key."),
    failures.RateLimited: _("The key works, but is at its rate limit. Try again in a minute."),
    failures.Overloaded: _("Check the address, and that this server can reach it. Then try again."),
}


class Trials:
    def __init__(self, router: Router, gateway: Gateway, administration: ModelAdministration) -> None:
        self._router = router
        self._gateway = gateway
        self._administration = administration

    async def try_out(self, actor: Person, link: str) -> None:
        require_admin(actor)
        routing, (name, model) = await self._router.current(), parse_link(link)
        await self._call(actor, Link(routing.provider(name), model), routing)

    async def connect(
        self,
        actor: Person,
        *,
        provider: str,
        model: str,
        key: str,
        base_url: str | None,
        formats: list[Format] | None,
        paid: bool | None,
    ) -> str:
        """Only once it has answered, store the provider and put the model first in the default chain."""
        require_admin(actor)
        routing, name, model, key = (
            await self._router.current(),
            provider.strip().lower(),
            model.strip(),
            checked_key(key, "key"),
        )
        model = model.removeprefix(f"{name}:")
        if key or base_url or formats or name not in routing.providers:
            setting = _setting(name, base_url, formats, paid, routing)
            if name in VENDORS and not (key or base_url):
                raise Invalid(_("{provider} needs an API key.", provider=name))
            await self._call(actor, Link(stored_provider(name, setting, key), model), routing)
            await self._administration.store_provider(actor, name, setting, key)
        else:
            await self._call(actor, Link(routing.providers[name], model), routing)
        await self._put_first(actor, link := f"{name}:{model}", routing)
        return link

    async def _put_first(self, actor: Person, link: str, routing: Routing) -> None:
        chain = routing.configuration.chains.get("default", Chain())
        others = [
            each
            for each in chain.links or routing.links_from_environment
            if each != link and parse_link(each)[0] in routing.providers
        ]
        await self._administration.set_chain(
            actor, "default", chain.model_copy(update={"links": [link, *others][:LONGEST_CHAIN]})
        )

    async def _call(self, actor: Person, link: Link, routing: Routing) -> None:
        if not link.provider.wire_for(CHAT):
            raise Invalid(
                _("{name} speaks neither Chat Completions nor Anthropic Messages.", name=link.provider.name)
            )
        call = Call(
            Payer(actor.id, actor.key_id), CHAT, QUESTION, Route([link], "stop", routing.configuration)
        )
        try:
            async with asyncio.timeout(PATIENCE_SECONDS), aclosing(self._gateway.ask(link, call)) as frames:
                async for _frame in frames:
                    pass
        except TimeoutError:
            cause = _("{model} said nothing for {seconds:g} s.", model=link, seconds=PATIENCE_SECONDS)
            raise failures.TimedOut(cause, WHAT_TO_MEND[failures.Overloaded]) from None
        except failures.ModelFailure as failure:
            raise type(failure)(failure.cause, WHAT_TO_MEND.get(type(failure), failure.next_step)) from None


def _setting(
    name: str, base_url: str | None, formats: list[Format] | None, paid: bool | None, routing: Routing
) -> ProviderSetting:
    """A new key for a provider that is set up goes to the address that it already has."""
    known, stored = routing.providers.get(name), routing.configuration.providers.get(name)
    if base_url or not known:
        return checked_provider(name, base_url, formats, paid)
    return checked_provider(name, known.base_url, formats or (stored.formats if stored else None), known.paid)
