"""What works on this machine, which limits are in force, and the remedy for what is missing."""

import os
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Literal, NamedTuple

from forgeworks.core.errors import Problem, Unavailable
from forgeworks.core.settings import Settings
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, require_admin
from forgeworks.guards.sandbox.bubblewrap import MIB, UNPRIVILEGED_ID, Bubblewrap
from forgeworks.guards.sandbox.remedies import for_missing_program
from forgeworks.knowledge.search.meaning import Meaning
from forgeworks.models.wires.chat import CHAT
from forgeworks.operations.home import Home
from forgeworks.operations.model_services import ModelServices
from forgeworks.sessions.agents.outside.custom import load_profiles
from forgeworks.sessions.agents.outside.installation import SEARCH_PATH, Installation
from forgeworks.sessions.agents.outside.profiles import Profile
from forgeworks.workspaces import lfs
from forgeworks.workspaces.code_server import EditorNotInstalled, code_server_folder, find_code_server

Verdict = Literal["ok", "note", "FAIL"]


class Finding(NamedTuple):
    verdict: Verdict
    subject: str
    detail: str
    next_step: str = ""


class Doctor:
    def __init__(
        self, settings: Settings, open_home: Callable[[], AbstractAsyncContextManager[Home]]
    ) -> None:
        """A home that does not open is one of the findings."""
        self._open_home = open_home
        self._settings = settings
        self._sandbox = Bubblewrap(settings)

    async def findings(self, actor: Person) -> list[Finding]:
        require_admin(actor)
        return [finding async for finding in self.examine()]

    async def examine(self) -> AsyncIterator[Finding]:
        """FAIL is for what no session can do without; a note, for what only some need."""
        yield await _finding("data", "FAIL", self._data)
        yield await _finding("model", "note", self._model)
        yield await _finding("local-model", "note", self._local_model)
        yield await _finding("search", "note", self._search)
        sandbox = await _finding("sandbox", "FAIL", self._sandbox_user)
        yield sandbox
        if sandbox.verdict != "ok":
            return
        yield await _finding("limits", "FAIL", self._limits)
        yield await _finding("git", "FAIL", self._git)
        yield await _finding("git-lfs", "note", self._git_lfs)
        yield await _finding("socat", "note", lambda: self._version("socat", "-V", line=1))
        yield await _finding("editor", "note", self._editor)
        for profile in load_profiles(self._settings.home):
            yield await _finding(profile.name, "note", lambda profile=profile: self._agent(profile))  # type: ignore[misc]

    async def _data(self) -> str:
        async with self._open_home() as home:
            if unreadable := await home.vault.check():
                raise Unavailable(
                    _(
                        "{file} does not open the secrets {names}.",
                        file=home.vault.key_file,
                        names=", ".join(unreadable),
                    ),
                    _("Put the original file back, or enter them again in Settings, under Secrets."),
                )
            free = shutil.disk_usage(self._settings.home).free / 2**30
            return _(
                "{home}, {free:.0f} GiB free; database {url}",
                home=self._settings.home,
                free=free,
                url=home.database.url,
            )

    async def _model(self) -> str:
        async with self._open_home() as home:
            routing = await ModelServices(home).router.current()
        return ", ".join(map(str, routing.for_task(CHAT, "default").links))

    async def _local_model(self) -> str:
        async with self._open_home() as home:
            model = (await ModelServices(home).router.current()).configuration.local
        if model is None:
            raise Unavailable(
                _("None is set up."),
                _("For a model that needs no key, use Settings, under Models, or: forgeworks models local"),
            )
        if model.engine == "ollama":
            return _(
                "{link}, as {name} in Ollama at {url}", link=model.link, name=model.served_as, url=model.url
            )
        if missing := [path for path in (model.program, model.file) if not path.exists()]:
            raise Unavailable(_("{path} is missing.", path=missing[0]), _("Set the local model up again."))
        return _(
            "{link}, on {program}, with {tokens} tokens of context",
            link=model.link,
            program=model.program,
            tokens=self._settings.local_context_tokens,
        )

    async def _search(self) -> str:
        async with self._open_home() as home:
            meaning = Meaning(home.database, self._settings)
            standing, waiting = meaning.standing(), await meaning.count_waiting()
        if standing.failure:
            raise standing.failure
        if standing.state == "absent":
            raise Unavailable(standing.summary, _("To download it now, run: forgeworks models search"))
        if standing.state != "asleep":
            raise Unavailable(standing.summary)
        return _("{model}; passages that wait for a vector: {count}", model=meaning.model.name, count=waiting)

    async def _sandbox_user(self) -> str:
        await self._sandbox.check()
        user = UNPRIVILEGED_ID if self._sandbox.drops_root else os.geteuid()
        return _(
            "bubblewrap, as user {user} of this machine: no network, a read-only root, no seccomp filter",
            user=user,
        )

    async def _limits(self) -> str:
        """As a process inside reads them, not as the settings wish them."""
        inside = await self._inside(
            "prlimit", "--nproc", "--data", "--fsize", "--raw", "--noheadings", "-oHARD"
        )
        processes, memory, file_size = map(int, inside.split())
        return _(
            "{seconds:g} s and {output} MiB of output for a command; {processes} processes; {file} MiB for a "
            "file; {memory} MiB of memory (the kernel holds each process to it; the total is checked twice a "
            "second). CPU share and total disk use are not limited.",
            seconds=self._settings.command_timeout_seconds,
            output=self._settings.sandbox_output_mb,
            processes=processes,
            file=file_size // MIB,
            memory=memory // MIB,
        )

    async def _git(self) -> str:
        """The server fetches with its own, and a sandbox sees only the system's."""
        if shutil.which("git") is None:
            raise for_missing_program("git")
        return await self._version("git", "--version")

    async def _git_lfs(self) -> str:
        lfs.require_installed()
        return await self._inside("git-lfs", "version")

    async def _version(self, program: str, option: str, line: int = 0) -> str:
        try:
            return (await self._inside(program, option)).splitlines()[line]
        except Unavailable:
            raise for_missing_program(program) from None

    async def _editor(self) -> str:
        try:
            code_server = find_code_server(self._settings)
        except EditorNotInstalled as missing:
            raise Unavailable(
                missing.cause,
                _(
                    "Install it in Settings, under Agents, or run `micromamba create -y -p {folder} -c conda-forge "
                    "code-server`, or set FORGEWORKS_CODE_SERVER_DIR to the folder of its makers' release, such as "
                    "/usr/lib/code-server.",
                    folder=code_server_folder(self._settings),
                ),
            ) from None
        domain = self._settings.sandbox_domain or _(
            "localhost (for other machines, set FORGEWORKS_SANDBOX_DOMAIN)"
        )
        return _(
            "code-server in {folder}, on host names under {domain}",
            folder=code_server.mount.source,
            domain=domain,
        )

    async def _agent(self, profile: Profile) -> str:
        Installation(self._settings).check(profile)
        if not profile.package:
            return await self._inside("sh", "-c", 'command -v "$0"', profile.command[0], profile=profile)
        node = await self._inside("node", "--version", profile=profile)
        return _(
            "{package} {version} on Node {node}", package=profile.package, version=profile.version, node=node
        )

    async def _inside(self, *argv: str, profile: Profile | None = None) -> str:
        mounts = Installation(self._settings).mounts(profile) if profile else []
        process = await self._sandbox.start(argv, mounts, {"PATH": SEARCH_PATH})
        outcome = await process.finish(timeout=30, output_limit=MIB)
        if outcome.exit_code != 0:
            raise Unavailable(
                _(
                    "{program} does not run in the sandbox: {complaint}",
                    program=argv[0],
                    complaint=outcome.complaint,
                )
            )
        return outcome.stdout.decode().strip()


async def _finding(subject: str, on_failure: Verdict, check: Callable[[], Awaitable[str]]) -> Finding:
    try:
        return Finding("ok", subject, await check())
    except Problem as problem:
        return Finding(on_failure, subject, problem.cause, problem.next_step)
