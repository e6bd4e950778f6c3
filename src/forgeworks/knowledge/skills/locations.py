"""Where skills are looked for."""

import os
import posixpath
from dataclasses import dataclass
from pathlib import Path

from forgeworks.core.errors import Invalid
from forgeworks.core.settings import Settings
from forgeworks.core.translations import _
from forgeworks.guards.projects import Project
from forgeworks.knowledge.skills.reading.manifest import as_name
from forgeworks.knowledge.skills.skill import Source

HOUSE_AGENT = "octopus"
HOUSE_FOLDER = ".agents/skills"
RUNTIME_FOLDERS = {
    "claude-code": ".claude/skills",
    "codex-cli": ".codex/skills",
    "cursor-agent": ".cursor/skills",
    "gemini": ".gemini/skills",
}
# What a repository keeps for an agent's own loader is hidden from it, so it must be possible to approve.
PROJECT_FOLDERS = (".forgeworks/skills", HOUSE_FOLDER, *RUNTIME_FOLDERS.values())
PACK_MARK = ".forgeworks-pack.json"


@dataclass(frozen=True)
class Folder:
    id: str
    source: Source
    path: Path
    runtime: str | None = None
    imported: bool = False

    def identify(self, place: str) -> dict[str, object]:
        """The fields of a skill that follow from where it lies."""
        top = place.partition("/")[0]
        return {
            "key": f"{self.runtime or self.source}:{_slug(place or self.path.name)}",
            "source": self.source,
            "runtime": self.runtime,
            "path": str(self.path / place),
            "pack": top if self.id == INSTALLED and (self.path / top / PACK_MARK).exists() else None,
        }

    @property
    def native_to(self) -> str | None:
        return HOUSE_AGENT if self.source is Source.HOUSE else self.runtime


@dataclass(frozen=True)
class Repository:
    project: Project
    source = Source.PROJECT
    runtime = native_to = None

    @property
    def id(self) -> str:
        return f"project/{self.project.id}"

    def identify(self, place: str) -> dict[str, object]:
        owners = (agent for agent, folder in RUNTIME_FOLDERS.items() if place.startswith(f"{folder}/"))
        runtime = next(owners, None)
        parts = (self.source, self.project.name.replace("/", "."), runtime, _slug(place))
        return {
            "key": ":".join(filter(None, parts)),
            "source": self.source,
            "runtime": runtime,
            "path": place,
            "project_id": self.project.id,
            "project": self.project.name,
        }


Location = Folder | Repository
INSTALLED = "installed"
SHIPPED = Folder("shipped", Source.ORGANISATION, Path(__file__).parent / "shipped")


def installed_folder(settings: Settings) -> Folder:
    """In the server's home: under ~/.agents, the operator's own agents would load a pack that nobody approved."""
    return Folder(INSTALLED, Source.HOUSE, settings.home / HOUSE_FOLDER)


def standard_folders(settings: Settings) -> list[Folder]:
    home = settings.skills_home or Path.home().resolve()
    house = [Folder("house", Source.HOUSE, home / HOUSE_FOLDER)] if home != settings.home else []
    runtimes = (
        Folder(agent, Source.RUNTIME, home / folder, agent) for agent, folder in RUNTIME_FOLDERS.items()
    )
    return [SHIPPED, installed_folder(settings), *house, *runtimes]


def referenced_folder(path: str) -> Folder:
    return Folder(f"folder/{path}", Source.HOUSE, Path(path), imported=True)


def outside_home(path: str, home: Path) -> Path:
    """A path that an administrator typed. The checkouts are in the home, and an agent can write there."""
    if not path.isprintable() or len(path) > 1_000:
        raise Invalid(
            _("{path} is not a folder on the server.", path=repr(path)), _("Give an absolute path.")
        )
    if (real := Path(os.path.realpath(path))).is_relative_to(home):
        raise Invalid(_("Skills cannot be taken from inside the server's own home."))
    return real


def _slug(place: str) -> str:
    return as_name(posixpath.basename(place)) or "skill"
