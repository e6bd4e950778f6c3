"""Where everything untrusted runs: no network, a read-only root, and only the folders that it is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from forgeworks.core.errors import Unavailable
from forgeworks.core.processes import Process

WORKSPACE = "/workspace"
HOME = "/home/agent"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
BASE_ENVIRONMENT = {"PATH": SYSTEM_PATH, "HOME": HOME, "USER": "agent", "LANG": "C.UTF-8", "TERM": "dumb"}


class SandboxUnavailable(Unavailable):
    code = "sandbox_unavailable"


@dataclass(frozen=True)
class Mount:
    source: Path
    target: str
    writable: bool = False


class Sandbox(Protocol):
    async def check(self) -> None:
        """Raise SandboxUnavailable, with the remedy, unless a sandbox really starts here."""

    async def start(self, argv: Sequence[str], mounts: Sequence[Mount], env: Mapping[str, str]) -> Process:
        """The process, and all that it starts, dies with `Process.kill` and with the server."""

    def hand_over(self, path: Path) -> None:
        """Let sandboxes write to a folder or socket that the server has just made."""
