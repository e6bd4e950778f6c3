"""Skills as files, and the registry's API as a test uses it."""

from pathlib import Path


def manifest(name, body="Do the task.", description="Does a task.", header=""):
    return f"---\nname: {name}\ndescription: {description}\n{header}---\n\n{body}\n"


def write_files(folder, files):
    """A value that is a Path makes a link to it."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


class Skills:
    def __init__(self, client):
        self.client = client

    def listed(self, **filters):
        """By name."""
        found = self.client.ok("GET", "/api/v1/skills", params={"limit": 2_000, **filters})["items"]
        return {skill["name"]: skill for skill in found}

    def show(self, skill, **params):
        return self.client.ok("GET", f"/api/v1/skills/{skill}", params=params)

    def file(self, skill, path):
        return self.client.get(f"/api/v1/skills/{skill}/file", params={"path": path}).content

    def sync(self, **body):
        return self.client.ok("POST", "/api/v1/skills/sync", json=body)["items"]

    def create(self, name, text="Do the task.", description="Does a task.", **more):
        body = {"name": name, "text": text, "description": description, **more}
        return self.client.ok("POST", "/api/v1/skills", json=body)

    def do(self, skill, action, **body):
        return self.client.ok("POST", f"/api/v1/skills/{skill}/{action}", json=body)

    def attempt(self, skill, action, **body):
        return self.client.post(f"/api/v1/skills/{skill}/{action}", json=body)

    def make_usable(self, skill, *agents, grants=()):
        for agent in agents:
            self.do(skill, "compat", agent=agent, compatibility="portable")
        for permission in grants:
            self.do(skill, "grant", permission=permission)
        return self.do(skill, "approve")


class OwnSkills(Skills):
    """Personal skills whose description says ABOUT-name, and whose instructions say BODY-name."""

    def add(self, name, *, agents=("octopus",), approved=True, declares=(), grants=(), header="", files=None):
        text = manifest(
            name, f"BODY-{name}", f"ABOUT-{name}", f"permissions: [{', '.join(declares)}]\n{header}"
        )
        others = [
            {"path": path, "text": content, "executable": content.startswith("#!")}
            for path, content in (files or {}).items()
        ]
        key = self.create(name, text, "", files=others)["key"]
        if approved:
            self.make_usable(key, *agents, grants=grants)
        return key
