"""The terminal, files, git, tests, set-up, updates and “Needs you”."""

import json
import threading

import pytest

from forgeworks.workbench.suites import PYTHON_TESTS, suite_of
from tests.support.model import Calls, Fails, Says
from tests.support.processes import is_running, marked_sleep
from tests.support.repositories import CALCULATOR, commit
from tests.support.waiting import eventually


def options(server, project, **changes):
    return server.admin.patch(f"/api/v1/projects/{project}/options", json=changes)


def streamed(session, channel):
    return "".join(piece["text"] for piece in session.events("command_output") if piece["channel"] == channel)


def test_a_commands_output_streams_and_it_can_be_stopped(server, project, session):
    sleep = marked_sleep()
    command = f"""sh -c "printf 'a\\303'; echo oops >&2; sleep 0.2; printf '\\247o'; {sleep}" """
    started = session.client.post(f"{session.path}/commands", json={"command": command, "wait": False})
    stop = f"{session.path}/commands/{started.json()['call']}/stop"

    eventually(lambda: streamed(session, "stdout") == "aço" and is_running(sleep))
    assert (started.status_code, streamed(session, "stderr")) == (202, "oops\n")
    assert server.person("reviewer", project).post(stop).status_code == 404
    assert [session.client.post(stop).status_code for _each in range(2)] == [204, 409]

    [finished] = session.events("command_finished")
    assert (finished["stopped_by"], finished["streamed"]) == ("request", True)
    eventually(lambda: not is_running(sleep), timeout=5)


def test_a_flood_of_output_is_streamed_only_in_part_and_kept_whole(session):
    assert len(session.run("seq 200000")["stdout"]) > 10**6

    [finished] = session.events("command_finished")
    assert len(streamed(session, "stdout")) == 256 * 1024 and not finished["streamed"]
    assert session.client.get(f"{session.path}/blobs/{finished['blob']}").text.endswith("\n200000\n")


def test_files_are_listed_and_read_but_links_do_not_lead_outside(server, project, session):
    session.bash(
        "mkdir 'sub dir'; printf '\\357\\273\\277ação\\r\\n' > 'sub dir/-a'; printf 'a\\0' > binary; "
        "seq 300000 > long; "
        "ln -s 'sub dir/-a' inside; ln -s /etc/passwd outside; ln -s /usr away; mkfifo pipe"
    )
    observer = server.person("observer", project).session(session.id)

    def status(route, path):
        return observer.client.get(f"{session.path}/{route}", params={"path": path}).status_code

    listed = {entry["name"]: (entry["kind"], entry["target"]) for entry in observer.get("/files")["items"]}
    assert (
        next(iter(listed)) == "sub dir"
        and ".git" not in listed
        and listed["outside"] == ("link", "/etc/passwd")
    )
    assert [entry["name"] for entry in observer.get("/files", path="sub dir")["items"]] == ["-a"]
    assert observer.get("/file", path="inside")["text"] == "ação\r\n"
    assert observer.get("/file", path="binary")["binary"] and observer.get("/file", path="long")["truncated"]
    assert [status("file", path) for path in ("outside", "../etc/passwd", "away/bin/env")] == [422] * 3
    assert [status("file", path) for path in ("/etc/passwd", "pipe", "sub dir", "none", "a\0")] == [404] * 5
    assert [status("files", path) for path in ("away", "..", "binary")] == [422, 422, 404]


def test_git_status_and_log(server, session):
    session.bash(
        "git commit -q --allow-empty -m 'Second: ação'; echo x >> calc.py; git mv README.md 'read me'; touch new"
    )

    status, newest = session.get("/git"), session.get("/git/log", limit=1)

    assert (status["branch"], status["head"]) == (session.get()["branch"], newest["items"][0]["id"])
    files = {file["path"]: file["staged"] + file["unstaged"] for file in status["files"]}
    assert files == {"README.md": "D.", "calc.py": ".M", "read me": "A.", "new": ".?"}
    assert (newest["items"][0]["subject"], newest["items"][0]["author"]) == ("Second: ação", "admin")
    assert [each["subject"] for each in session.get("/git/log", cursor=newest["next"])["items"]] == [
        "Add files"
    ]
    empty = server.admin.start(server.add_project())
    assert (empty.get("/git")["head"], empty.get("/git/log")["items"]) == (None, [])


