"""The public API as a test uses it."""

import shlex
from contextlib import contextmanager

import httpx2

from .waiting import eventually


class Client(httpx2.Client):
    def __init__(self, url):
        super().__init__(base_url=url, timeout=60, trust_env=False)

    def sign_in(self, username, password):
        self.username, self.password = username, password
        self.token = self.ok("POST", "/api/login", json={"username": username, "password": password})["token"]
        self.cookies.clear()
        self.headers["authorization"] = f"Bearer {self.token}"
        return self

    def ok(self, method, path, **options):
        response = self.request(method, path, **options)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def grant(self, username, project, role):
        self.ok("POST", f"/api/v1/projects/{project}/grants", json={"username": username, "role": role})

    def start(self, project="__free__", objective="Try things out", **options):
        body = {"project": project, "objective": objective, **options}
        return self.session(self.ok("POST", "/api/v1/sessions", json=body)["id"])

    def session(self, session_id):
        return Session(self, session_id)


class Session:
    def __init__(self, client, session_id):
        self.client = client
        self.id = session_id
        self.path = f"/api/v1/sessions/{session_id}"

    def get(self, suffix="", **params):
        return self.client.ok("GET", self.path + suffix, params=params)

    def post(self, suffix, **body):
        return self.client.ok("POST", self.path + suffix, json=body)

    @property
    def state(self):
        return self.get()["state"]

    def send(self, text):
        return self.post("/messages", text=text)["seq"]

    def attach(self, name, content):
        return self.client.ok("POST", f"{self.path}/attachments", params={"name": name}, content=content)

    def settle(self, timeout=90):
        eventually(lambda: self.state != "running", timeout)
        return self.state

    def ask(self, text):
        """Send a message, and return the last reply of a turn that must succeed."""
        self.send(text)
        assert self.settle() == "idle", self.events("execution_failed")
        return self.messages()[-1]["text"]

    def failure_of(self, text):
        """Send a message, and return the `execution_failed` of a turn that must fail."""
        self.send(text)
        assert self.settle() == "failed", self.log()
        return self.events("execution_failed")[-1]

    def messages(self, **params):
        return self.get("/messages", **params)["items"]

    def log(self):
        entries, cursor = [], {}
        while True:
            page = self.get("/events", **cursor)
            entries += page["items"]
            if not page["next"]:
                return entries
            cursor = {"cursor": page["next"]}

    def events(self, kind):
        """The data of every event of one kind."""
        return [entry["data"] for entry in self.log() if entry["kind"] == kind]

    def wait_for(self, kind, count=1, timeout=60):
        return eventually(lambda: self.events(kind)[count - 1 :], timeout)[0]

    @contextmanager
    def stream(self, after=0, headers=None):
        """An iterator of live entries."""
        headers = {"accept": "text/event-stream", **(headers or {})}
        with self.client.stream(
            "GET", f"{self.path}/events", params={"after": after}, headers=headers
        ) as response:
            assert response.status_code == 200
            yield (event.json() for event in httpx2.EventSource(response) if event.data)

    def run(self, command):
        return self.post("/commands", command=command)

    def bash(self, script):
        """Run a script that must succeed, and return its output."""
        result = self.run(shlex.join(["bash", "-ec", script]))
        assert result["exit_code"] == 0, result
        return result["stdout"]

    def changes(self):
        return {change["path"]: change for change in self.get("/changes")["items"]}

    def diff(self, path, **params):
        return self.get("/diff", path=path, **params)
