"""The platform's capabilities, as an agent in a sandbox may use them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import JsonValue

from forgeworks.core.errors import Problem
from forgeworks.core.redaction import Redactor
from forgeworks.guards.capabilities import Capability, Dispatcher, Outcome
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.outputs import LONGEST_INLINE, shorten

SOCKET = "/run/forgeworks/mcp.sock"
SERVER = {"name": "forgeworks", "command": "socat", "args": ["-", f"UNIX-CONNECT:{SOCKET}"], "env": []}


class PlatformTools:
    """One agent process's. No key is involved: only that process's sandbox has the socket."""

    def __init__(self, dispatcher: Dispatcher[Turn], redactor: Redactor, first_turn: Turn) -> None:
        self._dispatcher = dispatcher
        self._redactor = redactor
        self._turn: Turn | None = None
        self.offered: dict[str, Capability[Turn, Any]] = {
            name: each for name, each in dispatcher.offered_to(first_turn).items() if not each.in_sandbox
        }

    @contextmanager
    def open_for(self, turn: Turn) -> Iterator[None]:
        """Calls pass only during a turn, so that nothing left running in a sandbox acts for a person."""
        self._turn = turn
        try:
            yield
        finally:
            self._turn = None

    async def call(self, name: str, arguments: JsonValue) -> Outcome:
        if (turn := self._turn) is None:
            return Outcome("A sandbox reaches the platform only during a turn.", "refused")
        try:
            outcome = await self._dispatcher.call(turn, name, arguments, among=self.offered)
        except Problem as problem:
            outcome = Outcome(str(problem), "refused")
        # The log, which cleans what the built-in agent reads, is not on this path.
        output = self._redactor.redact(outcome.output, turn.session.id)
        return Outcome(shorten(output, LONGEST_INLINE), outcome.status)
