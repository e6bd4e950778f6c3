"""A session's skills, as people see them and decide on them."""

from dataclasses import dataclass
from typing import get_args

from forgeworks.core.errors import Conflict
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, Role
from forgeworks.guards.decisions import Decision, Decisions, Reply
from forgeworks.sessions.answers import Answers
from forgeworks.sessions.choice import Chooser
from forgeworks.sessions.directory import Directory, Session, require_unfinished
from forgeworks.sessions.skills.consent import ACTION, request_for
from forgeworks.sessions.skills.eligibility import Eligibility, Status, Verdict, named


@dataclass(frozen=True)
class Survey:
    session: Session
    agent: str
    verdicts: list[Verdict]


class SessionSkills:
    def __init__(
        self,
        directory: Directory,
        chooser: Chooser,
        eligibility: Eligibility,
        decisions: Decisions,
        answers: Answers,
    ) -> None:
        self._directory = directory
        self._chooser = chooser
        self._eligibility = eligibility
        self._decisions = decisions
        self._answers = answers

    async def of(self, person: Person, session_id: str) -> Survey:
        """What the person's next message could use comes first."""
        survey = await self.survey(await self._directory.get(person, session_id), person)
        survey.verdicts.sort(key=lambda each: get_args(Status).index(each.status))
        return survey

    async def survey(self, session: Session, person: Person, on_trial: str | None = None) -> Survey:
        standing = session.standing
        at_work = standing.acting if standing.turn_open else None
        agent = standing.pinned or at_work or (await self._chooser.first(session, person)).agent
        return Survey(
            session, agent, await self._eligibility.survey(session, person, agent, on_trial=on_trial)
        )

    async def decide(self, person: Person, session_id: str, typed: str, reply: Reply) -> Decision:
        """It need not have been asked yet, and an earlier answer can be reversed."""
        session = require_unfinished(await self._directory.get(person, session_id, Role.REVIEWER))
        for waiting in await self._decisions.pending(session.id, action=ACTION, digest=reply.digest):
            if waiting.details["skill"] == typed:  # it may be someone else's private skill
                return await self._answers.answer(person, waiting.id, reply)
        skill = named((await self.survey(session, person)).verdicts, typed).require_ready(
            or_for_a_reviewer=True
        )
        if not skill.risky_grants:
            raise Conflict(
                _("{name} holds no high-risk permission, so it needs no decision.", name=skill.name)
            )
        if request_for(skill).digest != reply.digest:
            raise Conflict(_("That is not what this decision asks."), _("Read it again before you answer."))
        asked = await self._decisions.must_ask(session.asking_for(person), request_for(skill))
        return await self._answers.answer(person, asked, reply)
