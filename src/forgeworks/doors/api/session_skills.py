"""Skills in a session: what it can use, deciding on the risky ones, and running or testing one."""

from datetime import datetime
from typing import Self

from fastapi import APIRouter
from pydantic import BaseModel, Field

from forgeworks.core.paging import Page, slice_of
from forgeworks.core.translations import Language, translate
from forgeworks.doors.api.recipes import Run
from forgeworks.doors.api.shapes import Body, Limit, Line
from forgeworks.doors.gate import Visit, needs
from forgeworks.guards.access.scopes import Scope
from forgeworks.guards.decisions import Decision, Reply
from forgeworks.knowledge.skills.skill import Source
from forgeworks.sessions.recipes.events import Command, Expectations, Step, Words
from forgeworks.sessions.recipes.runs import Plan
from forgeworks.sessions.skills.eligibility import Status, Verdict

router = APIRouter(prefix="/api/v1")


class Reason(BaseModel):
    cause: str
    next_step: str


class SessionSkill(BaseModel):
    key: str
    name: str
    description: str
    source: Source
    status: Status
    reasons: list[Reason]
    declared: list[str]
    granted: list[str]
    high_risk: list[str]
    decision_digest: str | None  # to answer with, where it holds a high-risk permission
    uses: int
    last_used_at: datetime | None

    @classmethod
    def of(cls, verdict: Verdict, language: Language) -> Self:
        skill = verdict.skill
        reasons = [
            Reason(cause=translate(each.cause, language), next_step=translate(each.next_step, language))
            for each in verdict.obstacles
        ]
        facts = {
            "status": verdict.status,
            "high_risk": skill.risky_grants,
            "decision_digest": verdict.decision_digest,
        }
        return cls.model_validate(dict(skill) | facts | {"reasons": reasons})


class SessionSkills(Page[SessionSkill]):
    agent: str


class Ruling(Body):
    approve: bool
    digest: Line
    note: str = ""


class SkillRequest(Body):
    request: str = ""


class SkillTest(Body):
    agent: Line
    project: Line | None = None
    request: str = Field(default="", max_length=20_000)
    expect: Expectations = Field(default=[])
    check: Command = ""


class CaseStarted(Step, frozen=True):
    session: str


class TestStarted(BaseModel):
    skill: str
    digest: str
    cases: list[CaseStarted]


@router.get("/sessions/{session_id}/skills")
async def list_session_skills(
    visit: Visit, session_id: str, limit: Limit = 500, cursor: str | None = None
) -> SessionSkills:
    """What the session's agent can use for you now, then why each of the others cannot run."""
    survey = await visit.services.session_skills.of(visit.person, session_id)
    page = slice_of([SessionSkill.of(each, visit.person.language) for each in survey.verdicts], limit, cursor)
    return SessionSkills(agent=survey.agent, items=page.items, next=page.next)


@router.post("/sessions/{session_id}/skills/{skill}/decision")
@needs(Scope.DECISIONS)
async def decide_on_skill(visit: Visit, session_id: str, skill: str, body: Ruling) -> Decision:
    """Allow or refuse a high-risk skill for this session alone, naming its `decision_digest`."""
    return await visit.services.session_skills.decide(visit.person, session_id, skill, Reply(**dict(body)))


@router.post("/sessions/{session_id}/skills/{skill}/run", status_code=202)
@needs(Scope.CHAT)
async def run_skill(visit: Visit, session_id: str, skill: Words, body: SkillRequest) -> Run:
    """Have the agent follow one skill. If it needs a reviewer, it starts once one has allowed it."""
    plan = Plan([Step(skill=skill)], request=body.request)
    return Run.of(await visit.services.runs.start(visit.person, session_id, plan))


@router.post("/skills/{skill}/test", status_code=202)
async def try_skill(visit: Visit, skill: Words, body: SkillTest) -> TestStarted:
    """Run the given case, or else those in the skill's tests.toml, each in a new session."""
    given = body.model_dump(include={"request", "expect", "check"})
    case = Step(skill=skill, **given) if any(given.values()) else None
    tried, cases = await visit.services.skill_tests.start(visit.person, skill, body.agent, body.project, case)
    started = [CaseStarted(**dict(each), session=session) for each, session in cases]
    return TestStarted(skill=tried.key, digest=tried.digest, cases=started)
