"""The registry's things as the API and the pages show them, in the reader's language."""

from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, Field

from forgeworks.core.translations import Language, translate
from forgeworks.doors.gate import SignedIn
from forgeworks.guards.access.roles import Role
from forgeworks.knowledge.skills.dossiers import Difference, Dossier
from forgeworks.knowledge.skills.lifecycle import Step, steps_from
from forgeworks.knowledge.skills.locations import Folder
from forgeworks.knowledge.skills.packs import Mark, Pack, Report
from forgeworks.knowledge.skills.reading.manifest import FILE_NAME, Requirements, as_text
from forgeworks.knowledge.skills.remarks import Oddity, Remark
from forgeworks.knowledge.skills.signs import Level, Sign
from forgeworks.knowledge.skills.skill import (
    HIGH_RISK,
    Adoption,
    Compatibility,
    Result,
    Signature,
    Skill,
    Source,
    State,
)
from forgeworks.knowledge.skills.sources import Standing
from forgeworks.knowledge.skills.store import Happening


class SkillView(BaseModel):
    key: str
    name: str
    description: str
    source: Source
    runtime: str | None = Field(description="The agent in whose own folder it was found")
    scope: Literal["shared", "project", "private"]
    project: str | None
    pack: str | None
    author: str | None
    state: State
    digest: str
    declared: tuple[str, ...]
    granted: tuple[str, ...]
    compatibility: dict[str, Compatibility]
    unmet: list[str] = Field(description="What it needs that a sandbox would lack")
    uses: int
    last_used_at: datetime | None


class RemarkView(BaseModel):
    path: str
    code: Oddity
    text: str

    @classmethod
    def of(cls, remark: Remark, language: Language) -> Self:
        return cls(path=remark.path, code=remark.oddity, text=translate(remark.text, language))


class SignView(BaseModel):
    level: Level
    rule: str
    meaning: str
    path: str
    line: int
    excerpt: str

    @classmethod
    def of(cls, sign: Sign, language: Language) -> Self:
        rule, where = sign.rule, {"path": sign.path, "line": sign.line, "excerpt": sign.excerpt}
        return cls.model_validate(
            {"level": rule.level, "rule": rule.name, "meaning": translate(rule.meaning, language), **where}
        )


class FileView(BaseModel):
    path: str
    size: int
    executable: bool


class SkillDetails(SkillView):
    path: str
    triggers: tuple[str, ...]
    decided: Signature = Field(description="Who put it in its state, when, and why")
    high_risk: list[str] = Field(description="The declared permissions that need a decision in each session")
    results: dict[str, Result] = Field(
        description="By agent: who signed its compatibility, and for which content"
    )
    requires: Requirements
    adoption: Adoption | None
    original: Literal["same", "changed", "gone"] = Field(description="How a mirrored skill's source compares")
    promoted_from: str | None
    body: str = Field(description="SKILL.md")
    files: list[FileView]
    files_withheld: bool = Field(
        description="Of an unapproved skill from the server's disk, you see only SKILL.md"
    )
    signs: list[SignView]
    remarks: list[RemarkView]
    since_approval: list[Difference]
    history: list[Happening]
    steps: list[Step] = Field(description="Those that you may take now")
    may_edit: bool


class SourceView(BaseModel):
    source: Source
    runtime: str | None
    project: str | None
    path: str
    imported: bool
    state: Literal["readable", "missing", "unreadable", "unread"]
    reason: str = ""
    skills: int
    changes: dict[str, int] = {}
    problems: list[RemarkView] = []
    read_at: datetime | None = None


class PackView(BaseModel):
    name: str
    installed: Mark
    digest: str
    skills: int
    waiting: list[str] = Field(description="The keys of those that nobody has approved yet")

    @classmethod
    def of(cls, pack: Pack) -> Self:
        waiting = [skill.key for skill in pack.waiting]
        return cls(
            name=pack.name, installed=pack.mark, digest=pack.digest, skills=len(pack.skills), waiting=waiting
        )


class AuditedView(BaseModel):
    name: str
    key: str | None
    state: State | None
    signs: list[SignView]
    remarks: list[RemarkView]


class ReportView(BaseModel):
    name: str
    skills: list[AuditedView]
    problems: list[RemarkView]

    @classmethod
    def of(cls, report: Report, language: Language) -> Self:
        skills = [
            AuditedView(
                name=each.name,
                key=each.skill.key if each.skill else None,
                state=each.skill.state if each.skill else None,
                signs=[SignView.of(sign, language) for sign in each.signs],
                remarks=[RemarkView.of(remark, language) for remark in each.remarks],
            )
            for each in report.skills.values()
        ]
        return cls(
            name=report.name,
            skills=skills,
            problems=[RemarkView.of(each, language) for each in report.problems],
        )


async def project_id(visit: SignedIn, name: str | None) -> int | None:
    return (await visit.services.projects.get(visit.person, name, Role.OBSERVER)).id if name else None


async def views_of(visit: SignedIn, skills: list[Skill], project: int | None = None) -> list[SkillView]:
    unmet = await visit.services.skills.availability.unmet(skills, project)
    return [SkillView.model_validate(_summary(visit, skill, unmet.get(skill.key, []))) for skill in skills]


def details_of(visit: SignedIn, dossier: Dossier) -> SkillDetails:
    skill, language = dossier.skill, visit.person.language
    details = {
        "high_risk": sorted(HIGH_RISK.intersection(skill.declared)),
        "body": as_text(dossier.file(FILE_NAME).content),
        "files": [
            FileView(path=path, size=len(content), executable=runs) for path, content, runs in dossier.files
        ],
        "signs": [SignView.of(sign, language) for sign in dossier.signs],
        "remarks": [RemarkView.of(remark, language) for remark in skill.remarks],
        "files_withheld": dossier.withheld,
        "since_approval": dossier.since_approval,
        "history": dossier.history,
        "steps": steps_from(skill.state) if dossier.may_govern else [],
        "may_edit": dossier.may_edit,
    }
    return SkillDetails.model_validate(_summary(visit, skill, dossier.unmet) | details)


def source_view(standing: Standing, language: Language) -> SourceView:
    location, reading = standing.location, standing.reading
    fields: dict[str, object] = {
        "source": location.source,
        "runtime": location.runtime,
        "skills": standing.skills,
    }
    if isinstance(location, Folder):
        fields |= {"project": None, "path": str(location.path), "imported": location.imported}
    else:
        fields |= {"project": location.project.name, "path": ".forgeworks/skills", "imported": False}
    if reading:
        problems = [RemarkView.of(problem, language) for problem in reading.problems]
        fields |= {"reason": translate(reading.reason, language), "problems": problems}
        fields |= {"changes": reading.changes, "read_at": reading.at}
    return SourceView.model_validate(fields | {"state": reading.state if reading else "unread"})


def _summary(visit: SignedIn, skill: Skill, unmet: list[str]) -> dict[str, object]:
    return vars(skill) | {
        "scope": "private" if skill.private else "project" if skill.project else "shared",
        "compatibility": {
            agent: skill.compatibility(agent) for agent in visit.services.skills.catalogue.agents
        },
        "unmet": [translate(reason, visit.person.language) for reason in unmet],
    }
