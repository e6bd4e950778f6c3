"""Notes that other parts of the server, such as memory and skills, put before a turn's request."""

import asyncio
from collections.abc import Mapping
from typing import Protocol

from forgeworks.sessions.agents import Turn
from forgeworks.sessions.context import fit
from forgeworks.sessions.transcript import Transcript

Notes = Mapping[str, str]  # texts, by keys that are their source's own, such as "skill:review.code"


class Foreword(str):
    """A note of the platform's own that would suit any request.

    Among an agent's first notes it leads the whole prompt, which then stays the same across a restart too.
    """


class ContextSource(Protocol):
    async def notes_for(self, turn: Turn, told: Notes) -> Notes:
        """Asked as an agent starts on a turn, or takes one over. `told` is what that agent already has.

        A note is told once, and then keeps its place, so that providers can cache the conversation. Another
        text under the same key replaces it, and an empty one withdraws it.
        """


class ContextSources:
    """Notes stay out of the log: what is private, corrected or forgotten must not live on in a session's."""

    def __init__(self) -> None:
        self._sources: list[ContextSource] = []

    def register(self, *sources: ContextSource) -> None:
        self._sources += sources

    async def add_notes(self, turn: Turn, transcript: Transcript, room: int) -> str:
        """Put what is new before the latest request, and give it for an agent that keeps its own history."""
        told = transcript.notes
        answers = await asyncio.gather(*(source.notes_for(turn, told) for source in self._sources))
        offered = {key: text for notes in answers for key, text in notes.items()}
        fitted = {key: fit(text, room) for key, text in offered.items()}
        changed = {key: text for key, text in fitted.items() if text != told.get(key, "")}
        transcript.annotate(changed, leading=[key for key in changed if isinstance(offered[key], Foreword)])
        return "\n\n".join(filter(None, changed.values()))
