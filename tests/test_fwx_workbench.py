"""The checkout, review and publishing, through the terminal client."""

import json
import re

import pytest

from tests.support.fwx import Fwx
from tests.support.model import Calls, Fails
from tests.support.origins import stand_in_editor
from tests.support.repositories import CALCULATOR
from tests.support.server import Server, model_environment, unique

CHECK = """python3 -B -c 'from calc import add; exit(add(2, 2) != 4 and f"2 + 2 is {add(2, 2)}")'"""


@pytest.fixture(scope="module")
def shared_server(shared_model, github, tmp_path_factory):
    environment = model_environment(shared_model, "openai:scripted") | github.environment
    environment["FORGEWORKS_CODE_SERVER_DIR"] = stand_in_editor(tmp_path_factory.mktemp("stand-in"))
    server = Server(tmp_path_factory.mktemp("fwx-workbench"), **environment)
    yield server.start()
    server.close()


@pytest.fixture
def repo(github):
    return github.add_repository(unique("acme/calculator"), CALCULATOR | {".forgeworks/tests": CHECK})


@pytest.fixture
def project(server, repo):
    return server.add_project(repo.url)


@pytest.fixture
def fwx(server, tmp_path):
    with Fwx(tmp_path / "admin") as client:
        yield client.acting_as(server.admin)


def printed(label, text):
    """The command that `text` gives after `label`, without its optional parts."""
    return re.search(rf"{label}: fwx ([^\[\r\n]+)", text)[1].split()


def shell(command):
    return Calls("shell", {"command": command})


def test_the_whole_loop(fwx, server, repo, project, model, tmp_path):
    broken = repo.commit("feature", {"notes.md": "Sums\n"}, "Document sums")
    number = repo.open_pull("feature", "Make add add", "It subtracts today.")
    repo.add_check(broken, "unit", conclusion="failure", summary="add(2, 2) gave 0")
    reviewer = Fwx(tmp_path / "reviewer").acting_as(server.person("reviewer", project))
    session = fwx("start", "--project", project, "--pr", f"#{number}").stdout.strip()
    assert "[failed] unit\n    | add(2, 2) gave 0" in fwx("ci", session, code=1).stdout
    suite = fwx("test", session)
    assert suite.stdout == f"{CHECK}\n" and "Declared in .forgeworks/tests" in suite.stderr
    assert "2 + 2 is 0" in fwx("test", session, "--run", code=1).stderr

    model.script(shell("sed -i 's/a - b/b + a/' calc.py; git commit -qam 'Fix add'; echo draft >> calc.py"))
    told = fwx("ask", session, "fix it").stderr
    assert f"CI failed on {broken[:12]}: unit." in told and "Checkpoint 1 (files changed: 1)." in told
    first = fwx("publish", session).stdout
    for part in ("Fix add", f"branch feature of {repo.url}", f"updates #{number}", "stay behind: 1"):
        assert part in first
    reviewed = reviewer(*printed("To read it", first)).stdout
    assert "+    return b + a" in reviewed and "draft" not in reviewed

    decision = printed("To answer", first)[-1]
    refused = reviewer(
        "comment", session, "calc.py:2", "Keep a first.", "--decision", decision, "--send", code=1
    )
    assert "A developer sends" in refused.stderr
    assert "(not sent yet)\n  >     return b + a\n  Keep a first." in fwx("comments", session).stdout
    model.script(shell("sed -i 's/b + a/a + b/; /draft/d' calc.py; git commit -qa --amend --no-edit"))
    told = fwx("comment", session, "calc.py:2", "How did this pass?", "--old", "--send").stderr
    assert f"{decision} no longer waits" in told
    assert re.search("Keep a first.*a - b.*How did this pass", model.requests[-1].user_texts[-1], re.DOTALL)
    fwx("test", session, "--run")

    fwx("publish", session)
    outcome = reviewer(*printed("To answer", reviewer("approve").stdout)).stdout
    head = repo.sha("feature")
    assert head != broken and re.search(rf"Published {head[:12]} to feature\. http\S+/{number}\n", outcome)
    assert "nothing was checked" in fwx("ci", session, code=5).stdout
    repo.add_check(head, "unit")
    assert "CI passed" in fwx("ci", session).stdout
    assert re.search(rf"Pull request +#{number}\nCheckpoint +2\n", fwx("status", session).stdout)
    fwx.spawn("attach", session).shows("commented on calc.py:2: Keep a first.").shows("Published")
    page = server.admin.get(f"/sessions/{session}").text
    assert f"CI failed on {broken[:12]}: unit." in page and f"Pull request #{number}</a>" in page


