"""The only way to a session's checkout. It shows no host path, and runs everything in the sandbox."""

import asyncio
import errno
import shutil
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from forgeworks.core.files import read_unless_link
from forgeworks.core.processes import Completed, Process, Watcher
from forgeworks.core.serving import Connections, serve_connections
from forgeworks.core.settings import Settings
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person
from forgeworks.guards.sandbox import HOME, SYSTEM_PATH, WORKSPACE, Mount, Sandbox, SandboxUnavailable
from forgeworks.guards.sandbox.limits import limit_note
from forgeworks.workspaces.host_git import WorkspaceUnavailable
from forgeworks.workspaces.mirrors import Mirror
from forgeworks.workspaces.shelf import Shelf
from forgeworks.workspaces.sockets import PROXY_ENVIRONMENT, PROXY_PORT, Port

WRITABLE = {"checkout": WORKSPACE, "home": HOME, "tmp": "/tmp"}
CLONE_SECONDS = 30 * 60
INSPECT_SECONDS = 60
# git-lfs stores each file that git compares, and cannot do that in a read-only checkout.
LFS_SCRATCH = "/tmp/lfs"
INSPECT_ENVIRONMENT = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "lfs.storage",
    "GIT_CONFIG_VALUE_0": LFS_SCRATCH,
}

# Each prints the starting commit, or the empty tree where there is none yet.
# git reads, on every status, any file that is as new as its index; so the newest are made a little older.
CLONE = """git clone -q --no-hardlinks --no-checkout --branch "$2" /mirror . || exit
git checkout -q --no-track -B "$1" "$3" -- 2> /dev/null || {  # `main/fix` cannot exist beside `main`
    git checkout -q --detach "$3" -- && git branch -qD "$2" && git checkout -qb "$1"
} && git rev-parse HEAD || exit
find . -path ./.git -prune -o ! -type d -newermt '-2 sec' -print0 | xargs -0r touch -hd '-3 sec'
git update-index -q --refresh || true"""
INITIALISE = 'git init -q --initial-branch "$1" && git hash-object -t tree /dev/null'
READ_START = '[ -f "$1" ] && head -c "$2" < "$1"'
ERASE = 'chmod -R u+rwX "$@"; find "$@" -mindepth 1 -delete'


