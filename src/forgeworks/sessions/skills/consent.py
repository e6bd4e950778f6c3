"""A skill that holds a high-risk permission enters a session only on a reviewer's word, and only that session."""

from collections.abc import Iterable

from forgeworks.core.translations import _, translate
from forgeworks.guards.access.roles import Person
from forgeworks.guards.decisions import Decision, Decisions, Request
from forgeworks.knowledge.skills.skill import Skill
from forgeworks.sessions.directory import Session

ACTION = "skill.use"


def request_for(skill: Skill) -> Request:
    """An edit, or another risky grant, makes it another request, which an earlier answer does not cover."""
    details = {"skill": skill.key, "permissions": list(skill.risky_grants), "content": skill.digest}
    return Request.model_validate({"action": ACTION, "details": details})


class Consent:
    def __init__(self, decisions: Decisions) -> None:
        self._decisions = decisions

    async def latest(self, session: Session, skills: Iterable[Skill]) -> dict[str, Decision]:
        """By key. The last word counts, so a reviewer can change their mind."""
        wanted = {request_for(skill).digest: skill.key for skill in skills if skill.risky_grants}
        taken = await self._decisions.latest(session.id, ACTION) if wanted else {}
        return {key: taken[digest] for digest, key in wanted.items() if digest in taken}

    async def ask(self, session: Session, person: Person, skill: Skill) -> None:
        await self._decisions.ask(session.asking_for(person), request_for(skill))

    async def withdraw_outdated(self, session: Session, person: Person, approved: Iterable[Skill]) -> None:
        """`approved` is all that the person can use, so only what was asked for them is judged by it."""
        if not session.standing.open_decisions:
            return
        current = {request_for(skill).digest for skill in approved if skill.risky_grants}
        reason = _("The skill, its approval or its permissions have changed.")
        for decision in await self._decisions.pending(session.id, action=ACTION, asked_for=person.id):
            if decision.digest not in current:
                await self._decisions.void(session.stream, decision.id, translate(reason, person.language))
