"""What an administrator has said about providers, chains, prices and caps."""

from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

TaskClass = Literal["brain", "classification", "summaries", "light_chat", "heavy_reasoning", "coding"]
ChainName = Literal["default", TaskClass]
CHAIN_NAMES: tuple[ChainName, ...] = get_args(ChainName)
Format = Literal["chat", "responses", "messages", "gemini"]
NoCredit = Literal["subscription", "skip_paid", "stop"]
LOCAL = "local"
LONGEST_CHAIN = 20
Dollars = Annotated[Decimal, Field(ge=0, le=10**9)]


class ProviderSetting(BaseModel):
    base_url: str
    formats: list[Format] | None  # None for a known vendor's own
    paid: bool
    revision: float  # moves with the key, which is in the vault


class Chain(BaseModel):
    """A person's subscription first, where there is one; then the links in order."""

    model_config = ConfigDict(extra="forbid")

    links: list[str] = Field(default=[], max_length=LONGEST_CHAIN)
    subscription: bool = True
    at_limit: Literal["paid", "wait"] = "paid"
    no_credit: NoCredit = "subscription"


class Price(BaseModel):
    """US dollars for a million tokens."""

    model_config = ConfigDict(extra="forbid")

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None


class _LocalModel(BaseModel, frozen=True):
    name: str
    source: str
    served_as: str = LOCAL  # its name inside the engine

    @property
    def link(self) -> str:
        return f"{LOCAL}:{self.name}"


class LlamaModel(_LocalModel, frozen=True):
    engine: Literal["llama.cpp"] = "llama.cpp"
    program: Path
    file: Path


class OllamaModel(_LocalModel, frozen=True):
    engine: Literal["ollama"] = "ollama"
    url: str


LocalSetting = LlamaModel | OllamaModel


class ModelConfiguration(BaseModel):
    local: LocalSetting | None = None
    providers: dict[str, ProviderSetting] = {}
    chains: dict[ChainName, Chain] = {}
    prices: dict[str, Price] = {}
    caps: dict[str, Dollars] = {}  # by account: "all", "project:ID" or "key:ID"