class Workspace:
    def __init__(self, folder: Path, sandbox: Sandbox, settings: Settings) -> None:
        self._folder = folder
        self._sandbox = sandbox
        self._settings = settings
        self._running: set[Process] = set()
        self.shelf = Shelf(folder / "skills")
        self.toolchains: Sequence[str] = ()
        self.variables: Mapping[str, str] = {}

    async def create(self, branch: str, mirror: Mirror | None, start: str | None = None) -> str:
        """Make the checkout on `branch`, at `start` or the default branch, and give its starting commit."""
        await self._sandbox.check()
        await self.destroy()
        for name in (*WRITABLE, "sockets"):
            (self._folder / name).mkdir(parents=True)
        for name in WRITABLE:
            self._sandbox.hand_over(self._folder / name)
        if mirror and mirror.default_branch:
            argv, source = script(CLONE, branch, mirror.default_branch, start or "HEAD"), _shown(mirror)
        else:
            argv, source = script(INITIALISE, branch), []
        process = await self._start(argv, [*self._writable(), *source], {})
        outcome = await self._finish(process, CLONE_SECONDS)
        if outcome.exit_code != 0:
            raise WorkspaceUnavailable(
                _("The checkout could not be made: {complaint}", complaint=outcome.complaint),
                _("An administrator can see why in Settings, under Health. The next message tries again."),
            )
        return outcome.stdout.decode().strip()

    async def fill(self, argv: Sequence[str], source: Path, *, stdin: bytes = b"") -> Completed:
        """Run a step of making the checkout, with `source` read-only at /mirror."""
        process = await self._start(argv, [*self._writable(), Mount(source, "/mirror")], {})
        return await self._finish(process, CLONE_SECONDS, stdin)

    def make_room_for_lfs(self) -> None:
        """On disk, since the files may be larger than the /tmp that `inspect` keeps in memory."""
        self._require_files()
        (self._folder / "lfs").mkdir(exist_ok=True)
        self._sandbox.hand_over(self._folder / "lfs")

    async def run(
        self,
        argv: Sequence[str],
        person: Person,
        *,
        stdin: bytes = b"",
        timeout: float | None = None,
        proxy: Connections | None = None,
        mirror: Mirror | None = None,
        watcher: Watcher | None = None,
        read_only: bool = False,
    ) -> Completed:
        limit = self._settings.command_timeout_seconds
        seconds = min(timeout or limit, limit)
        process = await self.start(argv, person, proxy=proxy, mounts=_shown(mirror), read_only=read_only)
        outcome = await self._finish(process, seconds, stdin, watcher=watcher)
        note = limit_note(outcome, self._settings, seconds)
        return replace(outcome, stderr=outcome.stderr + f"\n{note}\n".encode()) if note else outcome

    async def inspect(
        self, argv: Sequence[str], *, output_limit: int | None = None, timeout: float = INSPECT_SECONDS
    ) -> Completed:
        """Run with the checkout read-only, for those who may only look."""
        mounts = [Mount(self._folder / "checkout", WORKSPACE)]
        if (self._folder / "lfs").is_dir():
            mounts.append(Mount(self._folder / "lfs", LFS_SCRATCH, writable=True))
        process = await self._start(argv, mounts, INSPECT_ENVIRONMENT)
        return await self._finish(process, timeout, output_limit=output_limit)

    async def start(
        self,
        argv: Sequence[str],
        person: Person,
        *,
        proxy: Connections | None = None,
        ports: Sequence[Port] = (),
        mounts: Sequence[Mount] = (),
        env: Mapping[str, str] | None = None,
        read_only: bool = False,
    ) -> Process:
        """Start a program that can write here. `proxy` answers all that it sends towards the network."""
        environment = {**self.variables, **_signature(person), **(PROXY_ENVIRONMENT if proxy else {})}
        environment |= env or {}
        toolchains = [folder for folder in map(Path, self.toolchains) if folder.is_dir()]
        mounts = [*mounts, *self.shelf.mounts, *(Mount(folder, str(folder)) for folder in toolchains)]
        if read_only:  # the checkout, that is
            mounts.append(Mount(self._folder / "checkout", WORKSPACE))
            environment |= INSPECT_ENVIRONMENT
        environment["PATH"] = search_path(environment.get("PATH", SYSTEM_PATH), toolchains)
        with ExitStack() as cleanup:
            if proxy:
                ports = [*ports, self.open_port(PROXY_PORT)]
                cleanup.callback(await serve_connections(ports[-1].listener, proxy))
            for port in ports:
                cleanup.callback(port.remove)
            if ports:
                argv = script("\n".join([*(port.bridge for port in ports), 'exec "$@"']), *argv)
            process = await self._start(
                argv, [*self._writable(), *(port.mount for port in ports), *mounts], environment
            )
            afterwards = cleanup.pop_all()
        process.exited.add_done_callback(lambda _exited: afterwards.close())
        return process

    def open_port(self, number: int) -> Port:
        self._require_files()
        port = Port.open(self._folder / "sockets", number)
        self._sandbox.hand_over(port.mount.source)
        return port

    @contextmanager
    def socket_at(self, target: str) -> Iterator[tuple[socket.socket, Mount]]:
        """A listener, and the mount that shows it to one sandbox as a unix socket."""
        port = self.open_port(0)
        with port.listener, ExitStack() as cleanup:
            cleanup.callback(port.remove)
            yield port.listener, replace(port.mount, target=target)

    def private_mount(self, name: str, target: str) -> Mount:
        """A folder that lasts as long as the checkout, and that only a sandbox which is given it sees."""
        self._require_files()
        folder = self._folder / "private" / name
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o755)
        self._sandbox.hand_over(folder)
        return Mount(folder, target, writable=True)

    async def read_top_level(self, name: str, limit: int) -> bytes:
        """The start of a file in the checkout's root; empty if there is none that can be read."""
        try:
            return read_unless_link(self._folder / "checkout" / name, limit)
        except OSError as error:
            if error.errno != errno.ELOOP:
                return b""
        return (await self.inspect(script(READ_START, name, str(limit)))).stdout

    async def stop_everything(self) -> None:
        for process in list(self._running):
            process.kill()
            await process.wait()

    async def destroy(self) -> None:
        await self.stop_everything()
        if self._folder.exists():
            # From inside first: tools leave read-only folders and trees deeper than Python can walk.
            with suppress(SandboxUnavailable, WorkspaceUnavailable):
                private = [folder.name for folder in self._folder.glob("private/*")]
                mounts = self._writable() + [self.private_mount(name, f"/run/{name}") for name in private]
                erase = script(ERASE, *(mount.target for mount in mounts))
                await self._finish(await self._start(erase, mounts, {}), CLONE_SECONDS)
            await asyncio.to_thread(shutil.rmtree, self._folder, ignore_errors=True)

    def _writable(self) -> list[Mount]:
        for name in WRITABLE:
            # After a careless `chmod -R`, no command could get in to undo it.
            with suppress(OSError):
                (self._folder / name).chmod(0o755)
        return [Mount(self._folder / name, target, writable=True) for name, target in WRITABLE.items()]

    def _require_files(self) -> None:
        if not (self._folder / "checkout").is_dir():
            raise WorkspaceUnavailable(
                _("This session's checkout is not in this server's home."),
                _("Restore the home from a backup, or start a new session."),
            )

    async def _start(self, argv: Sequence[str], mounts: Sequence[Mount], env: Mapping[str, str]) -> Process:
        self._require_files()
        process = await self._sandbox.start(argv, mounts, env)
        self._running.add(process)
        process.exited.add_done_callback(lambda _exited: self._running.discard(process))
        return process

    async def _finish(
        self,
        process: Process,
        timeout: float,
        stdin: bytes = b"",
        output_limit: int | None = None,
        watcher: Watcher | None = None,
    ) -> Completed:
        output_limit = output_limit or self._settings.sandbox_output_mb * 2**20
        outcome = await process.finish(
            timeout=timeout, output_limit=output_limit, stdin=stdin, watcher=watcher
        )
        if outcome.exit_code == 1 and outcome.stderr.startswith(b"bwrap: Can't"):
            complaint = outcome.complaint.replace(str(self._settings.home), "FORGEWORKS_HOME")
            raise WorkspaceUnavailable(
                _("The sandbox cannot enter the checkout: {complaint}.", complaint=complaint),
                _("Check who owns the session's folder under workspaces/ in the server's home."),
            )
        return outcome


