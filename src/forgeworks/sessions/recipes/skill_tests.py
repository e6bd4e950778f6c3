"""Try a skill on an agent, so that compatibility is measured: each case is a run in a session of its own."""

import tomllib

from pydantic import ValidationError

from forgeworks.core.errors import Invalid, Problem
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person
from forgeworks.guards.projects import FREE_CHAT
from forgeworks.knowledge.skills.catalogue import Catalogue
from forgeworks.knowledge.skills.reading.manifest import as_text
from forgeworks.knowledge.skills.skill import Skill
from forgeworks.sessions.choice import Chooser
from forgeworks.sessions.lifecycle import Lifecycle
from forgeworks.sessions.recipes.events import Step
from forgeworks.sessions.recipes.runs import Plan, Runs

CASES_FILE = "tests.toml"
MOST_CASES = 10


class SkillTests:
    def __init__(self, catalogue: Catalogue, chooser: Chooser, lifecycle: Lifecycle, runs: Runs) -> None:
        self._catalogue = catalogue
        self._chooser = chooser
        self._lifecycle = lifecycle
        self._runs = runs

    async def start(
        self, person: Person, typed: str, agent: str, project: str | None, given: Step | None
    ) -> tuple[Skill, list[tuple[Step, str]]]:
        """Each case with its session. Only those who could record the result may try it without one."""
        skill, agent = await self._catalogue.governed(person, typed), self._catalogue.agent_named(agent)
        await self._chooser.check(agent, person)
        cases = [given.model_copy(update={"skill": skill.key})] if given else await self._cases_of(skill)
        project = project or skill.project or FREE_CHAT
        if project == FREE_CHAT and any(case.check for case in cases):
            raise Invalid(_("A case with a check needs a checkout."), _("Name a project with --project."))
        return skill, [(case, await self._try(person, skill, agent, project, case)) for case in cases]

    async def _try(self, person: Person, skill: Skill, agent: str, project: str, case: Step) -> str:
        session = await self._lifecycle.start(person, project, f"Test {skill.name} on {agent}", agent)
        try:
            await self._runs.start(person, session.id, Plan([case], on_trial=True))
        except Problem:
            await self._lifecycle.delete(person, session.id)
            raise
        return session.id

    async def _cases_of(self, skill: Skill) -> list[Step]:
        for file in await self._catalogue.files(skill):
            if file.path == CASES_FILE:
                return read_cases(skill.key, as_text(file.content))
        raise Invalid(
            _("{name} has no {file}.", name=skill.name, file=CASES_FILE),
            _("Add one, or give a case: {command}", command=f'fwx skills test {skill.key} "…" --expect "…"'),
        )


def read_cases(key: str, text: str) -> list[Step]:
    how = _("It holds 1 to {most} [[case]] tables, each with request, and expect or check.", most=MOST_CASES)
    try:
        cases = [Step.model_validate({**case, "skill": key}) for case in tomllib.loads(text).get("case", [])]
    except ValidationError as error:
        fault = error.errors()[0]
        complaint = f"{fault['loc'][0]}: {fault['msg']}"
    except (tomllib.TOMLDecodeError, TypeError) as error:
        complaint = str(error)
    else:
        if 0 < len(cases) <= MOST_CASES and all(case.expect or case.check for case in cases):
            return cases
        raise Invalid(_("{file} has no cases that can be run.", file=CASES_FILE), how)
    raise Invalid(_("{file} cannot be read: {complaint}.", file=CASES_FILE, complaint=complaint), how)
