"""Start an outside agent in a session's sandbox, on the gateway or on its person's own login."""

import asyncio
import importlib
import json
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import PurePosixPath
from shlex import quote
from types import ModuleType
from typing import TYPE_CHECKING

from forgeworks.core.errors import Conflict
from forgeworks.core.processes import Process
from forgeworks.core.redaction import Redactor
from forgeworks.core.tasks import Background
from forgeworks.core.translations import _
from forgeworks.guards.capabilities import WRITE_CHECKOUT, Dispatcher
from forgeworks.guards.egress.proxy import Egress
from forgeworks.guards.sandbox import Mount
from forgeworks.models.gateway import Gateway
from forgeworks.models.inference_socket import InferenceSocket
from forgeworks.models.routing import Router
from forgeworks.sessions.agents import Turn, task_of
from forgeworks.sessions.agents.outside.installation import SEARCH_PATH, Installation
from forgeworks.sessions.agents.outside.platform_tools import SOCKET, PlatformTools
from forgeworks.sessions.agents.outside.profiles import Profile, Setup, Subscription
from forgeworks.sessions.agents.subscriptions import LOGIN_FILE, Loan, Subscriptions
from forgeworks.workspaces.workspace import INSPECT_SECONDS, Workspace, script

if TYPE_CHECKING:
    from forgeworks.sessions.agents.outside.connection import Connection

GATEWAY_PORT = 18787  # on the sandbox's own loopback
LOGIN_FOLDER = "/run/login"
NEEDS_SOCAT = 'command -v socat > /dev/null || { echo "socat is not installed" >&2; exit 127; }'


@dataclass
class Launched:
    agent: str
    terms: tuple[object, ...]  # what it was started with; a turn on other terms needs a new process
    process: Process
    connection: "Connection"
    socket: InferenceSocket | None
    tools: PlatformTools
    loan: Loan | None
    cleanup: AsyncExitStack

    @property
    def loan_name(self) -> str | None:
        return self.loan.name if self.loan else None

    async def close(self) -> None:
        await self.cleanup.aclose()


class Launcher:
    def __init__(
        self,
        installation: Installation,
        gateway: Gateway,
        router: Router,
        subscriptions: Subscriptions,
        egress: Egress,
        dispatcher: Dispatcher[Turn],
        redactor: Redactor,
    ) -> None:
        self.installation = installation
        self._gateway = gateway
        self._router = router
        self._subscriptions = subscriptions
        self._egress = egress
        self._dispatcher = dispatcher
        self._redactor = redactor
        self._background = Background()

    async def suits(self, launched: Launched, profile: Profile, turn: Turn, workspace: Workspace) -> bool:
        if launched.process.exited.done() or launched.terms != await self._terms(profile, turn, workspace):
            return False
        return launched.loan is None or await self._subscriptions.is_current(launched.loan)

    async def after_turn(self, launched: Launched) -> None:
        if launched.loan:
            await self._subscriptions.keep_refreshed(launched.loan)

    async def launch(self, profile: Profile, turn: Turn, workspace: Workspace) -> Launched:
        terms, mounts = await self._terms(profile, turn, workspace), self.installation.mounts(profile)
        socket = loan = None
        ports, vendor_hosts = [], []
        async with AsyncExitStack() as cleanup:
            if turn.on_subscription and profile.subscription:
                loan = await self._subscriptions.lend(turn.person, profile.name)
                cleanup.push_async_callback(self._subscriptions.take_back, loan)
                mounts.append(Mount(loan.folder, LOGIN_FOLDER, writable=True))
                preamble, environment = _on_own_login(profile.subscription)
                vendor_hosts = profile.subscription.hosts
            else:
                assert profile.wire and profile.gateway, (
                    "the chooser offers the gateway only to a profile that has one"
                )
                ports.append(workspace.open_port(GATEWAY_PORT))
                socket = InferenceSocket(
                    ports[0].listener,
                    profile.wire,
                    task_of(turn.session),
                    self._gateway,
                    self._router,
                )
                cleanup.callback(self._close_later, socket)
                values = {
                    "url": f"http://127.0.0.1:{GATEWAY_PORT}",
                    "key": socket.placeholder,
                    "model": await self._model(profile, turn),
                }
                preamble, environment = _prepared(profile.gateway, values)
            listener, mount = cleanup.enter_context(workspace.socket_at(SOCKET))
            mounts.append(mount)
            common, shared = _prepared(profile.setup, {})
            endings = [
                f"sh -c {quote(source)} >> ~/{quote(path)}" for path, source in profile.appended.items()
            ]
            argv = script(
                "\n".join([NEEDS_SOCAT, *common, *preamble, *endings, 'exec "$@"']), *profile.command
            )
            workspace.shelf.set_up()
            process = await workspace.start(
                argv,
                turn.person,
                proxy=self._egress.proxy_for(turn.asker, vendor_hosts),
                ports=ports,
                mounts=mounts,
                env={"PATH": SEARCH_PATH, "FORGEWORKS_MCP_SOCKET": SOCKET} | shared | environment,
                read_only=await self._is_read_only(turn),
            )
            cleanup.callback(process.close)
            # The SDKs take a second each to import, which the agent's own start can hide.
            acp, mcp = await _imported("connection"), await _imported("mcp_server")
            connection = acp.Connection(process, profile, on_own_login=loan is not None)
            cleanup.push_async_callback(connection.close)
            tools = PlatformTools(self._dispatcher, self._redactor, turn)
            cleanup.callback(await mcp.McpServer(tools).listen(listener))
            return Launched(profile.name, terms, process, connection, socket, tools, loan, cleanup.pop_all())

    def _close_later(self, socket: InferenceSocket) -> None:
        self._background.start(socket.close())  # it takes a fifth of a second, and a handoff need not wait

    async def _terms(self, profile: Profile, turn: Turn, workspace: Workspace) -> tuple[object, ...]:
        # The person too: commits carry the name that the process was started with.
        return (
            profile.name,
            turn.person.id,
            turn.person.key_id,
            turn.on_subscription or await self._model(profile, turn),
            await self._is_read_only(turn),
            (workspace.variables, workspace.toolchains),  # a skill may have just been given what it requires
            [await _output_of(source, profile, turn, workspace) for source in profile.appended.values()],
        )

    async def _is_read_only(self, turn: Turn) -> bool:
        """Its own tools pass no dispatcher, so the sandbox holds them to a skill's grants."""
        return bool(await self._dispatcher.withheld(turn, WRITE_CHECKOUT))

    async def _model(self, profile: Profile, turn: Turn) -> str:
        return profile.route(await self._router.current(), task_of(turn.session)).links[0].model


