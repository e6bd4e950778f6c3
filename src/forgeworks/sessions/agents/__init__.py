"""An agent takes a turn and yields events."""

from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Protocol

from forgeworks.core.events.event import Event
from forgeworks.guards.access.roles import Person
from forgeworks.guards.decisions import Asker
from forgeworks.models.configuration import TaskClass
from forgeworks.models.routing import Route, Routing
from forgeworks.models.spend.ledger import Payer
from forgeworks.sessions.directory import Session
from forgeworks.sessions.events import Input, Resumption


@dataclass(frozen=True)
class Turn:
    session: Session
    number: int
    prompt: Input
    person: Person
    resumed: Resumption | None = None
    on_subscription: bool = False

    @property
    def asker(self) -> Asker:
        return Asker(self.session.stream, self.project_id, self.person)

    @property
    def agent(self) -> str:
        return self.session.standing.acting or self.session.standing.agent

    @property
    def project_id(self) -> int | None:
        return self.session.project_id

    @property
    def payer(self) -> Payer:
        return Payer(self.person.id, self.person.key_id, self.project_id, self.session.id, self.number)


class Agent(Protocol):
    name: str

    def check_installed(self) -> None:
        """Raise a Problem that says how to install it, unless it is."""

    def route(self, routing: Routing, task: TaskClass) -> Route:
        """The models that it would use through the gateway. Raises NoModel, saying what to set."""

    def respond(self, turn: Turn) -> AsyncGenerator[Event]:
        """Each event other than text is on disk before the generator goes on."""


def task_of(session: Session) -> TaskClass:
    return "light_chat" if session.project_id is None else "coding"
