"""Drives ForgeWorks through its public command and API."""

import os
import subprocess
from functools import partial

from tests.support.server import ROOT

from .product import Answer, Session, expect

FETCHED = ROOT / ".cache/search/embedder/models"  # by `./run test`; the hub is out of reach here
SESSIONS = "/api/v1/sessions"
USER = PROJECT = "bench"


class ForgeWorks:
    def __init__(self, python, server, model):
        self.server = server
        self._command = [python, "-m", "forgeworks"]
        self.cookies = {}
        server.environment |= {
            "FORGEWORKS_HOME": str(server.home / "forgeworks"),
            "FORGEWORKS_MODEL": "openai:mock",
            "FORGEWORKS_EMBEDDER": os.environ.get("FORGEWORKS_EMBEDDER") or str(next(FETCHED.glob("*/*"))),
            "OPENAI_BASE_URL": f"{model.url}/v1",
            "OPENAI_API_KEY": model.key,
        }
        self._password = self._admin("create-user", USER, "--admin").splitlines()[-1]
        self._admin("add-project", PROJECT, server.checkout)

    def _admin(self, *arguments):
        command = [*self._command, "admin", *arguments]
        return subprocess.check_output(command, cwd=self.server.home, env=self.server.environment, text=True)

    async def start(self):
        await self.server.start([*self._command, "serve", "--port", str(self.server.port)], "/healthz")

    async def log_in(self):
        # Once: a person stays logged in when the server restarts.
        if not self.cookies:
            credentials = {"username": USER, "password": self._password}
            response = await self.server.call("POST", "/api/login", credentials)
            self.cookies = {"forgeworks_login": response.json()["token"]}
            self.server.authorize(response.json()["token"])

    async def _create(self, project):
        await self.log_in()
        response = await self.server.call("POST", SESSIONS, {"project": project, "objective": "bench"})
        return response.json()["id"]

    async def open_session(self):
        session = Session(await self._create(PROJECT))
        await self.server.follow(f"{SESSIONS}/{session.id}/events?after=0", partial(deliver, session))
        return session

    def page_of(self, session):
        return f"/sessions/{session.id}"

    async def add_unused_session(self):
        # A free chat has no checkout of its own, like every session of opencode's.
        await self._create("__free__")

    async def send(self, session, text):
        await self.server.call("POST", f"{SESSIONS}/{session.id}/messages", {"text": text})

    async def sessions(self, limit):
        response = await self.server.call("GET", SESSIONS, limit=limit)
        return Answer.of(response, response.json()["items"])

    async def messages(self, session, limit):
        response = await self.server.call("GET", f"{SESSIONS}/{session.id}/messages", limit=limit)
        return Answer.of(response, response.json()["items"])

    async def run(self, session, command):
        response = await self.server.call("POST", f"{SESSIONS}/{session.id}/commands", {"command": command})
        expect(response.json()["exit_code"] == 0, f"{command} failed: {response.text}")
        return Answer.of(response, response.json()["stdout"])

    async def changed_paths(self, session):
        response = await self.server.call("GET", f"{SESSIONS}/{session.id}/changes")
        return Answer.of(response, [change["path"] for change in response.json()["items"]])

    async def patch(self, session, path):
        response = await self.server.call("GET", f"{SESSIONS}/{session.id}/diff", path=path)
        return Answer.of(response, response.json()["patch"])


def deliver(session, event):
    match event["kind"]:
        case "workspace_ready":
            session.has_checkout.set()
        case "text_delta":
            session.hear(event["data"]["text"])
        case "turn_finished":
            session.end_turn()
        case "execution_failed":
            session.fail(event["data"])
