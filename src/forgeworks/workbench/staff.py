"""Change someone's account and, when they have left, end whatever runs in their name."""

from forgeworks.guards.access.people import AccountChange, People
from forgeworks.guards.access.roles import Person
from forgeworks.sessions.agents.subscriptions import Subscriptions
from forgeworks.sessions.steering import Steering
from forgeworks.workbench.terminal import Terminal


class Staff:
    def __init__(
        self, people: People, steering: Steering, terminal: Terminal, subscriptions: Subscriptions
    ) -> None:
        self._people = people
        self._steering = steering
        self._terminal = terminal
        self._subscriptions = subscriptions

    async def change(self, actor: Person, username: str, change: AccountChange) -> Person:
        """Their editors and previews end by themselves, and their queued messages fail, for want of a role."""
        person = await self._people.change(actor, username, change)
        if not person.is_active:
            await self._steering.cancel_turns_of(person, actor)
            await self._terminal.stop_commands_of(person)
            await self._subscriptions.forget_all_of(person)
        return person
