"""Find the outside agents that are installed, and show them to a sandbox."""

import shutil
from pathlib import Path

from forgeworks.core.errors import Unavailable
from forgeworks.core.settings import Settings
from forgeworks.core.translations import _
from forgeworks.guards.sandbox import SYSTEM_PATH, Mount
from forgeworks.sessions.agents.outside.profiles import Profile

PROGRAM_FOLDERS = ("node_modules/.bin", "bin", ".")
SEARCH_PATH = ":".join(
    [*(f"/opt/agent/{folder}" for folder in PROGRAM_FOLDERS), "/opt/node/bin", SYSTEM_PATH]
)


class NotInstalled(Unavailable):
    code = "agent_not_installed"


class Installation:
    def __init__(self, settings: Settings) -> None:
        self._folder = settings.agents_dir or settings.home / "agents"
        self.node = self._folder / "node"  # a link, so that the server needs no particular PATH

    def check(self, profile: Profile) -> None:
        if not profile.package:
            self._find_program(profile)
        elif not (self.prefix(profile).is_dir() and self.node.exists()):
            raise NotInstalled(
                _("{agent} is not installed.", agent=profile.name),
                _(
                    "An administrator installs it in Settings, under Agents, or with: {command}",
                    command=f"forgeworks agents install {profile.name}",
                ),
            )

    def mounts(self, profile: Profile) -> list[Mount]:
        node = self.node.resolve()
        mounts = [Mount(self.prefix(profile).resolve(), "/opt/agent"), Mount(node, "/opt/node/bin/node")]
        # conda's build loads its libraries from ../lib. Nothing else near the program is shown.
        libraries = node.parent.parent / "lib"
        mounts += [Mount(libraries, "/opt/node/lib")] * any(libraries.glob("libnode.so*"))
        return [mount for mount in mounts if mount.source.exists()]  # the operator's program may need neither

    def _find_program(self, profile: Profile) -> None:
        folders = [str(self.prefix(profile) / folder) for folder in PROGRAM_FOLDERS]
        if not shutil.which(profile.command[0], path=":".join([*folders, SYSTEM_PATH])):
            raise NotInstalled(
                _("{agent} is not installed.", agent=profile.name),
                _(
                    "On the server, get it from its maker, then copy or link the folder that holds {program} "
                    "to agents/{agent} in the server's home.",
                    program=profile.command[0],
                    agent=profile.name,
                ),
            )

    def prefix(self, profile: Profile) -> Path:
        return self._folder / (f"{profile.name}-{profile.version}" if profile.package else profile.name)
