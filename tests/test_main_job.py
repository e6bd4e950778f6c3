"""An agent reads, edits, runs and commits in a real checkout, and it is all there after a restart."""

from contextlib import closing

import pytest

from tests.support.fwx import Running
from tests.support.model import Calls, Says
from tests.support.server import COMMAND

COMMIT = "git commit -qam 'Fix add' && git log -1 --format='%an <%ae>'"


def start_as_developer(server, repository, **options):
    project = server.add_project(repository)
    developer = server.person("developer", project, full_name="Dev Person", email="dev@example.invalid")
    return developer.start(project, "Fix the calculator", **options)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_the_built_in_agent_fixes_a_bug(launch, database, model, repository, provider):
    server = launch(command=COMMAND, FORGEWORKS_MODEL=f"{provider}:scripted", **database)
    session = start_as_developer(server, repository())
    assert session.state == "new"
    model.script(
        Calls("search", {"pattern": r"def \w+"}, says="Looking.", also=[("read", {"path": "calc.py"})]),
        Calls("edit", {"path": "calc.py", "old": "a - b", "new": "a + b"}),
        Calls("shell", {"command": COMMIT}),
        Calls("write", {"path": "docs/notes.md", "content": "add adds\n"}),
        Says("Fixed ", "and committed."),
    )

    assert session.ask("add is wrong") == "Fixed and committed."

    assert model.requests[-1].tool_results == [
        "calc.py:1:def add(a, b):",
        "1\tdef add(a, b):\n2\t    return a - b",
        "Edited calc.py in 1 place.",
        "Dev Person <dev@example.invalid>\n",
        "Wrote docs/notes.md.",
    ]
    assert "Fix the calculator" in model.requests[0].text
    assert session.get()["usage"].items() >= {"calls": 5, "input_tokens": 500, "output_tokens": 100}.items()

    before = session.log()
    server.stop()
    server.start()
    assert session.log() == before
    assert {path: change["status"] for path, change in session.changes().items()} == {
        "calc.py": "modified",
        "docs/notes.md": "added",
    }
    assert "-    return a - b\n+    return a + b\n" in session.diff("calc.py")["patch"]
    session.ask("thanks")
    assert model.requests[-1].user_texts == ["add is wrong", "thanks"]
    assert len(model.requests[-1].tool_results) == 5


@pytest.mark.slow
def test_claude_code_fixes_a_bug(launch, model, repository):
    server = launch(FORGEWORKS_MODEL="anthropic:scripted")
    session = start_as_developer(server, repository(), agent="claude-code")
    edit = {"file_path": "/workspace/calc.py", "old_string": "a - b", "new_string": "a + b"}
    model.script(
        Calls("Read", {"file_path": "/workspace/calc.py"}, says="Looking."),
        Calls("Edit", edit),
        Calls("Bash", {"command": COMMIT}),
        Says("Fixed ", "and committed."),
    )

    assert session.ask("add is wrong") == "Fixed and committed."

    assert [tool["name"] for tool in session.events("tool_started")] == ["Read", "Edit", "Bash"]
    assert session.events("tool_finished")[-1]["output"] == "Dev Person <dev@example.invalid>"
    assert "+    return a + b\n" in session.diff("calc.py")["patch"]
    assert session.get()["usage"]["calls"] == 4

    server.stop()
    server.start()
    session.ask("thanks")
    assert len(model.requests[-1].tool_results) == 3, "it reloaded its own history"
    assert len(session.events("tool_started")) == 3, "and the replay was not stored again"


def test_with_no_model_every_door_says_what_to_set(launch):
    server = launch(**dict.fromkeys(["FORGEWORKS_MODEL", "OPENAI_BASE_URL", "OPENAI_API_KEY"], ""))
    session = server.admin.start()

    failure = session.failure_of("hello")

    agent = server.admin.ok("GET", "/api/v1/agents")["items"][0]
    gateway = server.admin.post("/v1/chat/completions", json={"model": "default", "messages": []})
    for advice in (failure["next_step"], agent["obstacle"], gateway.text, server.output):
        assert "FORGEWORKS_MODEL" in advice and "OPENAI_API_KEY" in advice
    assert [message["text"] for message in session.messages()] == ["hello"]


def test_the_first_password_is_shown_on_a_terminal_and_kept_out_of_a_log(launch):
    server = launch()
    password = server.admin.password
    assert password not in server.output
    server.stop()
    with closing(
        Running([*COMMAND, "serve", "--port", str(server.port)], server.environment, terminal=True)
    ) as running:
        running.shows(f"Password:         {password}")
