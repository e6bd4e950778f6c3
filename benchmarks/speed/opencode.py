"""Installs opencode and drives it through its HTTP API."""

import base64
import json
import platform
import subprocess
import sys
from pathlib import Path

from .product import Answer, Session, expect

VERSION = "1.19.5"
CACHE = Path(__file__).parents[2] / ".cache" / f"opencode-{VERSION}"
# These all reach for the network. File snapshots stay on, as they are by default.
DISABLED = ["MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE"]


def install():
    package = "opencode-linux-" + {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
    program = CACHE / "node_modules" / package / "bin" / "opencode"
    if not program.exists():
        options = ["--prefix", CACHE, "--ignore-scripts", "--no-audit", "--no-fund"]
        subprocess.run(["npm", "install", *options, f"{package}@{VERSION}"], stdout=sys.stderr, check=True)
    return program


def configuration(model):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{model.url}/v1", "apiKey": model.key},
        "models": {"mock": {"name": "mock", "limit": {"context": 1_000_000, "output": 8000}}},
    }
    return {
        "model": "mock/mock",
        "small_model": "mock/mock",
        "enabled_providers": ["mock"],
        "provider": {"mock": provider},
        "share": "disabled",
        "autoupdate": False,
        "lsp": False,
        "formatter": False,
    }


class Opencode:
    def __init__(self, program, server, model):
        self.server = server
        self._program = program
        self.cookies = {}
        self._sessions = {}
        server.environment |= {f"OPENCODE_DISABLE_{feature}": "1" for feature in DISABLED} | {
            "OPENCODE_CONFIG_CONTENT": json.dumps(configuration(model)),
            # It installs a package in the background at start; this makes that give up at once.
            "npm_config_offline": "true",
            "npm_config_registry": model.url,
        }
        version = subprocess.check_output([program, "--version"], env=server.environment, text=True).strip()
        expect(version == VERSION, f"The targets are set against opencode {VERSION}, not {version}")

    async def start(self):
        self._sessions.clear()
        command = [self._program, "serve", "--hostname", "127.0.0.1", "--port", str(self.server.port)]
        await self.server.start(command, "/global/health")

    async def _create(self):
        # Given a title, it makes no model call to write one.
        return (await self.server.call("POST", "/session", {"title": "bench"})).json()["id"]

    async def open_session(self):
        if not self._sessions:
            # One stream carries every session's events.
            await self.server.follow("/event", self._deliver)
        session = Session(await self._create())
        session.has_checkout.set()
        self._sessions[session.id] = session
        return session

    def _deliver(self, event):
        details = event.get("properties", {})
        if session := self._sessions.get(details.get("sessionID")):
            match event["type"]:
                case "message.part.delta":
                    session.hear(details["delta"])
                case "session.idle":
                    session.end_turn()
                case "session.error":
                    session.fail(details)

    def page_of(self, session):
        folder = base64.urlsafe_b64encode(bytes(self.server.checkout)).decode().rstrip("=")
        return f"/{folder}/session/{session.id}"

    async def add_unused_session(self):
        await self._create()

    async def send(self, session, text):
        body = {"parts": [{"type": "text", "text": text}]}
        await self.server.call("POST", f"/session/{session.id}/prompt_async", body)

    async def sessions(self, limit):
        response = await self.server.call("GET", "/session", limit=limit)
        return Answer.of(response, response.json())

    async def messages(self, session, limit):
        response = await self.server.call("GET", f"/session/{session.id}/message", limit=limit)
        return Answer.of(response, response.json())

    async def run(self, session, command):
        body = {"agent": "build", "command": command}
        response = await self.server.call("POST", f"/session/{session.id}/shell", body)
        [part] = response.json()["parts"]
        expect(part["state"]["status"] == "completed", f"{command} failed: {response.text}")
        return Answer.of(response, part["state"]["output"])

    async def changed_paths(self, session):
        response = await self.server.call("GET", "/vcs/status")
        return Answer.of(response, [change["file"] for change in response.json()])

    async def patch(self, session, path):
        response = await self.server.call("GET", "/vcs/diff", mode="git")
        return Answer.of(response, {diff["file"]: diff["patch"] for diff in response.json()}[path])
