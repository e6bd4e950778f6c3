"""The skills that an agent has opened for a request, and the grants that it is held to because of them."""

from typing import cast

from forgeworks.core.events.log import EventLog
from forgeworks.guards.capabilities import READ_CHECKOUT, WRITE_CHECKOUT
from forgeworks.knowledge.skills.catalogue import Catalogue
from forgeworks.knowledge.skills.skill import Skill
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.events import UserMessage
from forgeworks.sessions.skills.eligibility import Eligibility, Verdict
from forgeworks.sessions.skills.events import SkillUsed

IN_THE_SANDBOX = (READ_CHECKOUT, WRITE_CHECKOUT)


class Uses:
    def __init__(self, log: EventLog, catalogue: Catalogue, eligibility: Eligibility) -> None:
        self._log = log
        self._catalogue = catalogue
        self._eligibility = eligibility

    async def request_of(self, turn: Turn) -> tuple[int, UserMessage | None]:
        """A turn that follows a decision still serves the message before it."""
        if isinstance(turn.prompt, UserMessage):
            return turn.number, turn.prompt
        for entry in await self._log.read(
            turn.session.id, before=turn.number, kinds=[UserMessage], newest_first=True, limit=1
        ):
            return entry.seq, cast(UserMessage, entry.event())
        return 0, None

    async def survey(self, turn: Turn) -> list[Verdict]:
        """Of the approved skills."""
        _seq, request = await self.request_of(turn)
        on_trial = request.skill if request and request.on_trial else None
        return await self._eligibility.survey(
            turn.session, turn.person, turn.agent, approved_only=True, on_trial=on_trial
        )

    async def record(self, turn: Turn, skill: Skill) -> None:
        """Once for a request, however often its files are read."""
        if skill.key not in await self._opened(turn):
            facts = skill.model_dump(include={"name", "digest", "granted"})
            used = SkillUsed(turn=turn.number, agent=turn.agent, skill=skill.key, **facts)
            await self._log.append(turn.session.stream, used)
            await self._catalogue.record_use(skill.key)

    async def withheld(self, turn: Turn, permission: str) -> str | None:
        """Why the turn may not do this. Every skill in use must allow it, or one could borrow another's grants."""
        _seq, request = await self.request_of(turn)
        keys = await self._opened(turn) | ({request.skill} if request and request.skill else set())
        if not keys:
            return None
        ready = {each.skill.key: each.skill for each in await self.survey(turn) if each.is_ready}
        for key in sorted(keys):
            if key not in ready:
                return f"The skill {key} was withdrawn while you were using it. Stop, and say so."
            if not allows(ready[key], permission):
                return f"The skill {key} is in use until the next message, and has not been granted {permission}."
        return None

    async def _opened(self, turn: Turn) -> set[str]:
        since, _request = await self.request_of(turn)
        entries = await self._log.read(turn.session.id, after=since, kinds=[SkillUsed])
        uses = (cast(SkillUsed, entry.event()) for entry in entries)
        return {use.skill for use in uses if use.turn >= since and use.agent == turn.agent}


def allows(skill: Skill, permission: str) -> bool:
    """Work in the sandbox is the session's own, unless the skill asked for it and was not given it."""
    return permission in skill.granted or (permission in IN_THE_SANDBOX and permission not in skill.declared)
