"""A real ForgeWorks server in a process of its own, with a fresh home and a clean environment."""

import os
import re
import signal
import socket
import subprocess
import sys
import uuid
from pathlib import Path
from tempfile import TemporaryFile

from .client import Client
from .forking import Forked
from .waiting import eventually

ROOT = Path(__file__).parents[2]
AGENTS = ROOT / ".cache" / "agents"
COMMAND = (sys.executable, "-m", "forgeworks")
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
NO_MODEL = dict.fromkeys(["FORGEWORKS_MODEL", "OPENAI_BASE_URL", "OPENAI_API_KEY"], "")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:8]}"


def clean_environment(home):
    home.mkdir(parents=True, exist_ok=True)
    return {"PATH": SYSTEM_PATH, "HOME": str(home), "LANG": "C.UTF-8"}


def model_environment(model, chain="openai:scripted,anthropic:scripted"):
    return {
        "FORGEWORKS_MODEL": chain,
        "OPENAI_BASE_URL": f"{model.url}/v1",
        "OPENAI_API_KEY": model.key,
        "ANTHROPIC_BASE_URL": model.url,
        "ANTHROPIC_API_KEY": model.key,
    }


class Server:
    def __init__(self, folder, command=None, **environment):
        """With a `command`, such as COMMAND, it starts as any program does. Without, it is forked to save time."""
        self.folder = folder
        self.home = folder / "home"
        self.command = list(command or COMMAND)
        self._forks = command is None
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = (
            clean_environment(folder / "user")
            | {
                "FORGEWORKS_HOME": str(self.home),
                "FORGEWORKS_AGENTS_DIR": str(AGENTS),
                "FORGEWORKS_PASSWORD_MEMORY_MB": "1",
                "FORGEWORKS_EMBEDDER": "off",
                "FORGEWORKS_MEMORY_SUMMARIES": "false",  # one would take a reply that was scripted for a later test
                **environment,
            }
        )
        self.process = None
        self._output = folder / "server.log"
        self._admin = None
        self._clients = []

    @property
    def output(self):
        return self._output.read_text()

    def start(self):
        with self._output.open("a") as output:
            already = output.tell()
            self.process = self._spawn(["serve", "--port", str(self.port)], output, output)

        def announced():
            assert self.process.poll() is None, self.output
            return b"is running at" in self._output.read_bytes()[already:]

        eventually(announced, timeout=60)
        return self

    def _spawn(self, arguments, stdout, stderr):
        setting = {"env": self.environment, "cwd": self.folder, "stdout": stdout, "stderr": stderr}
        if self._forks:
            return Forked(arguments, **setting)
        return subprocess.Popen([*self.command, *arguments], stdin=subprocess.DEVNULL, **setting)

    def stop(self, how=signal.SIGTERM):
        if self.process and self.process.poll() is None:
            os.kill(self.process.pid, how)
            try:
                self.process.wait(20)
            finally:
                self.process.kill()

    def crash(self):
        self.stop(signal.SIGKILL)

    def close(self):
        """Stop for good. Whatever a test did, it must not have left a traceback in the log."""
        for client in self._clients:
            client.close()
        self.stop()
        if self.process:
            assert not re.search("Traceback| ERROR ", self.output), self.output

    def run(self, *arguments, check=True, **options):
        """Run the operator's command against the same home."""
        arguments = [str(argument) for argument in arguments]
        done = (
            self._run_forked(arguments)
            if self._forks and not options
            else subprocess.run(
                [*self.command, *arguments],
                env=self.environment,
                cwd=self.folder,
                capture_output=True,
                text=True,
                **options,
            )
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done

    def _run_forked(self, arguments):
        with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
            code = self._spawn(arguments, stdout, stderr).wait(200)
            stdout.seek(0), stderr.seek(0)
            return subprocess.CompletedProcess(arguments, code, stdout.read(), stderr.read())

    def anonymous(self):
        self._clients.append(Client(self.url))
        return self._clients[-1]

    def sign_in(self, username, password):
        return self.anonymous().sign_in(username, password)

    @property
    def admin(self):
        self._admin = self._admin or self.sign_in("admin", (self.home / "admin-password").read_text().strip())
        return self._admin

    def person(self, role=None, project=None, **details):
        """A new account, signed in, with `role` in `project` if given."""
        name = unique(role or "person")
        password = self.admin.ok("POST", "/api/v1/users", json={"username": name, **details})["password"]
        if role:
            self.admin.grant(name, project, role)
        return self.sign_in(name, password)

    def with_key(self, owner, scopes, **options):
        """A client that acts through a new API key of `owner`'s."""
        client = self.anonymous()
        client.token = owner.ok("POST", "/api/v1/keys", json={"name": "Key", "scopes": scopes, **options})[
            "secret"
        ]
        client.headers["authorization"] = f"Bearer {client.token}"
        return client

    def add_project(self, git_url=None, **credentials):
        name = unique("team/project")
        body = {"name": name, "git_url": git_url and str(git_url), **credentials}
        self.admin.ok("POST", "/api/v1/projects", json=body)
        return name
