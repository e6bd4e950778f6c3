"""`forgeworks serve`."""

import asyncio
import gc
import logging
import shutil
import signal
import socket
import sys
from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path

from forgeworks.app import Application
from forgeworks.core.errors import Conflict, Problem
from forgeworks.core.files import locked
from forgeworks.core.redaction import RedactingFormatter
from forgeworks.core.settings import Settings
from forgeworks.guards.access.people import FIRST_ADMIN
from forgeworks.guards.access.roles import OPERATOR
from forgeworks.operations.home import open_home
from forgeworks.sessions.agents.roster import BUILT_IN


async def serve(settings: Settings, arguments: Namespace, build: type[Application] = Application) -> None:
    stop = asyncio.Event()
    for ending in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(ending, stop.set)
    with ExitStack() as held:
        try:
            held.enter_context(locked(settings.home / "server.lock", wait=False))
        except BlockingIOError:
            raise Conflict(f"Another server is already using {settings.home}.") from None
        async with open_home(settings) as home:
            log = logging.StreamHandler()
            log.setFormatter(RedactingFormatter(home.redactor))
            logging.basicConfig(handlers=[log], level=logging.WARNING)
            application = build(home)
            listener = held.enter_context(_listen(arguments.host, arguments.port))
            await home.people.create_first_admin()
            async with application.serving(listener, arguments.host):
                print(await _welcome(application, listener), flush=True)
                gc.freeze()  # what start-up made lives for good, so no collection need walk it
                await stop.wait()


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except (OSError, OverflowError) as error:
        raise Conflict(
            f"Cannot listen on {host}:{port}: {error}.", "Choose another with --host or --port."
        ) from None


async def _welcome(application: Application, listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    local = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    url = str(application.home.settings.public_url or local).rstrip("/")
    lines = [f"ForgeWorks is running at {url}", ""]
    password_file = application.home.people.first_password_file
    if password_file.exists():
        lines.append(f"  Sign in as {FIRST_ADMIN}; the password is in {password_file}")
        if sys.stdout.isatty():  # a log, which others may read, gets only the file's name
            lines.append(f"  Password:         {password_file.read_text().strip()}")
    else:
        lines.append(
            f"  Sign in with your account. Lost the password? {_program('forgeworks')} admin reset-password NAME"
        )
    lines.append(f"  From a terminal:  {_program('fwx')} login --url {url}")
    lines.append(f"  Add a project:    {_program('forgeworks')} admin add-project NAME GIT_URL")
    try:
        await application.sandbox.check()
    except Problem as problem:
        lines += ["", f"  {problem}"]
    if obstacle := (await application.services.chooser.obstacles(OPERATOR))[BUILT_IN]:
        lines += ["", f"  {obstacle}"]
    return "\n".join(lines)


def _program(name: str) -> str:
    """The name alone where PATH finds this installation's program, or else the way to it."""
    ours = Path(sys.executable).with_name(name)
    if shutil.which(name) == str(ours) or not ours.exists():
        return name
    return str(ours.relative_to(Path.cwd()) if Path.cwd() in ours.parent.parents else ours)