def test_tests_are_shown_before_they_are_run(server, repository):
    test = "import unittest, calc\nclass Add(unittest.TestCase):\n    def test(self): assert calc.add(1, 1) == 2\n"
    session = server.admin.start(server.add_project(repository(CALCULATOR | {"tests/test_calc.py": test})))

    shown = session.get("/tests")
    assert (shown["source"], "tests/test_calc.py" in shown["explanation"]) == ("inferred", True)
    assert session.events("command_started") == []
    assert "FAILED" in session.post("/tests")["stderr"]

    session.bash(
        "mkdir .forgeworks; printf '\\357\\273\\277# how\\r\\n\\r\\n  echo \"a b\"  \\r\\n' > .forgeworks/tests"
    )
    assert (session.get("/tests")["source"], session.post("/tests")["stdout"]) == ("declared", "a b\n")
    session.bash("rm -r .forgeworks tests; echo '{}' > package.json")
    refusal = session.client.post(f"{session.path}/tests")
    assert (refusal.status_code, "package.json has no test script" in refusal.text) == (409, True)


def package(script):
    return {"package.json": json.dumps({"scripts": {"test": script}})}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pyproject.toml": "[tool.pytest.ini_options]"}, "python3 -m pytest"),
        ({"conftest.py": "", ".venv/bin/python": ""}, ".venv/bin/python -m pytest"),
        ({PYTHON_TESTS: "tests/test_a.py\ndef test_a(): ..."}, "python3 -m pytest"),
        (package("vitest"), "npm test"),
        (package("vitest") | {"pnpm-lock.yaml": ""}, "pnpm test"),
        ({"go.mod": ""}, "go test ./..."),
        ({"Cargo.toml": "", "package.json": "{}"}, "cargo test"),
        ({"Makefile": "lint test: build\r\n\tgo test\r\n", "go.mod": ""}, "make test"),
    ],
)
def test_what_the_files_leave_no_doubt_of(files, expected):
    assert suite_of(files).command == expected


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({}, "Nothing here"),
        ({"pyproject.toml": "[project]", "Makefile": "test := 1\n.PHONY: test\nlatest:\n"}, "Nothing here"),
        (package('echo "Error: no test specified" && exit 1'), "no test script"),
        ({"package.json": "{"}, "not valid JSON"),
        ({"package.json": "[]"}, "no test script"),
        (package("jest") | {"go.mod": ""}, "npm test, go test ./..."),
        ({".forgeworks/tests": "a\nb\n", "go.mod": ""}, "2 commands"),
    ],
)
def test_it_never_guesses(files, said):
    suite = suite_of(files)

    assert suite.command is None and said in suite.explanation


def test_the_first_turn_waits_for_the_set_up_which_finds_the_toolchain_read_only(
    server, project, model, tmp_path
):
    tool = tmp_path / "toolchain" / "bin" / "house-build"
    tool.parent.mkdir(parents=True)
    tool.write_text('#!/bin/sh\nsleep 0.3; echo built >> built; touch "$0.x" || exit 3\n')
    tool.chmod(0o755)
    options(server, project, toolchains=[str(tool.parents[1])])
    assert options(server, project, setup="house-build").json()["toolchains"] == [str(tool.parents[1])]
    model.script(Calls("shell", {"command": "cat built"}))

    session = server.admin.start(project)
    session.ask("go")

    assert model.requests[-1].tool_results == ["built\n"]
    assert "failed with code 3" in model.requests[0].text and "Read-only" in model.requests[0].text
    assert session.post("/setup")["exit_code"] == 3


def test_who_may_set_a_projects_options_and_to_what(server, project, tmp_path):
    path = f"/api/v1/projects/{project}/options"
    owner = server.person("admin", project)
    (tmp_path / "link").symlink_to(server.home)
    (tmp_path / "someone" / ".ssh").mkdir(parents=True)

    assert server.person("developer", project).patch(path, json={"second_person": False}).status_code == 404
    assert owner.patch(path, json={"toolchains": ["/usr"]}).status_code == 403
    assert "no shell" in owner.patch(path, json={"setup": "npm ci && npm run build"}).text
    for folder in (
        "/",
        "/etc",
        "relative",
        "/no/such",
        server.home / "workspaces" / "..",
        server.folder,
        tmp_path / "link",
        tmp_path / "someone",
        tmp_path / "someone" / ".ssh",
        "/" + "a" * 5_000,
    ):
        assert options(server, project, toolchains=[str(folder)]).status_code == 422, folder


