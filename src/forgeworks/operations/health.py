"""How the platform is at this moment, cheaply enough to be asked all day. `doctor` goes deeper."""

import shutil
from datetime import UTC, datetime
from importlib import metadata
from typing import Literal

from pydantic import BaseModel

from forgeworks.core.errors import Problem
from forgeworks.core.translations import _, translate
from forgeworks.guards.access.roles import Person
from forgeworks.guards.sandbox import Sandbox
from forgeworks.knowledge.search.meaning import Meaning
from forgeworks.operations.home import Home
from forgeworks.operations.model_services import ModelServices
from forgeworks.sessions.agents.roster import BUILT_IN
from forgeworks.sessions.choice import Chooser

LITTLE_DISK = 2 * 2**30
Subject = Literal["sandbox", "models", "agents", "search", "spending", "storage"]


class Reading(BaseModel):
    subject: Subject
    well: bool
    detail: str


class HealthReport(BaseModel):
    version: str
    worker: str
    started_at: datetime
    readings: list[Reading]


class Health:
    def __init__(
        self, home: Home, sandbox: Sandbox, models: ModelServices, chooser: Chooser, meaning: Meaning
    ) -> None:
        self._home = home
        self._sandbox = sandbox
        self._models = models
        self._chooser = chooser
        self._meaning = meaning
        self._started_at = datetime.now(UTC)

    async def report(self, person: Person) -> HealthReport:
        obstacles = await self._chooser.obstacles(person)
        ready = [agent for agent, obstacle in obstacles.items() if obstacle is None]
        search = self._meaning.standing()
        found: dict[Subject, tuple[bool, str]] = {
            "sandbox": await self._of_sandbox(),
            "models": await self._of_models(obstacles[BUILT_IN]),
            "agents": (bool(ready), ", ".join(ready) or _("None is ready.")),
            "search": (search.state != "failed", search.summary),
            "spending": await self._of_spending(person),
            "storage": self._of_storage(),
        }
        return HealthReport(
            version=metadata.version("forgeworks"),
            worker=self._home.settings.worker,
            started_at=self._started_at,
            readings=[
                Reading(subject=subject, well=well, detail=translate(detail, person.language))
                for subject, (well, detail) in found.items()
            ],
        )

    async def _of_sandbox(self) -> tuple[bool, str]:
        try:
            await self._sandbox.check()
        except Problem as problem:
            return False, problem.cause
        return True, _("Commands run isolated.")

    async def _of_models(self, obstacle: Problem | None) -> tuple[bool, str]:
        if obstacle:
            return False, obstacle.cause
        resting = [rest.name for rest in (await self._models.rests.current()).values() if rest.is_a_model]
        if resting:
            return False, _("Resting: {models}", models=", ".join(resting))
        return True, _("No model is resting.")

    async def _of_spending(self, person: Person) -> tuple[bool, str]:
        overall = (await self._models.budget.of_month(person, None)).overall
        if overall.tripped:
            return False, _("The breaker has tripped: paid calls are refused.")
        return True, _("No cap is set.") if overall.cap_usd is None else _("Under the cap.")

    def _of_storage(self) -> tuple[bool, str]:
        free = shutil.disk_usage(self._home.settings.home).free
        database = {"sqlite": "SQLite"}.get(self._home.database.url.get_backend_name(), "PostgreSQL")
        return free > LITTLE_DISK, _("{database}, {free} GiB free", database=database, free=free // 2**30)
