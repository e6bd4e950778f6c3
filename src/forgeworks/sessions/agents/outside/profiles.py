"""All that differs between one outside agent and another."""

from pathlib import PurePosixPath
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, InstanceOf, model_validator

from forgeworks.core.translations import _
from forgeworks.models.configuration import Format, TaskClass
from forgeworks.models.failures import NoModel
from forgeworks.models.providers import WIRES
from forgeworks.models.routing import Route, Routing
from forgeworks.models.wires import Wire


class OwnLoginOnly(NoModel):
    """No model that an administrator connects would help."""


def _under_home(path: str) -> str:
    if not PurePosixPath(path).name or path.startswith(("/", "~")) or ".." in PurePosixPath(path).parts:
        raise ValueError("give a file's path from the agent's home, such as .config/agent.json")
    return path


HomePath = Annotated[str, AfterValidator(_under_home)]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


class Setup(BaseModel):
    """Files are written under HOME at each start. One that begins with #! can be run."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    environment: dict[Variable, str] = {}
    files: dict[HomePath, str] = {}


class ThroughGateway(Setup):
    """{url}, {key} and {model} are filled in. Where the agent may choose its model, lines with {model} go."""

    format: Format


class Subscription(Setup):
    """How the agent takes a person's own login: as a variable, or as a JSON file under HOME."""

    variable: Variable | None = None
    file: HomePath | None = None
    hosts: list[str]  # the vendor's, which it may reach with no decision
    how_to: InstanceOf[str]  # a plain `str` field would copy a phrase, and lose its translation
    terms: str

    @model_validator(mode="after")
    def _takes_a_login(self) -> Self:
        if not (self.variable or self.file):
            raise ValueError("name the variable or the file in which the agent takes a login")
        return self


class Profile(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(pattern=r"^[a-z][a-z0-9-]{0,39}$")
    # From npm. With none, the operator installs the program.
    package: str | None = Field(default=None, pattern=r"^(@[\w.-]+/)?\w[\w.-]*$")
    version: str | None = Field(default=None, pattern=r"^\d+\.\d+\.\d+[\w.+-]*$")
    command: list[str] = Field(min_length=1)
    setup: Setup = Setup()
    # Shell whose output ends a file under HOME. When the output changes, the agent is started again.
    appended: dict[HomePath, str] = {}
    gateway: ThroughGateway | None = None
    subscription: Subscription | None = None
    # The mode in which it asks for no permissions: the sandbox is the boundary.
    unattended_mode: str | None = None
    session_options: dict[str, Any] = {}
    # The result to give for each request of the vendor's own, on which the agent would wait for ever.
    answers: dict[str, dict[str, Any]] = {}

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if bool(self.package) != bool(self.version):
            raise ValueError("give package and version together")
        if not (self.gateway or self.subscription):
            raise ValueError("give it a way to a model: a gateway table, a subscription table, or both")
        return self

    @property
    def wire(self) -> Wire | None:
        return WIRES[self.gateway.format] if self.gateway else None

    def route(self, routing: Routing, task: TaskClass) -> Route:
        if self.wire is None:
            raise OwnLoginOnly(
                _(
                    "{agent} runs only on a person's own login, in a session that is theirs alone.",
                    agent=self.name,
                ),
                _(
                    "Add yours in Settings, under Account, or with: {command}",
                    command=f"fwx subscription add {self.name}",
                ),
            )
        return routing.for_agent(self.wire, task)