def test_a_push_that_fails_says_why_and_an_update_shows_its_conflicts(fwx, server, repo, project):
    issue = repo.open_issue("Add is wrong", "See 2 + 2.")
    session = server.admin.session(fwx("start", "--project", project, "--issue", issue).stdout.strip())
    session.bash("echo ours > calc.py; git commit -qam Ours")
    asked = fwx("publish", session.id, "--title", "Mend add", "--body", "One\nCommit: forged").stdout
    assert "Title: Mend add\n  Description: One\n    | Commit: forged\n" in asked
    repo.commit(session.get()["branch"], {"calc.py": "theirs\n"}, "Theirs")

    assert "never forced" in fwx(*printed("To answer", asked), code=1).stderr
    assert "conflicts in: calc.py" in fwx("update", session.id, code=1).stdout
    assert "[conflict] calc.py" in fwx("git", session.id).stdout
    assert "Ours" in fwx("git", session.id, "--log").stdout
    fwx.spawn("attach", session.id).shows("Publishing failed").shows("conflicts in: calc.py")
    page = server.admin.get(f"/sessions/{session.id}").text
    assert "never forced" in page and "Conflicts remain in: calc.py" in page


def test_output_streams_whole_and_ctrl_c_stops_the_command(fwx, session):
    running = fwx.spawn("run", session.id, "--", "sh", "-c", "echo begun; sleep 600", terminal=True)
    running.shows("begun").types("\x03").ends(130)
    assert session.events("command_finished")[0]["stopped_by"] == "request"

    long = fwx("run", session.id, "--", "python3", "-c", "print('提' * 200_000); exit('late')", code=1)
    assert (long.stdout == "提" * 200_000 + "\n", long.stderr) == (True, "late\n")
    assert "no shell" in fwx("run", session.id, "ls | wc", code=1).stderr


def test_a_restore_shows_its_files_asks_and_can_be_undone(fwx, session):
    fwx("checkpoint", session.id, "--note", "Before the notes")
    session.bash(r"mkdir docs; printf 'a\r\n' > docs/notes; printf '\0' > docs/blob")
    assert re.search(
        r"deleted +\+0 -1 +docs/notes", fwx("restore", session.id, 1, stdin="n\n", code=1).stdout
    )
    assert "docs/\n" in fwx("files", session.id).stdout

    restored = fwx("restore", session.id, 1, stdin="y\n").stdout
    assert "docs/notes" in fwx("files", session.id, "docs/notes", code=1).stderr
    fwx(*printed("To undo", restored), "--yes")
    assert fwx("files", session.id, "docs/notes").stdout == "a\r\n"
    assert "binary" in fwx("files", session.id, "docs/blob", code=1).stderr
    assert re.search(r"^1 .* Before the notes$", fwx("checkpoints", session.id).stdout, re.MULTILINE)
    assert "admin restored checkpoint 1;" in session.client.get(f"/sessions/{session.id}").text


def test_options_set_up_and_a_failure_that_needs_you(fwx, server, repository, model, tmp_path):
    project = server.add_project(repository({"package.json": "{}"}))
    fwx(
        "projects",
        "options",
        project,
        "--setup",
        "sh -c 'echo built; exit 3'",
        "--toolchain",
        tmp_path / "admin",
    )
    options = json.loads(
        fwx("projects", "options", project, "--second-person", "--toolchain", "--json").stdout
    )
    assert options == {"setup": "sh -c 'echo built; exit 3'", "toolchains": [], "second_person": True}
    session = server.admin.start(project)
    assert fwx("setup", session.id, code=3).stdout == "built\n"
    assert "package.json" in fwx("test", session.id, "--run", code=1).stderr

    model.script(Fails(400, {"error": {"message": "Not today"}}))
    cause = session.failure_of("work")["cause"]
    needs = fwx("approve").stdout
    assert cause in needs and f"fwx dismiss {session.id}" in needs
    fwx("dismiss", session.id)
    assert session.id not in fwx("approve").stdout
    fwx.spawn("attach", session.id).shows(f"The set-up failed. To run it again: fwx setup {session.id}")
    assert "The set-up failed with code 3." in server.admin.get(f"/sessions/{session.id}").text


def test_a_github_token_is_typed_unseen_and_can_be_removed(fwx, github):
    typed = fwx.spawn("github", "set", terminal=True).shows("Token").types(f"{github.token}\n").ends()
    assert "a token" in typed.stdout and github.token not in typed.stdout
    assert json.loads(fwx("github", "--json").stdout)["stored"]
    assert "private_key" in fwx("github", "set", "--app-id", "1", code=1).stderr
    assert "environment" in fwx("github", "remove").stdout


def test_the_editor_and_a_preview_print_their_addresses_and_stop(fwx, server, session):
    assert fwx("editor", session.id).stdout == f"{server.url}/editor/{session.id}/\n"
    fwx("editor", session.id, "--stop")
    assert session.get("/editor")["state"] == "stopped"

    serve = ["python3", "-um", "http.server", "8000", "-b", "127.0.0.1"]
    address = fwx("preview", session.id, "--port", 8000, "--", *serve).stdout
    assert address == fwx("preview", session.id).stdout == f"{server.url}/preview/{session.id}/\n"
    assert "Serving HTTP" in fwx("preview", session.id, "--log", "--stop").stdout
    assert "No preview" in fwx("preview", session.id, code=1).stderr
    assert "--port" in fwx("preview", session.id, "--", *serve, code=2).stderr