class Workspaces:
    def __init__(self, sandbox: Sandbox, settings: Settings) -> None:
        self._sandbox = sandbox
        self._settings = settings
        self._in_use: WeakValueDictionary[str, Workspace] = WeakValueDictionary()

    def of(self, session_id: str) -> Workspace:
        folder = self._settings.home / "workspaces" / session_id
        return self._in_use.setdefault(session_id, Workspace(folder, self._sandbox, self._settings))


def script(text: str, *arguments: str) -> list[str]:
    """A shell script with its data passed as $1, $2, …, where it can never be read as code."""
    return ["sh", "-c", text, "sh", *arguments]


def _shown(mirror: Mirror | None) -> list[Mount]:
    return [Mount(mirror.path, "/mirror")] if mirror else []


def search_path(path: str, toolchains: list[Path]) -> str:
    """A toolchain comes before the system's programs, and after those that the program itself runs on."""
    folders = [str(folder / "bin" if (folder / "bin").is_dir() else folder) for folder in toolchains]
    return path.replace(SYSTEM_PATH, ":".join([*folders, SYSTEM_PATH]))


def _signature(person: Person) -> dict[str, str]:
    fields = {"NAME": person.full_name, "EMAIL": person.email}
    return {
        f"GIT_{part}_{field}": value for part in ("AUTHOR", "COMMITTER") for field, value in fields.items()
    }