def test_an_update_merges_the_base_and_leaves_only_the_sessions_own_changes(server, repository, model):
    upstream = repository()
    session = server.admin.start(server.add_project(upstream))
    session.bash("echo mine > mine; git add mine; git commit -qm Mine; echo draft > draft")
    assert session.post("/update") == {"merged": [], "conflicts": []}
    commit(upstream, {"theirs": "theirs\n"})

    assert session.post("/update") == {"merged": ["origin/main"], "conflicts": []}
    assert (session.bash("cat theirs"), list(session.changes())) == ("theirs\n", ["draft", "mine"])

    commit(upstream, {"calc.py": "theirs\n"})
    session.bash("echo mine > calc.py")
    assert "calc.py" in session.client.post(f"{session.path}/update").json()["detail"]
    session.bash("git commit -qam Clash")
    assert session.post("/update")["conflicts"] == ["calc.py"]
    session.ask("resolve it")
    assert "resolve the conflicts in: calc.py" in model.requests[0].text


def test_only_a_persons_answer_takes_a_failure_out_of_needs_you(server, project, model):
    developer, observer = (server.person(role, project) for role in ("developer", "observer"))
    session, hold = developer.start(project), threading.Event()

    def needs(person):
        return [(need["kind"], need["session"]) for need in person.ok("GET", "/api/v1/attention")["items"]]

    model.script(Says("a", "b", hold=hold, stop="length"), Says("The queued one went well."))
    session.send("first")
    session.send("second")
    hold.set()
    assert session.settle() == "idle"
    assert (needs(developer), needs(observer)) == ([("failure", session.id)], [])
    session.ask("I have seen it")
    assert needs(developer) == []

    model.script(Fails(400, {"error": {"message": "no"}}))
    session.failure_of("again")
    session.bash("curl -s --noproxy '' http://localhost:1001/")
    assert sorted(needs(developer)) == [("decision", session.id), ("failure", session.id)]
    session.post("/dismiss")
    assert needs(developer) == [("decision", session.id)]


def test_an_agent_is_told_of_a_set_up_that_a_restart_cut_short(launch, repository, model):
    server, sleep = launch(), marked_sleep()
    project = server.add_project(repository())
    options(server, project, setup=sleep)
    session = server.admin.start(project)
    session.send("go")
    eventually(lambda: is_running(sleep))

    server.crash()
    server.start()

    assert session.settle() == "idle"
    assert "The server stopped while this ran" in model.requests[0].text


def test_an_abandoned_merge_leaves_the_changes_as_they_were(server, repository):
    upstream = repository()
    session = server.admin.start(server.add_project(upstream))
    session.bash("echo mine > calc.py; git commit -qam Mine")
    commit(upstream, {"calc.py": "theirs\n", "news": "news\n"})
    assert session.post("/update")["conflicts"] == ["calc.py"]
    assert "merge is under way" in session.client.post(f"{session.path}/checkpoints/1/restore").text

    session.run("git merge --abort")

    assert list(session.changes()) == ["calc.py"]


def test_a_conflict_is_committed_only_once_its_markers_are_gone(server, repository):
    upstream = repository()
    session = server.admin.start(server.add_project(upstream))
    session.bash("echo mine > calc.py; git commit -qam Mine")
    commit(upstream, {"calc.py": "theirs\n"})
    session.post("/update")
    assert "Up to date" not in server.admin.get(f"/parts/sessions/{session.id}/git").text

    refused = session.client.post(f"{session.path}/commit", json={"message": "Merge"})
    assert "calc.py still has conflict markers" in refused.json()["detail"]

    session.bash("echo both > calc.py")
    assert session.post("/commit", message="Merge")["subject"] == "Merge"
    assert session.bash("git show HEAD:calc.py") == "both\n"


def test_an_ignored_file_that_an_update_overwrites_can_be_restored(server, repository):
    upstream = repository({".gitignore": "config\n"})
    session = server.admin.start(server.add_project(upstream))
    session.bash("echo mine > config")
    commit(upstream, {".gitignore": "", "config": "theirs\n"})
    session.post("/update")

    session.post("/checkpoints/1/restore")

    assert session.bash("cat config") == "mine\n"
