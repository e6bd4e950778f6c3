"""A skill, as the registry knows it."""

from datetime import datetime
from enum import StrEnum, auto
from typing import Literal

from pydantic import BaseModel

from forgeworks.knowledge.skills.reading.manifest import Requirements
from forgeworks.knowledge.skills.remarks import Remark

HIGH_RISK = frozenset({"github.write", "github.merge", "repository.write", "secret.request", "infra.execute"})
# Who signs for the skills that come with the server, and for what a sync finds. No username has a capital.
RELEASE, SYNC = "ForgeWorks", "Sync"


class Source(StrEnum):
    ORGANISATION = "forgeworks"
    PROJECT = "project"
    PERSONAL = "personal"
    HOUSE = "house"
    RUNTIME = "runtime"


class State(StrEnum):
    DISCOVERED = auto()
    REVIEWED = auto()
    APPROVED = auto()
    ACTIVE = auto()
    DEPRECATED = auto()
    ARCHIVED = auto()
    BLOCKED = auto()


TRUSTED = (State.APPROVED, State.ACTIVE)


class Compatibility(StrEnum):
    NATIVE = auto()
    PORTABLE = auto()
    INCOMPATIBLE = auto()
    UNKNOWN = auto()


class Signature(BaseModel, frozen=True):
    by: str
    at: datetime
    note: str = ""


class Result(Signature, frozen=True):
    compatibility: Compatibility
    digest: str  # of the content that was tried


class Adoption(Signature, frozen=True):
    mode: Literal["reference", "mirror"]


class Skill(BaseModel, frozen=True):
    key: str  # unique, and free of slashes and spaces
    name: str  # safe as a folder's name, but several skills may share it
    description: str
    triggers: tuple[str, ...] = ()
    source: Source
    runtime: str | None = None  # the agent in whose own folder it was found
    path: str = ""
    pack: str | None = None
    project_id: int | None = None
    project: str | None = None
    author_id: int | None = None
    author: str | None = None
    private: bool = False
    written_here: bool = False  # its only home is the registry
    promoted_from: str | None = None
    adoption: Adoption | None = None
    original: Literal["same", "changed", "gone"] = "same"  # how the source compares with the kept files

    digest: str
    approved_digest: str | None = None  # the last that was approved, which may be an earlier one
    state: State = State.DISCOVERED
    decided: Signature  # what put it in that state
    declared: tuple[str, ...] = ()
    granted: tuple[str, ...] = ()
    results: dict[str, Result] = {}  # by agent
    requires: Requirements = Requirements()
    remarks: tuple[Remark, ...] = ()
    uses: int = 0
    last_used_at: datetime | None = None

    @property
    def is_approved(self) -> bool:
        return self.state in TRUSTED

    @property
    def is_mirrored(self) -> bool:
        return self.adoption is not None and self.adoption.mode == "mirror"

    @property
    def is_present(self) -> bool:
        return self.original != "gone" or self.is_mirrored

    @property
    def risky_grants(self) -> list[str]:
        return sorted(HIGH_RISK.intersection(self.granted))

    def answers_to(self, typed: str) -> bool:
        return typed == self.key or typed.casefold() == self.name.casefold()

    def compatibility(self, agent: str) -> Compatibility:
        return self.results[agent].compatibility if agent in self.results else Compatibility.UNKNOWN

    def runs_on(self, agent: str) -> bool:
        return self.compatibility(agent) in (Compatibility.NATIVE, Compatibility.PORTABLE)

    def but(self, **changes: object) -> "Skill":
        return self.model_copy(update=changes)
