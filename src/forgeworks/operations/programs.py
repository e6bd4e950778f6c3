"""Install the programs that sandboxes run: pinned outside agents from npm, Node.js and VS Code from conda-forge."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from forgeworks.core import children, processes
from forgeworks.core.errors import Conflict, Unavailable
from forgeworks.core.files import locked
from forgeworks.core.settings import Settings
from forgeworks.core.translations import _
from forgeworks.sessions.agents.outside.installation import Installation
from forgeworks.sessions.agents.outside.profiles import Profile
from forgeworks.workspaces.code_server import code_server_folder

OLDEST_NODE = 22
GET_NODE = _(
    "Install it from nodejs.org and put it first in the server's PATH, or put micromamba there so that "
    "it can be installed for you. Then try again."
)
GET_EDITOR = _(
    "Put micromamba in the server's PATH and try again, or set FORGEWORKS_CODE_SERVER_DIR to the folder of "
    "its makers' release."
)
TRY_AGAIN = _("Check the server's network and free disk space, then try again.")

Report = Callable[[str, Path], None]  # a step, and the folder that it fills


class Programs:
    def __init__(self, settings: Settings, report: Report) -> None:
        self._settings = settings
        self._agents = Installation(settings)
        self._report = report

    async def install_agent(self, profile: Profile) -> None:
        node, link = await self._node(), self._agents.node
        if not self._agents.prefix(profile).is_dir():
            await self._from_npm(f"{profile.package}@{profile.version}", self._agents.prefix(profile), node)
        if link.resolve() != node:
            link.unlink(missing_ok=True)
            link.symlink_to(node)

    async def install_editor(self) -> None:
        folder = code_server_folder(self._settings)
        if any(folder.glob("*")):
            raise Conflict(
                _("{folder} holds files, but not code-server.", folder=folder),
                _("Empty it, or set FORGEWORKS_CODE_SERVER_DIR to another folder."),
            )
        if not shutil.which("micromamba"):
            raise Unavailable(_("VS Code is installed with micromamba, which this server lacks."), GET_EDITOR)
        await self._from_conda_forge("code-server", folder)

    async def _node(self) -> Path:
        ours = self._agents.node.with_name(".node")
        cause = _("Outside agents need Node.js {oldest} or later, and none was found.", oldest=OLDEST_NODE)
        places = ("node", str(self._agents.node), str(ours / "bin/node"))
        for program in filter(None, map(shutil.which, places)):
            version, path = await _ask_node(program)
            if path and int(version.partition(".")[0]) >= OLDEST_NODE:
                return path
            cause = _(
                "Outside agents need Node.js {oldest} or later, and this is {version}.",
                oldest=OLDEST_NODE,
                version=version or _("a broken one"),
            )
        if not shutil.which("micromamba"):
            raise Unavailable(cause, GET_NODE)
        await asyncio.to_thread(shutil.rmtree, ours, ignore_errors=True)
        await self._from_conda_forge(f"nodejs={OLDEST_NODE}", ours)
        return ours / "bin/node"

    async def _from_npm(self, package: str, place: Path, node: Path) -> None:
        path = os.pathsep.join([str(node.parent), os.environ.get("PATH", "")])
        if not shutil.which("npm", path=path):
            raise Unavailable(_("npm is not installed; it comes with Node.js."), GET_NODE)
        async with self._draft_of(place, package) as draft:
            options = [
                "--prefix",
                str(draft),
                "--ignore-scripts",
                "--no-audit",
                "--no-fund",
                "--loglevel=error",
            ]
            command = ["env", f"PATH={path}", "npm", "install", *options, package]
            _require_success(await children.fetch_with(command, "NPM_.*|NODE_.*"), "npm", package)

    async def _from_conda_forge(self, package: str, place: Path) -> None:
        """Moving these two does no harm: a sandbox sees them under another path anyway."""
        async with self._draft_of(place, package) as draft:
            _require_success(await children.from_conda_forge(package, draft), "micromamba", package)

    @asynccontextmanager
    async def _draft_of(self, place: Path, package: str) -> AsyncIterator[Path]:
        """A folder that takes `place` once it is whole."""
        draft = place.with_name(f"{place.name}.partial")
        place.parent.mkdir(parents=True, exist_ok=True)
        with _only_installer(place.with_name(f"{place.name}.lock"), package):
            await asyncio.to_thread(shutil.rmtree, draft, ignore_errors=True)  # what a crash left
            self._report(_("Installing {package}", package=package), draft)
            try:
                yield draft
                draft.rename(place)
            finally:
                await asyncio.to_thread(shutil.rmtree, draft, ignore_errors=True)


async def _ask_node(program: str) -> tuple[str, Path | None]:
    """Its version and its real place, from Node itself: version managers put a shell script on PATH."""
    probe = [program, "--print", "process.versions.node + ' ' + process.execPath"]
    answer = (
        await processes.run(probe, children.environment("(NVM|VOLTA|ASDF|MISE|FNM)_.*"), timeout=60)
    ).stdout
    version, _space, path = answer.decode(errors="replace").strip().partition(" ")
    return version, await asyncio.to_thread(Path(path).resolve) if path else None


def _only_installer(lock: Path, package: str) -> ExitStack:
    held = ExitStack()
    try:
        held.enter_context(locked(lock, wait=False))
    except BlockingIOError:
        raise Conflict(
            _("Another process is installing {package}.", package=package), _("Wait for it to end.")
        ) from None
    return held


def _require_success(outcome: processes.Completed, tool: str, package: str) -> None:
    if outcome.exit_code != 0:
        fault = " ".join(outcome.complaint.split()).rstrip(".")
        raise Unavailable(
            _("{tool} could not install {package}: {fault}.", tool=tool, package=package, fault=fault),
            TRY_AGAIN,
        )
