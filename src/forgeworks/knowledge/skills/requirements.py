"""Whether a sandbox would have what a skill needs. The server's own PATH and variables say nothing of that."""

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from forgeworks.core.translations import _
from forgeworks.guards.project_options import ProjectOptions
from forgeworks.guards.sandbox import BASE_ENVIRONMENT, SYSTEM_PATH, Mount, Sandbox, SandboxUnavailable
from forgeworks.knowledge.skills.reading.manifest import Requirements
from forgeworks.knowledge.skills.skill import Skill
from forgeworks.workspaces.workspace import script, search_path

PROBE = 'for file; do [ -f "$file" ] && [ -x "$file" ] && echo "$file"; done'
PROBE_SECONDS = 30

Sighting = tuple[tuple[str, ...], str, int]  # the toolchains, a file, and when that last changed


@dataclass(frozen=True)
class Supplies:
    programs: Collection[str]
    variables: Collection[str]

    def lacks(self, requires: Requirements) -> list[str]:
        """A sentence for each thing that is missing."""
        programs = [name for name in requires.programs if name not in self.programs]
        variables = [name for name in requires.variables if name not in self.variables]
        reasons: list[str] = [
            *(_("The program {name} is not in the sandbox.", name=name) for name in programs),
            *(_("The variable {name} is not set in the sandbox.", name=name) for name in variables),
        ]
        if requires.any_program and not any(name in self.programs for name in requires.any_program):
            names = ", ".join(requires.any_program)
            reasons.append(_("None of the programs {names} is in the sandbox.", names=names))
        if requires.systems and "linux" not in map(str.lower, requires.systems):
            reasons.append(_("It runs only on {systems}.", systems=", ".join(requires.systems)))
        return reasons


class Availability:
    def __init__(self, sandbox: Sandbox, options: ProjectOptions) -> None:
        self._sandbox = sandbox
        self._options = options
        self._runs: dict[Sighting, bool] = {}

    async def unmet(self, skills: Iterable[Skill], project_id: int | None = None) -> dict[str, list[str]]:
        """By key, why each could not run. A project's own skills are always judged in that project."""
        by_project: dict[int | None, list[Skill]] = {}
        for skill in skills:
            if any(vars(skill.requires).values()):
                by_project.setdefault(skill.project_id or project_id, []).append(skill)
        reasons: dict[str, list[str]] = {}
        for project, needy in by_project.items():
            wanted = {
                name for each in needy for name in (*each.requires.programs, *each.requires.any_program)
            }
            supplies = await self._supplies(project, wanted)
            reasons |= {each.key: lacks for each in needy if (lacks := supplies.lacks(each.requires))}
        return reasons

    async def _supplies(self, project_id: int | None, programs: Collection[str]) -> Supplies:
        toolchains = tuple((await self._options.of(project_id)).toolchains)
        sightings = _on_the_server(toolchains, programs)
        if new := [sighting for sighting in sightings if sighting not in self._runs]:
            with suppress(SandboxUnavailable):
                runs = await self._probe(toolchains, [file for _toolchains, file, _changed in new])
                self._runs |= {sighting: sighting[1] in runs for sighting in new}
        found = {Path(sighting[1]).name for sighting in sightings if self._runs.get(sighting)}
        return Supplies(found, {*BASE_ENVIRONMENT, *await self._options.variables()})

    async def _probe(self, toolchains: Sequence[str], files: Sequence[str]) -> list[str]:
        """Only a sandbox can tell: a link in /usr/local/bin often leads to a home that it cannot see."""
        mounts = [Mount(folder, str(folder)) for folder in map(Path, toolchains) if folder.is_dir()]
        process = await self._sandbox.start(script(PROBE, *files), mounts, {})
        outcome = await process.finish(timeout=PROBE_SECONDS, output_limit=2**20)
        return outcome.stdout.decode(errors="replace").splitlines()


def _on_the_server(toolchains: tuple[str, ...], programs: Collection[str]) -> list[Sighting]:
    """A sandbox's PATH is made of the server's folders, so it can have no file but these."""
    sightings = []
    for folder in search_path(SYSTEM_PATH, list(map(Path, toolchains))).split(":"):
        for file in (f"{folder}/{name}" for name in programs if "/" not in name):
            with suppress(OSError):
                changed = max(os.stat(file, follow_symlinks=follow).st_ctime_ns for follow in (True, False))  # noqa: PTH116
                sightings.append((toolchains, file, changed))
    return sightings
