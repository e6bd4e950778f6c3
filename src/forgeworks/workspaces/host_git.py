"""git on the server itself, for its private mirrors only. Only here does git see a credential or the network."""

import asyncio
import os
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

from forgeworks.core.errors import Conflict
from forgeworks.core.processes import Completed, Process
from forgeworks.core.translations import _
from forgeworks.guards.remotes import Remote

GIT_SECONDS = 30 * 60
INHERITED = (
    "PATH",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "GIT_SSL_CAINFO",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
)
# Not named GIT_…: git-lfs writes all such variables into its error logs.
ANSWER_WITH_TOKEN = (
    """!answer() { printf 'username=%s\\npassword=%s\\n' "$REMOTE_USER" "$REMOTE_TOKEN"; }; answer"""
)
CONFIGURATION = {
    "gc.autoDetach": "false",
    "gc.pruneExpire": "never",  # sessions build on commits that a forced push may have orphaned
    "core.quotePath": "false",
    "core.bigFileThreshold": "16m",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
}

_locks: WeakValueDictionary[Path, asyncio.Lock] = WeakValueDictionary()


class WorkspaceUnavailable(Conflict):
    code = "workspace_unavailable"


@dataclass(frozen=True)
class HostGit:
    path: Path
    known_hosts: Path
    configuration: Mapping[str, str] = field(default_factory=dict)

    def lock(self) -> asyncio.Lock:
        return _locks.setdefault(self.path, asyncio.Lock())

    async def initialise(self) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        await self.run("init", "--quiet", "--bare", "--template=")

    async def attempt(
        self,
        *arguments: str,
        remote: Remote | None = None,
        stdin: bytes = b"",
        output_limit: int = 64 * 2**20,
    ) -> Completed:
        git = shutil.which("git")
        if git is None:
            raise WorkspaceUnavailable(
                _("git is not installed."),
                _("On the server, run: {command}", command="sudo apt-get install git"),
            )
        with self._environment(remote or Remote("")) as env:
            process = await Process.start([git, *arguments], env)
            return await process.finish(timeout=GIT_SECONDS, output_limit=output_limit, stdin=stdin)

    async def run(self, *arguments: str, remote: Remote | None = None) -> str:
        outcome = await self.attempt(*arguments, remote=remote)
        if outcome.exit_code != 0:
            raise WorkspaceUnavailable(
                _("The repository could not be fetched: {complaint}", complaint=outcome.complaint),
                _(
                    "Check its address, and give a token or a deploy key if it is private "
                    "(in Settings, under Projects, or with forgeworks admin set-remote). The next message tries again."
                ),
            )
        return outcome.stdout.decode(errors="replace")

    async def answer(self, *arguments: str) -> str | None:
        """For a question to which git says no by failing."""
        outcome = await self.attempt(*arguments)
        return outcome.stdout.decode(errors="replace").strip() if outcome.exit_code == 0 else None

    @contextmanager
    def _environment(self, remote: Remote) -> Iterator[dict[str, str]]:
        """Nothing of the server user's own git or SSH set-up applies, and no secret touches the disk."""
        env = {name: value for name, value in os.environ.items() if name.upper() in INHERITED}
        config = {**CONFIGURATION, **self.configuration}
        with os.fdopen(os.memfd_create("deploy-key"), "w") as key:
            os.fchmod(key.fileno(), 0o600)
            if remote.secret and remote.over_http:
                # Bound to the origin, so that a redirect to another host is not given the token.
                origin = urlsplit(remote.url)
                config[f"credential.{origin.scheme}://{origin.netloc}.helper"] = ANSWER_WITH_TOKEN
                env |= {"REMOTE_USER": remote.username or "", "REMOTE_TOKEN": remote.secret}
            elif remote.secret:
                print(remote.secret, end="", file=key, flush=True)
            identity = f"/proc/{os.getpid()}/fd/{key.fileno()}" if key.tell() else "none"
            for index, (name, value) in enumerate(config.items()):
                env |= {f"GIT_CONFIG_KEY_{index}": name, f"GIT_CONFIG_VALUE_{index}": value}
            yield env | {
                "GIT_DIR": str(self.path),
                "GIT_CONFIG_COUNT": str(len(config)),
                "GIT_CONFIG_NOSYSTEM": "1",
                "GIT_CONFIG_GLOBAL": os.devnull,
                "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
                "GIT_LITERAL_PATHSPECS": "1",
                "GIT_NO_REPLACE_OBJECTS": "1",
                "GIT_TERMINAL_PROMPT": "0",
                "GIT_SSH_COMMAND": self._ssh_command(identity),
            }

    def _ssh_command(self, identity: str) -> str:
        options = (
            f"IdentityFile={identity}",
            "IdentitiesOnly=yes",
            "BatchMode=yes",
            "ConnectTimeout=30",
            "LogLevel=ERROR",
            "StrictHostKeyChecking=accept-new",
            f'UserKnownHostsFile="{self.known_hosts}"',
        )
        return shlex.join(["ssh", "-F", "none", *(f"-o{option}" for option in options)])
