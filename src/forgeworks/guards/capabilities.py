"""Everything that an agent can ask the platform to do goes through one dispatcher."""

from collections.abc import Awaitable, Callable, Container
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any, Generic, Literal, Protocol, TypeVar

from pydantic import BaseModel, JsonValue, ValidationError

from forgeworks.core.errors import Problem
from forgeworks.guards.decisions import Asker, Decisions, Request

READ_CHECKOUT, WRITE_CHECKOUT = "repository.read", "repository.write"
Status = Literal["ok", "failed", "timed_out", "refused", "waiting", "cancelled", "interrupted"]


class Risk(Enum):
    READS = auto()
    CONFINED = auto()  # changes nothing outside the session's own sandbox
    EFFECT = auto()  # reaches the outside world, so each use needs a decision


class Caller(Protocol):
    @property
    def asker(self) -> Asker: ...


CallerT = TypeVar("CallerT", bound=Caller)
ArgumentsT = TypeVar("ArgumentsT", bound=BaseModel)
Withheld = Callable[[CallerT, str], Awaitable[str | None]]  # why a caller lacks a permission, if it does


@dataclass(frozen=True)
class Outcome:
    output: str
    status: Status = "ok"
    exit_code: int | None = None


@dataclass(frozen=True)
class Capability(Generic[CallerT, ArgumentsT]):
    name: str
    description: str
    risk: Risk
    arguments: type[ArgumentsT]
    run: Callable[[CallerT, ArgumentsT], Awaitable[Outcome]]
    needs_checkout: bool = False
    in_sandbox: bool = False  # one of the built-in agent's hands; an outside agent brings its own
    permission: str | None = None  # what a skill must have been granted, to use it

    @cached_property
    def schema(self) -> dict[str, Any]:
        schema = self.arguments.model_json_schema()
        for part in (schema, *schema["properties"].values()):
            part.pop("title", None)  # a model pays for every word, on every request
        return schema


def tool_name(capability: str) -> str:
    """Providers refuse a dot in a tool's name."""
    return capability.replace(".", "_")


class Dispatcher(Generic[CallerT]):
    def __init__(
        self,
        decisions: Decisions,
        authorise: Callable[[CallerT], Awaitable[object]],
        withheld: Withheld[CallerT],
    ) -> None:
        """Both are asked before every call. `authorise` raises once the caller may no longer execute."""
        self.withheld = withheld
        self._decisions = decisions
        self._authorise = authorise
        self._capabilities: dict[str, Capability[CallerT, Any]] = {}

    def register(self, *capabilities: Capability[CallerT, Any]) -> None:
        self._capabilities |= {tool_name(capability.name): capability for capability in capabilities}

    def offered_to(self, caller: CallerT) -> dict[str, Capability[CallerT, Any]]:
        has_checkout = caller.asker.project_id is not None
        return {
            name: each for name, each in self._capabilities.items() if has_checkout or not each.needs_checkout
        }

    async def call(
        self, caller: CallerT, name: str, arguments: JsonValue, among: Container[str] | None = None
    ) -> Outcome:
        await self._authorise(caller)
        offered = {
            tool: each for tool, each in self.offered_to(caller).items() if among is None or tool in among
        }
        if name not in offered:
            return Outcome(
                f"There is no tool {name!r}. The tools are: {', '.join(offered) or 'none'}.", "refused"
            )
        capability = offered[name]
        if capability.permission and (why := await self.withheld(caller, capability.permission)):
            return Outcome(why, "refused")
        try:
            parsed = capability.arguments.model_validate(arguments)
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, fault['loc'])) or 'arguments'}: {fault['msg']}"
                for fault in error.errors()
            )
            return Outcome(f"Invalid arguments. {'; '.join(faults)}.", "refused")
        if capability.risk is Risk.EFFECT:
            request = Request(action=capability.name, details=parsed.model_dump(mode="json"))
            if not await self._decisions.use_approval(caller.asker.stream, request):
                if not await self._decisions.ask(caller.asker, request):
                    return Outcome("Too many decisions are already waiting in this session.", "refused")
                return Outcome("Not done yet: a person has been asked to approve this.", "waiting")
        try:
            return await capability.run(caller, parsed)
        except Problem as problem:
            return Outcome(str(problem), "failed")
