"""The FORGEWORKS_* environment variables."""

import re
from decimal import Decimal
from pathlib import Path

from pydantic import AnyHttpUrl, Field, PositiveFloat, PositiveInt, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from forgeworks.core.errors import Invalid

# The second is for a mirror of the hub that lacks the first.
DEFAULT_EMBEDDERS = (
    "ibm-granite/granite-embedding-107m-multilingual,"
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
)
HUB_NAME = r"\w[\w.-]*/\w[\w.-]*"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FORGEWORKS_", env_ignore_empty=True, str_strip_whitespace=True, frozen=True
    )

    home: Path = Path("~/.local/share/forgeworks")
    database_url: str | None = Field(default=None, repr=False)
    public_url: AnyHttpUrl | None = None
    worker: str = "main"
    password_memory_mb: int = Field(default=64, ge=1, le=4096)

    model: str = ""
    model_timeout_seconds: PositiveFloat = 300
    monthly_cap_usd: Decimal | None = Field(default=None, ge=0, le=10**9)
    context_tokens: int = Field(default=100_000, ge=2_000)
    local_context_tokens: int = Field(default=32_768, ge=512)
    local_idle_seconds: PositiveFloat = 600

    memory_summaries: bool = True
    memory_quiet_seconds: float = Field(default=300, ge=0, le=10**6)

    embedder: str = DEFAULT_EMBEDDERS
    embedder_idle_seconds: PositiveFloat = 1_800

    agents_dir: Path | None = None
    max_agents: PositiveInt = 8
    agent_idle_seconds: PositiveFloat = 600

    skills_home: Path | None = None

    github_url: AnyHttpUrl = AnyHttpUrl("https://github.com")
    github_api_url: AnyHttpUrl | None = None
    github_token: str | None = Field(default=None, repr=False, pattern=r"^[!-~]*$")

    code_server_dir: Path | None = None
    sandbox_domain: str | None = Field(default=None, pattern=r"^[a-z0-9-]+(\.[a-z0-9-]+)*$")
    # These three hold for previews too.
    max_editors: PositiveInt = 8
    editor_hours: float = Field(default=8, gt=0, le=24 * 365)
    editor_start_seconds: PositiveFloat = 45

    private_hosts: str = ""
    command_timeout_seconds: PositiveFloat = 600
    sandbox_memory_mb: int = Field(default=4096, ge=64)
    sandbox_processes: int = Field(default=1024, ge=16)
    sandbox_file_mb: PositiveInt = 4096
    sandbox_output_mb: PositiveInt = 8

    @field_validator("home", "skills_home", "agents_dir", "code_server_dir")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().resolve()

    @field_validator("embedder")
    @classmethod
    def _folder_or_hub_names(cls, value: str) -> str:
        if value.lower() == "off":
            return "off"
        if value.startswith(("/", "~/")) or re.fullmatch(rf"{HUB_NAME}(\s*,\s*{HUB_NAME})*", value, re.ASCII):
            return value
        raise ValueError("give OWNER/MODEL on the hub, the full path of a folder, or off")


def load_settings() -> Settings:
    """Read the environment, and make the home if it is new."""
    try:
        settings = Settings()
    except ValidationError as error:
        faults = (f"FORGEWORKS_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors())
        raise Invalid(" ".join(faults)) from None
    try:
        settings.home.mkdir(parents=True, exist_ok=True)
        settings.home.chmod(0o700)
    except OSError as error:
        raise Invalid(
            f"Cannot use {settings.home} as the home: {error.strerror}.",
            "Set FORGEWORKS_HOME to a folder of your own.",
        ) from None
    return settings