async def _output_of(source: str, profile: Profile, turn: Turn, workspace: Workspace) -> bytes:
    ran = await workspace.run(script(source), turn.person, timeout=INSPECT_SECONDS)
    if ran.exit_code != 0:
        complaint = ran.complaint.rstrip(".")
        raise Conflict(_("{agent} failed: {complaint}.", agent=profile.name, complaint=complaint))
    return ran.stdout


async def _imported(name: str) -> ModuleType:
    return await asyncio.to_thread(importlib.import_module, f"{__package__}.{name}")


def _on_own_login(subscription: Subscription) -> tuple[list[str], dict[str, str]]:
    commands, environment = _prepared(subscription, {})
    lent = f"{LOGIN_FOLDER}/{LOGIN_FILE}"
    if subscription.file:
        commands.append(f"{_folder_for(subscription.file)} && ln -sf {lent} ~/{quote(subscription.file)}")
    if (
        subscription.variable
    ):  # read inside, because a sandbox's environment shows in the machine's process list
        commands.append(f'export {subscription.variable}="$(cat {lent})"')
    return commands, environment


def _prepared(setup: Setup, values: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
    """The shell commands that write a set-up's files, and its environment."""
    quoted = {name: json.dumps(value)[1:-1] for name, value in values.items()}  # for JSON and TOML strings
    commands = [
        f"{_folder_for(path)} && printf %s {quote(_filled(text, quoted))} > ~/{quote(path)}"
        for path, text in setup.files.items()
    ]
    commands += [f"chmod +x ~/{quote(path)}" for path, text in setup.files.items() if text.startswith("#!")]
    environment = {name: _filled(text, values) for name, text in setup.environment.items()}
    return commands, {name: value for name, value in environment.items() if value}


def _filled(template: str, values: Mapping[str, str]) -> str:
    for name, value in values.items():
        mark, lines = f"{{{name}}}", template.splitlines(keepends=True)
        template = "".join(line.replace(mark, value) for line in lines if value or mark not in line)
    return template


def _folder_for(path: str) -> str:
    return f"mkdir -p ~/{quote(str(PurePosixPath(path).parent))}"
