"""A turn acts for a person, and only for as long as that person could still ask for it."""

from forgeworks.guards.access.keys import Keys
from forgeworks.guards.access.roles import Person
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.directory import Directory, Session


class Authority:
    def __init__(self, directory: Directory, keys: Keys) -> None:
        self._directory = directory
        self._keys = keys

    async def check(self, turn: Turn) -> Session:
        """The session as it stands now. Raises if the role, or the key that was used, has ended."""
        return await self.check_for(turn.person, turn.session.id)

    async def check_for(self, person: Person, session_id: str) -> Session:
        if person.key_id:
            person = await self._keys.holder_of(person.key_id, person.language)
        return await self._directory.to_execute_in(person, session_id)
