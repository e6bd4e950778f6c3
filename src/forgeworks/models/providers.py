"""Where models are served."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from forgeworks.core.errors import Invalid
from forgeworks.core.translations import _
from forgeworks.models.configuration import LOCAL, LocalSetting, ProviderSetting
from forgeworks.models.wires import Wire
from forgeworks.models.wires.chat import CHAT, ChatCompletions
from forgeworks.models.wires.gemini import GEMINI, GeminiChat
from forgeworks.models.wires.messages import MESSAGES
from forgeworks.models.wires.responses import RESPONSES

WIRES: dict[str, Wire] = {wire.name: wire for wire in (CHAT, RESPONSES, MESSAGES, GEMINI)}


class Vendor(NamedTuple):
    base_url: str
    wires: tuple[Wire, ...] = (CHAT,)
    paid: bool = True


VENDORS = {
    "openai": Vendor("https://api.openai.com/v1", (CHAT, RESPONSES)),
    "anthropic": Vendor("https://api.anthropic.com", (MESSAGES,)),
    "gemini": Vendor("https://generativelanguage.googleapis.com", (GEMINI, GeminiChat())),
    "openrouter": Vendor("https://openrouter.ai/api/v1"),
    "groq": Vendor("https://api.groq.com/openai/v1"),
    "ollama": Vendor("http://127.0.0.1:11434/v1", paid=False),
}
OPENAIS_OWN_CHAT = ChatCompletions("max_completion_tokens")  # its reasoning models refuse the older name


@dataclass(frozen=True)
class Provider:
    name: str
    base_url: str
    wires: tuple[Wire, ...]
    paid: bool
    key: str = field(default="", repr=False)
    local: LocalSetting | None = None

    def wire_for(self, asked: Wire) -> Wire | None:
        """The format to speak to it for a call that came in `asked`. Only chat completions is translated."""
        if asked is CHAT and urlsplit(self.base_url).hostname == "api.openai.com":
            return OPENAIS_OWN_CHAT
        spoken = {wire.name: wire for wire in self.wires}
        return spoken.get(asked.name) or (spoken.get(MESSAGES.name) if asked is CHAT else None)


@dataclass(frozen=True)
class Link:
    provider: Provider
    model: str
    agents_choice: bool = False  # the chain has nothing for this agent, so it names its own model

    def __str__(self) -> str:
        return f"{self.provider.name}:{self.model}"

    @property
    def rests_as(self) -> str:
        return f"{self.provider.name}:*" if self.agents_choice else str(self)


def providers_in(environment: Mapping[str, str]) -> dict[str, Provider]:
    """Those with a key or an address in their usual variables, and those that need neither."""
    found = {}
    for name, vendor in VENDORS.items():
        key_name, url_name = f"{name.upper()}_API_KEY", f"{name.upper()}_BASE_URL"
        key, base_url = (
            checked_key(environment.get(key_name, ""), key_name),
            environment.get(url_name, "").strip(),
        )
        if key or base_url or not vendor.paid:
            found[name] = Provider(
                name, checked_url(base_url or vendor.base_url, url_name), vendor.wires, vendor.paid, key
            )
    return found


def stored_provider(name: str, setting: ProviderSetting, key: str) -> Provider:
    wires = tuple(WIRES[each] for each in setting.formats) if setting.formats else VENDORS[name].wires
    return Provider(name, setting.base_url, wires, setting.paid, key)


def local_provider(model: LocalSetting) -> Provider:
    host = model.url if model.engine == "ollama" else "http://localhost"  # llama-server is on a unix socket
    return Provider(LOCAL, f"{host}/v1", (CHAT,), paid=False, local=model)


def checked_key(key: str, name: str) -> str:
    if not (key.strip().isascii() and key.strip().isprintable()):
        raise Invalid(_("{name} holds a character that no key has.", name=name), _("Copy it again."))
    return key.strip()


def checked_url(url: str, name: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url := url.strip().rstrip("/"))
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return url
    raise Invalid(_("{name} is not an http:// or https:// address.", name=name))


def parse_link(text: str) -> tuple[str, str]:
    provider, _colon, model = (part.strip() for part in text.partition(":"))
    if not (provider and model):
        raise Invalid(_("{link} is not provider:model.", link=repr(text)))
    return provider.lower(), model
