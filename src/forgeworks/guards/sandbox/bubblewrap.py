"""The sandbox on bubblewrap and prlimit."""

import os
import shutil
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from forgeworks.core.processes import Process
from forgeworks.core.settings import Settings
from forgeworks.guards.sandbox import BASE_ENVIRONMENT, HOME, WORKSPACE, Mount, remedies
from forgeworks.guards.sandbox.memory import watch_memory

MIB = 2**20
# In a range that neither distributions nor systemd hand out.
UNPRIVILEGED_ID = 60_999

# No --new-session: the process already has no terminal, and in one process group a single signal ends it all.
ISOLATION = """--unshare-all --unshare-user --disable-userns --uid 1000 --gid 1000 --cap-drop ALL
    --die-with-parent --hostname sandbox --clearenv"""
SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
SHARED_CONFIGURATION = ("/etc/alternatives", "/etc/ssl/certs", "/etc/ld.so.cache")
OWN_CONFIGURATION = {
    "passwd": f"agent:x:1000:1000:agent:{HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n",
    "group": "agent:x:1000:\nnogroup:x:65534:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    # Ownership checks protect one user from another's hooks. In here there is nobody to protect.
    "gitconfig": "[safe]\n\tdirectory = *\n[init]\n\tdefaultBranch = main\n",
}


class Bubblewrap:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.drops_root = os.geteuid() == 0 and _id_exists(UNPRIVILEGED_ID)
        self._works = False

    async def check(self) -> None:
        if self._works:
            return
        probe = await self._start(["true"], [], {})
        outcome = await probe.finish(timeout=30, output_limit=MIB)
        if outcome.exit_code != 0:
            raise remedies.for_failed_start(outcome.complaint, _program("bwrap"))
        self._works = True

    async def start(self, argv: Sequence[str], mounts: Sequence[Mount], env: Mapping[str, str]) -> Process:
        await self.check()
        process = await self._start(argv, mounts, env)
        watch_memory(process, self._settings.sandbox_memory_mb * MIB)
        return process

    def hand_over(self, path: Path) -> None:
        if self.drops_root:
            os.chown(path, UNPRIVILEGED_ID, UNPRIVILEGED_ID, follow_symlinks=False)

    async def _start(self, argv: Sequence[str], mounts: Sequence[Mount], env: Mapping[str, str]) -> Process:
        mounts = [Mount(self._etc, "/etc"), *mounts]
        command: list[str] = []
        if self.drops_root:
            command, mounts = _drop_root(mounts)
        command += [_program("bwrap"), *ISOLATION.split(), *self._system]
        for mount in mounts:
            command += ["--bind" if mount.writable else "--ro-bind", str(mount.source), mount.target]
        for path in SHARED_CONFIGURATION:
            command += ["--ro-bind-try", path, path]
        for name, value in {**BASE_ENVIRONMENT, **env}.items():
            command += ["--setenv", name, value]
        command += ["--dir", WORKSPACE, "--chdir", WORKSPACE, "--remount-ro", "/", *self._limits, "--", *argv]
        return await Process.start(command, env={})

    @cached_property
    def _system(self) -> list[str]:
        arguments = []
        for folder in map(Path, SYSTEM_FOLDERS):
            if folder.is_symlink():
                arguments += ["--symlink", str(folder.readlink()), str(folder)]
            elif folder.is_dir():
                arguments += ["--ro-bind", str(folder), str(folder)]
        for private in (self._settings.home, Path.home().resolve()):
            if private.is_dir() and any(Path(folder) in private.parents for folder in SYSTEM_FOLDERS):
                arguments += ["--tmpfs", str(private), "--remount-ro", str(private)]
        scratch = ["--size", str(256 * MIB), "--tmpfs"]
        devices = ["--dev", "/dev", *scratch, "/dev/shm", "--remount-ro", "/dev"]
        return [*arguments, "--proc", "/proc", *devices, *scratch, "/tmp"]

    @cached_property
    def _limits(self) -> list[str]:
        return [
            "prlimit",
            f"--nproc={self._settings.sandbox_processes}",
            f"--data={self._settings.sandbox_memory_mb * MIB}",
            f"--fsize={self._settings.sandbox_file_mb * MIB}",
            "--core=0",
        ]

    @cached_property
    def _etc(self) -> Path:
        etc = self._settings.home / "sandbox-etc"
        for mount_point in ("alternatives", "ssl/certs"):
            (etc / mount_point).mkdir(parents=True, exist_ok=True)
        (etc / "ld.so.cache").touch()
        for name, content in OWN_CONFIGURATION.items():
            (etc / name).write_text(content)
        return etc


def _drop_root(mounts: Sequence[Mount]) -> tuple[list[str], list[Mount]]:
    """A command prefix that leaves root behind, and the mounts as the unprivileged user will find them.

    A user namespace alone only renames root: it would still own /dev/null and ignore the process limit.
    """
    staged = [
        Mount(Path(f"/tmp/{index}"), mount.target, mount.writable) for index, mount in enumerate(mounts)
    ]
    command = [_program("bwrap"), "--die-with-parent", "--dev-bind", "/", "/", "--tmpfs", "/tmp"]
    for mount, stage in zip(mounts, staged, strict=True):
        command += ["--bind", str(mount.source), str(stage.source)]
    for capability in ("CAP_SETUID", "CAP_SETGID", "CAP_KILL"):
        command += ["--cap-add", capability]
    # The shell stays as a parent with CAP_KILL. Without one, the kernel does not deliver the signal that
    # ends another user's process when the server dies.
    command += ["/bin/sh", "-c", '"$@"; exit $?', "sh", _program("setpriv"), "--clear-groups"]
    return [*command, f"--reuid={UNPRIVILEGED_ID}", f"--regid={UNPRIVILEGED_ID}"], staged


def _id_exists(user_id: int) -> bool:
    """False where root is itself only a name inside someone's user namespace."""
    ranges = (map(int, line.split()) for line in Path("/proc/self/uid_map").read_text().splitlines())
    return any(first <= user_id < first + count for first, _outside, count in ranges)


def _program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        raise remedies.for_missing_program(name)
    return os.path.realpath(path)  # the link may lie where the unprivileged user cannot go
