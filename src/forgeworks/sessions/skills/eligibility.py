"""Whether an agent may use a skill in a session, and if not, why. Nothing here is remembered between turns."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from forgeworks.core.errors import Conflict, NotFound
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person
from forgeworks.guards.decisions import Decision
from forgeworks.knowledge.skills.catalogue import Catalogue
from forgeworks.knowledge.skills.lifecycle import STATE_NAMES
from forgeworks.knowledge.skills.requirements import Availability
from forgeworks.knowledge.skills.skill import Compatibility, Skill, State
from forgeworks.sessions.directory import Session
from forgeworks.sessions.skills.consent import Consent, request_for

Status = Literal[
    "ready", "waiting", "undecided", "refused", "unavailable", "untested", "incompatible", "unapproved"
]


@dataclass(frozen=True)
class Obstacle:
    status: Status
    cause: str
    next_step: str = ""


@dataclass(frozen=True)
class Verdict:
    skill: Skill
    obstacles: Sequence[Obstacle]
    decision: Decision | None

    @property
    def status(self) -> Status:
        return self.obstacles[0].status if self.obstacles else "ready"

    @property
    def is_ready(self) -> bool:
        return not self.obstacles

    @property
    def is_for_a_reviewer(self) -> bool:
        """Nothing else keeps it out."""
        return self.status in ("waiting", "undecided", "refused")

    @property
    def decision_digest(self) -> str | None:
        return request_for(self.skill).digest if self.skill.risky_grants else None

    def require_ready(self, *, or_for_a_reviewer: bool = False) -> Skill:
        if self.obstacles and not (or_for_a_reviewer and self.is_for_a_reviewer):
            first = self.obstacles[0]
            cause = _("{name} cannot run in this session. {why}", name=self.skill.name, why=first.cause)
            raise Conflict(cause, first.next_step)
        return self.skill


class Eligibility:
    def __init__(self, catalogue: Catalogue, availability: Availability, consent: Consent) -> None:
        self._catalogue = catalogue
        self._availability = availability
        self._consent = consent

    async def survey(
        self,
        session: Session,
        person: Person,
        agent: str,
        *,
        approved_only: bool = False,
        on_trial: str | None = None,
    ) -> list[Verdict]:
        """The skill that is `on_trial` needs no compatibility on record: the trial is how one is found."""
        skills = await self._catalogue.within(person, session.project_id, approved_only=approved_only)
        unmet = await self._availability.unmet(skills, session.project_id)
        decisions = await self._consent.latest(session, skills)
        verdicts = []
        for skill in skills:
            obstacles = [
                *_unapproved(skill),
                *(_unsuited(skill, agent) if skill.key != on_trial else ()),
                *(Obstacle("unavailable", cause) for cause in unmet.get(skill.key, ())),
                *_undecided(skill, decisions.get(skill.key), session.id),
            ]
            verdicts.append(Verdict(skill, obstacles, decisions.get(skill.key)))
        return verdicts


def named(verdicts: Iterable[Verdict], typed: str) -> Verdict:
    """By its key, or by a name: of several that share it, the one that is nearest to running."""
    typed = typed.strip()
    found = [each for each in verdicts if each.skill.answers_to(typed)]
    if not found:
        raise NotFound(
            _("This session has no skill named {name}.", name=typed), _("List them with: fwx skills")
        )
    found = [each for each in found if each.is_ready or each.is_for_a_reviewer] or found
    promoted = {each.skill.promoted_from for each in found}
    found = [each for each in found if each.skill.key not in promoted]
    if found[1:]:
        raise Conflict(
            _("Several skills are named {name}.", name=typed),
            _("Give one of these keys: {keys}", keys=", ".join(each.skill.key for each in found)),
        )
    return found[0]


def _unapproved(skill: Skill) -> Iterator[Obstacle]:
    if skill.state is State.BLOCKED:
        cause = _("{author} blocked it: {reason}", author=skill.decided.by, reason=skill.decided.note)
        yield Obstacle("unapproved", cause)
    elif skill.state in (State.DISCOVERED, State.REVIEWED):
        changed = skill.approved_digest not in (None, skill.digest)
        command = f"fwx skills approve {skill.key}"
        yield Obstacle(
            "unapproved",
            _("It has changed since it was approved.") if changed else _("Nobody has approved it yet."),
            _("You can approve it: {command}", command=command)
            if skill.private
            else _("An administrator can approve it: {command}", command=command),
        )
    elif not skill.is_approved:
        yield Obstacle("unapproved", _("It is {state}.", state=STATE_NAMES[skill.state]))


def _unsuited(skill: Skill, agent: str) -> Iterator[Obstacle]:
    if skill.compatibility(agent) is Compatibility.INCOMPATIBLE:
        cause = _("{author} found it incompatible with {agent}.", author=skill.results[agent].by, agent=agent)
        yield Obstacle("incompatible", cause, skill.results[agent].note)
    elif not skill.runs_on(agent):
        yield Obstacle(
            "untested",
            _("Nobody has recorded that it works with {agent}.", agent=agent),
            _("To try it: {command}", command=f"fwx skills test {skill.key} --agent {agent}"),
        )


def _undecided(skill: Skill, decision: Decision | None, session_id: str) -> Iterator[Obstacle]:
    if not skill.risky_grants or (decision and decision.state == "approved"):
        return
    command = f"fwx approve {session_id} --skill {skill.key}"
    if decision and decision.state == "refused":
        cause = _("{author} refused it for this session.", author=decision.answered_by)
        yield Obstacle("refused", cause, _("A reviewer can still allow it: {command}", command=command))
    else:
        yield Obstacle(
            "waiting" if decision else "undecided",
            _("It holds {permissions}, so a reviewer decides.", permissions=", ".join(skill.risky_grants)),
            _("To answer: {command}", command=command),
        )
