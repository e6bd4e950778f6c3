"""Schemathesis against a fresh server, where there is no network but loopback: python -m tests.support.fuzzing"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from .isolation import leave_the_network
from .model import Calls, ScriptedModel
from .repositories import make_repository
from .server import Server, clean_environment, model_environment

# Left out: what would have the server call an address of the fuzzer's making, download, or end the run.
TAKES_AN_ADDRESS = re.compile(r"/(remote|github|trial|connect|providers/.*|skill-packs|projects)$")
DOWNLOADS = re.compile(r"/(installation|models/local.*|models/search|editor|preview)$")
ENDS_THE_RUN = re.compile(r"/(logout|password|finish|pause)$")
CONFIGURATION = """
[parameters]
"path.session_id" = "{session}"
"path.name" = "{project}"
"path.skill" = "forgeworks:debug"
[phases.examples]
enabled = false
[phases.stateful]
enabled = false
[phases.coverage]
enabled = {coverage}
"""


def left_out(contract):
    for path, operations in contract["paths"].items():
        for method, operation in operations.items():
            is_risky = any(rule.search(path) for rule in (TAKES_AN_ADDRESS, DOWNLOADS, ENDS_THE_RUN))
            if (is_risky and method != "get") or (method, path) == (
                "delete",
                "/api/v1/sessions/{session_id}",
            ):
                yield from ("--exclude-operation-id", operation["operationId"])


def fuzz(server, model, folder, examples):
    project = server.add_project(make_repository(folder / "repository"))
    session = server.admin.start(project)
    model.script(Calls("edit", {"path": "calc.py", "old": "a - b", "new": "a + b"}))
    session.ask("Fix add")
    settings = CONFIGURATION.format(session=session.id, project=project, coverage=str(examples > 10).lower())
    (folder / "schemathesis.toml").write_text(settings)
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/api/v1/contrato"),
        *(
            "--header",
            f"Authorization: Bearer {server.admin.token}",
            "--seed",
            "1",
            "--max-examples",
            str(examples),
        ),
        *("--checks", "not_a_server_error,response_schema_conformance", "--generation-database", "none"),
        *("--suppress-health-check", "all", "--warnings", "off", "--no-shrink"),
        *left_out(server.admin.ok("GET", "/api/v1/contrato")),
    ]
    return subprocess.run(command, cwd=folder, env=clean_environment(folder / "user")).returncode


def main(examples="3"):
    leave_the_network()
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        server = Server(Path(folder) / "server", **model_environment(model, "openai:scripted")).start()
        try:
            return fuzz(server, model, Path(folder), int(examples))
        finally:
            server.close()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
