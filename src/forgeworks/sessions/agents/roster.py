"""The agents that this server has."""

from collections.abc import Sequence
from typing import Literal

from forgeworks.core.errors import Invalid, Problem
from forgeworks.core.translations import _
from forgeworks.sessions.agents import Agent
from forgeworks.sessions.agents.outside.pool import Pool
from forgeworks.sessions.events import AUTO

BUILT_IN = "octopus"
Place = Literal["sandbox", "capability_gateway"]


class Roster:
    def __init__(self, agents: Sequence[Agent], pool: Pool) -> None:
        self._agents = {agent.name: agent for agent in agents}
        self._pool = pool
        self.names = list(self._agents)

    def known(self, typed: str) -> str:
        """An agent's name, or `auto`, as it is stored."""
        name = typed.strip().lower()
        return name if name == AUTO else self.named(name).name

    def named(self, name: str) -> Agent:
        if name not in self._agents:
            raise Invalid(
                _("There is no agent named {name}.", name=name),
                _("Choose one of: {names}.", names=", ".join([*self._agents, AUTO])),
            )
        return self._agents[name]

    def is_installed(self, name: str) -> bool:
        try:
            self.named(name).check_installed()
        except Problem:
            return False
        return True

    async def release(self, session_id: str, *, keep: str | None = None) -> None:
        """End the process that any agent but `keep` has in a session."""
        await self._pool.release(session_id, keep=keep)


def place_of(agent: str) -> Place:
    """The built-in agent runs in the server, and acts only through capabilities."""
    return "capability_gateway" if agent == BUILT_IN else "sandbox"
