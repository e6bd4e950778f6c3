"""Decide which models a call may go to, from the environment and the stored configuration."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from forgeworks.core.configuration import Stored
from forgeworks.core.errors import Invalid, Unavailable
from forgeworks.core.redaction import Redactor
from forgeworks.core.translations import _
from forgeworks.guards.vault import Vault
from forgeworks.models.configuration import CHAIN_NAMES, LOCAL, Chain, ChainName, ModelConfiguration, NoCredit
from forgeworks.models.failures import NoModel, Rejected
from forgeworks.models.providers import (
    VENDORS,
    Link,
    Provider,
    local_provider,
    parse_link,
    providers_in,
    stored_provider,
)
from forgeworks.models.wires import Wire
from forgeworks.models.wires.chat import CHAT


class Route(NamedTuple):
    links: list[Link]
    no_credit: NoCredit
    configuration: ModelConfiguration


@dataclass(frozen=True)
class Routing:
    """How things stand at one moment."""

    configuration: ModelConfiguration
    providers: dict[str, Provider]
    links_from_environment: list[str]

    def chain(self, name: ChainName) -> Chain:
        """A class with no chain of its own has the default one; a chain with no links, the default's links."""
        chains = self.configuration.chains
        default = chains.get("default") or Chain()
        own = chains.get(name, default)
        links = own.links or default.links or self.links_from_environment
        if local := self.configuration.local:
            # It ends the default chain unless that places it. Any `local:` link means the current model.
            last = [] if own.links and own is not default else [local.link]
            placed = [local.link if link.startswith(f"{LOCAL}:") else link for link in links]
            links = list(dict.fromkeys(placed + last))
        return own.model_copy(update={"links": links})

    def provider(self, name: str) -> Provider:
        if name not in self.providers:
            raise Invalid(
                _("The provider {provider} is not set up.", provider=name),
                _("Add it first, or choose one of: {names}.", names=", ".join(self.providers)),
            )
        return self.providers[name]

    def links(self, name: ChainName) -> list[Link]:
        named = map(parse_link, self.chain(name).links)
        return [
            Link(self.providers[provider], model) for provider, model in named if provider in self.providers
        ]

    def for_task(self, wire: Wire, name: ChainName) -> Route:
        if links := [link for link in self.links(name) if link.provider.wire_for(wire)]:
            return Route(links, self.chain(name).no_credit, self.configuration)
        raise self._nothing_serves(wire, name)

    def for_agent(self, wire: Wire, name: ChainName, its_choice: str = "") -> Route:
        """The chain decides. Only where it has nothing in the agent's format does its own choice count."""
        try:
            return self.for_task(wire, name)
        except NoModel:
            if wire is CHAT or wire.maker not in self.providers:
                raise
            link = Link(self.providers[wire.maker], its_choice, agents_choice=True)
            return Route([link], self.chain(name).no_credit, self.configuration)

    def for_model(self, wire: Wire, model: str) -> Route:
        """`model` is a chain's name, provider:model, or a model of the chain or of the format's maker."""
        if model in CHAIN_NAMES:
            return self.for_task(wire, model)
        provider, _colon, bare = model.partition(":")
        if provider in self.providers or provider in VENDORS:
            links = [Link(self.providers[provider], bare)] if provider in self.providers else []
        else:
            makers = [Link(self.providers[wire.maker], model)] if wire.maker in self.providers else []
            links = [link for link in self.links("default") if link.model == model] or makers
        if links := [link for link in links if link.provider.wire_for(wire)]:
            return Route(links, "subscription", self.configuration)
        raise Rejected(_("No provider serves {model} here.", model=model), _("Ask for the model `default`."))

    def _nothing_serves(self, wire: Wire, name: ChainName) -> NoModel:
        unset = [
            provider
            for provider, _model in map(parse_link, self.chain(name).links)
            if provider not in self.providers and provider != LOCAL
        ]
        if wire is CHAT and not unset:
            return NoModel(
                _("No model is configured."),
                _(
                    "An administrator connects one in Settings, under Models. Or start the server with "
                    "FORGEWORKS_MODEL=openai:MODEL and OPENAI_API_KEY, or the like for another vendor. "
                    "Or, with no key at all, run: forgeworks models local"
                ),
            )
        provider = unset[0] if wire is CHAT else wire.maker
        if provider not in VENDORS:
            return NoModel(
                _("The chain names an unknown provider, {provider}.", provider=provider),
                _("Choose one of: {names}.", names=", ".join(VENDORS | self.providers)),
            )
        return NoModel(
            _("No {provider} model is configured.", provider=provider),
            _(
                "An administrator connects one in Settings, under Models. Or start the server with {variable}, "
                "and {provider}:MODEL in FORGEWORKS_MODEL.",
                variable=f"{provider.upper()}_API_KEY",
                provider=provider,
            ),
        )


class Router:
    def __init__(
        self,
        stored: Stored[ModelConfiguration],
        vault: Vault,
        redactor: Redactor,
        chain: str,
        environment: Mapping[str, str],
    ) -> None:
        self._stored = stored
        self._vault = vault
        self._from_environment = providers_in(environment)
        self._routing: Routing | None = None
        try:
            self._links = [":".join(parse_link(link)) for link in chain.split(",") if link.strip()]
        except Invalid as fault:
            raise Invalid(f"FORGEWORKS_MODEL: {fault}") from None
        for provider in self._from_environment.values():
            redactor.learn(provider.key)

    async def current(self) -> Routing:
        configuration = await self._stored.get()
        if self._routing is None or self._routing.configuration is not configuration:
            providers = self._from_environment | await self._stored_providers(configuration)
            if configuration.local:
                providers[LOCAL] = local_provider(configuration.local)
            self._routing = Routing(configuration, providers, self._links)
        return self._routing

    async def _stored_providers(self, configuration: ModelConfiguration) -> dict[str, Provider]:
        providers = {}
        for name, setting in configuration.providers.items():
            try:
                key = await self._vault.reveal(key_name(name)) or ""
            except Unavailable:
                continue  # as good as unset; `forgeworks doctor` names it, and the others go on working
            providers[name] = stored_provider(name, setting, key)
        return providers


def key_name(provider: str) -> str:
    return f"provider/{provider}/key"
