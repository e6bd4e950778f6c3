"""The terminal client, run as a person runs it."""

import ast
import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgeworks import fwx as client
from forgeworks.core.processes import Limit
from forgeworks.guards.capabilities import Status
from forgeworks.workspaces import changes
from forgeworks.workspaces.github import ci
from tests.support.fwx import SCRIPT, Fwx
from tests.support.model import Calls, Fails, Says, Stalls
from tests.support.repositories import CALCULATOR, git
from tests.support.server import free_port, unique

HOSTILE = "\x1b]0;owned\x07\x1b[2J\x9b1m\rover\u202e"
OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e]")


@pytest.fixture
def stranger(tmp_path):
    """A client that has not signed in."""
    with Fwx(tmp_path / "person") as fwx:
        yield fwx


@pytest.fixture
def fwx(stranger, server):
    return stranger.acting_as(server.admin)


@contextmanager
def impostor(answer):
    """A loopback server that sends `answer(request head)`. Gives its URL and the heads that it got."""
    heads = []

    class Handler(StreamRequestHandler):
        def handle(self):
            heads.append(b"".join(iter(self.rfile.readline, b"\r\n")).decode())
            with suppress(OSError):
                self.wfile.write(reply := answer(heads[-1]))
                if not reply.endswith(b": and then silence\n"):
                    self.connection.shutdown(socket.SHUT_WR)
                self.rfile.read()

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{listener.server_address[1]}", heads
        finally:
            listener.shutdown()


def http(status, body="", kind="application/json", header="Server: other"):
    return f"HTTP/1.0 {status} Reason\r\nContent-Type: {kind}\r\n{header}\r\n\r\n{body}".encode()


def login(fwx, person, **options):
    return fwx("login", "--url", person.base_url, stdin=f"{person.username}\n{person.password}\n", **options)


def test_the_downloaded_client_does_the_main_job(stranger, server, model, repository):
    fwx, name, downloaded = stranger, unique("acme/calc"), stranger.home / "fwx"
    downloaded.write_bytes(server.anonymous().get("/fwx").content)
    fwx.command = ["python3", "-I", "-S", downloaded]
    model.script(
        Calls("edit", {"path": "calc.py", "old": "a - b", "new": "a + b"}, says="Looking."),
        Calls("shell", {"command": "echo one\nexit 3"}),
        Says("Fixed ", "it."),
    )

    login(fwx, server.admin)
    fwx("projects", "add", name, repository())
    session = fwx("start", "--project", name, "--objective", "Fix add").stdout.removesuffix("\n")
    asked = fwx("ask", session, "add", "is wrong")

    assert re.fullmatch(r"FWX-\w+", session)
    assert model.requests[0].user_texts[-1] == "add is wrong"
    assert asked.stdout == "Looking.\nFixed it.\n"
    assert re.fullmatch(
        r"  \[ok\] edit calc.py\n  \[exit 3\] shell echo one.*\nCheckpoint 1 .*\nThis turn cost \$0\.\d+\.\n",
        asked.stderr,
    )
    assert re.search(rf"{name} +admin", fwx("projects").stdout)
    assert re.search(
        rf"{session} +idle +review +\d+s +\$0\.0*[1-9]\d* +{name} +octopus +Fix add", fwx("ls").stdout
    )
    assert re.search(r"State +idle\n.*calls: 3;", fwx("status", session).stdout, re.DOTALL)
    assert "-    return a - b\n+    return a + b\n" in fwx("diff", session).stdout
    assert re.search(r'user_message .*"add is wrong"', fwx("logs", session).stdout)


def test_the_file_is_a_program_for_python_3_9(stranger):
    ast.parse(SCRIPT.read_text(), feature_version=(3, 9))
    stranger.command = [SCRIPT]
    assert "exit codes:" in stranger("--help").stdout


def test_login_on_a_terminal_hides_the_password_and_keeps_only_a_token(stranger, server):
    person = server.person()
    terminal = stranger.spawn("login", "--url", server.url + "/", terminal=True)
    terminal.shows("Username:").types(person.username + "\n")
    terminal.shows("Password:").types(person.password + "\n").ends()

    config = json.loads(stranger.config.read_text())
    assert person.password not in terminal.stdout
    assert config == {"url": server.url, "token": config["token"]}
    assert stranger.config.stat().st_mode & 0o777 == 0o600
    assert list(stranger.config.parent.iterdir()) == [stranger.config]
    assert stranger("whoami").stdout == f"{person.username} at {server.url}\n"

    stranger("logout")
    assert config["token"] not in stranger.config.read_text()
    assert "fwx login" in stranger("whoami", code=3).stderr
    assert "FWX_TOKEN" in stranger("whoami", FWX_TOKEN=config["token"], code=3).stderr


def test_passwd_and_a_config_folder_of_ones_own(stranger, server):
    person = server.person()
    stranger.environment["XDG_CONFIG_HOME"] = str(stranger.home / "elsewhere")
    login(stranger, person)
    stranger("passwd", stdin=f"{person.password}\n", code=2)
    stranger("passwd", stdin=f"{person.password}\n uma senha bem comprida \n")

    assert (stranger.home / "elsewhere/fwx/config.json").exists() and not stranger.config.exists()
    assert "Wrong username or password" in login(stranger, person, code=3).stderr
    stranger("login", "--username", person.username, stdin=" uma senha bem comprida \n")


def test_a_stored_token_goes_only_to_the_server_that_issued_it(stranger, server):
    login(stranger, server.admin)
    with impostor(lambda head: http(200, "{}")) as (elsewhere, heard):
        assert elsewhere in stranger("ls", FWX_URL=elsewhere, code=3).stderr
        stranger("logout", FWX_URL=elsewhere, code=3)
        with impostor(lambda head: http(307, header=f"Location: {elsewhere}/")) as (url, _heads):
            assert elsewhere in stranger("ls", FWX_URL=url, FWX_TOKEN="made-up", code=4).stderr
    assert heard == []
    stranger("whoami", FWX_URL=server.url + "/")


def test_a_damaged_config_is_named_and_login_replaces_it(stranger, server):
    stranger.config.parent.mkdir(parents=True)
    for content in (
        b"\xff{",
        b"[]",
        b'{"url": 1}',
        b'{"url": "ftp://x"}',
        b'{"url": "http://x", "token": 1}',
    ):
        stranger.config.write_bytes(content)
        assert str(stranger.config) in stranger("ls", code=3).stderr
    login(stranger, server.admin)
    assert stranger("whoami").stderr == ""


@pytest.mark.parametrize(
    "answer",
    [
        http(200, "<html>", "text/html"),
        http(200, "[]"),
        http(200, '{"items": [1], "next": null}'),
        http(200, '{"items": [{"id": "x"}], "next": null}'),
        http(401, "Who?", "text/plain"),
        http(502, "<html>", "text/html"),
        f"SSH-2.0 {HOSTILE}\r\n".encode(),
    ],
)
def test_another_kind_of_server_is_said_to_be_one(stranger, answer):
    with impostor(lambda head: answer) as (url, _heads):
        complaint = stranger("ls", FWX_URL=url, FWX_TOKEN="made-up", code=4).stderr
    assert complaint.count("\n") == 1 and not OBEYED.search(complaint)


def test_a_bug_in_a_command_is_not_blamed_on_the_server(stranger):
    faulty = stranger.home / "fwx"
    command = '@command("slip", "")\ndef slip(args):\n    {}["key"]\n\nif __name__'
    faulty.write_text(SCRIPT.read_text().replace("if __name__", command))
    done = subprocess.run(
        ["python3", faulty, "slip"], env=stranger.environment, capture_output=True, text=True
    )
    assert done.returncode == 1 and "KeyError" in done.stderr and "a bug in fwx" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "\nSessions:\n  start "),
        (["lss"], "no command named lss"),
        (["start"], "--project"),
        (["status", ""], "not a session id"),
        (["ls", "--limit", "0"], "1 or more"),
        (["ask", "FWX-1"], "Give the message"),
        (["run", "FWX-1", "--"], "Give the command"),
        (["approve", "FWX-1", "--refuse"], "Name the session and the decision"),
        (["spend", "cap", "1,000"], "an amount in dollars"),
        (["spend", "cap", "1", "--project", "a", "--key", "b"], "not both"),
        (["subscription", "add", "claude-code", "a-token"], "unrecognized arguments"),
        (["login", "--url", "forge"], "not a server's address"),
        (["projects", "add", "x", "--token-file", "/missing"], "/missing: No such file"),
    ],
)
def test_wrong_usage_is_explained(stranger, arguments, complaint):
    assert complaint in stranger(*arguments, code=2).stderr


def test_a_projects_token_comes_from_a_file(fwx, server):
    name, url, token = unique("private"), f"https://127.0.0.1:{free_port()}/a.git", fwx.home / "token"
    token.write_text(f"{(secret := unique('made-up-token'))}\n")
    added = fwx("projects", "add", name, url, "--token-file", token, "--json")

    assert json.loads(added.stdout) in json.loads(fwx("projects", "--json").stdout)
    session = server.admin.start()
    session.ask(f"Is {secret} known to the vault?")
    assert secret not in fwx("logs", session.id).stdout


def test_ls_follows_cursors_and_filters(stranger):
    pages = {
        False: {"items": [{"id": 1}], "next": "c"},
        True: {"items": [{"id": 2}, {"id": 3}], "next": None},
    }
    with impostor(lambda head: http(200, json.dumps(pages["cursor=c" in head]))) as (url, heads):
        stranger.environment |= {"FWX_URL": url, "FWX_TOKEN": "made-up"}
        assert len(json.loads(stranger("ls", "--json", "--project", "a/b&c", "--state", "new").stdout)) == 3
        assert json.loads(stranger("ls", "--json", "--limit", 2, LANG="pt_BR").stdout) == [
            {"id": 1},
            {"id": 2},
        ]
    assert all("project=a%2Fb%26c&state=new" in head for head in heads[:2])
    assert "Accept-Language: en" in heads[0] and "Accept-Language: pt-BR" in heads[-1]


def test_rename_and_delete(fwx, server):
    session = server.admin.start()
    watching = fwx.spawn("attach", session.id)
    fwx("rename", session.id, "A", "better title")
    watching.shows("admin renamed the session: A better title")

    fwx("delete", session.id, code=2)
    fwx.spawn("delete", session.id, terminal=True).shows("A better title").types("\n").ends(1)
    assert json.loads(fwx("status", session.id, "--json").stdout)["title"] == "A better title"
    fwx("delete", session.id, "--yes")
    assert "No such session" in watching.ends(1).stderr


def test_with_no_model_the_client_says_what_to_set(stranger, launch):
    server = launch(**dict.fromkeys(["FORGEWORKS_MODEL", "OPENAI_BASE_URL", "OPENAI_API_KEY"], ""))
    fwx = stranger.acting_as(server.admin)
    started = fwx("start", "--project", "__free__")
    session = started.stdout.strip()
    failed = fwx("ask", session, "hello", code=1)

    for advice in (started.stderr, failed.stderr, fwx("agents").stdout, fwx("status", session).stdout):
        assert "FORGEWORKS_MODEL" in advice


def test_a_failed_turn_gives_its_cause_and_next_step(fwx, server, model):
    session = server.admin.start()
    model.always(Fails(401, {"error": {"message": "Incorrect API key"}}))
    failed = fwx("ask", session.id, "hello", code=1)

    [failure] = session.events("execution_failed")
    assert (failed.stdout, failed.stderr) == ("", f"{failure['cause']}\n{failure['next_step']}\n")


def test_a_queued_message_shows_only_its_own_turn(fwx, server, model):
    session, hold = server.admin.start(), threading.Event()
    model.script(Says("First ", "reply.", hold=hold), Says("Second reply."))
    assert fwx("ask", session.id, "--no-follow", "one").stdout == ""
    second = fwx.spawn("ask", session.id, "two").shows("Queued behind another turn.")
    hold.set()
    assert second.ends().stdout == "Second reply.\n"


def test_ctrl_c_detaches_and_cancel_stops_the_turn(fwx, session, model):
    model.script(Calls("shell", {"command": "sleep 600"}), Stalls())
    terminal = fwx.spawn("ask", session.id, "wait", terminal=True).shows("sleep 600").types("\x03").ends(130)
    assert "the turn goes on" in terminal.stdout and f"fwx cancel {session.id}" in terminal.stdout
    assert session.state == "running"

    queued = fwx.spawn("ask", session.id, "and then", "--json").shows("Queued")
    fwx("cancel", session.id)
    queued.shows("turn_started")
    fwx("cancel", session.id)
    assert json.loads(queued.ends(1).stdout.splitlines()[-1])["data"]["outcome"] == "cancelled"
    assert "Nothing is running" in fwx("cancel", session.id, code=1).stderr


def test_a_message_from_stdin_is_sent_whole_or_saved(fwx, server, model):
    session, text = server.admin.start(), "-x ação\n\n  提出\n"
    fwx("ask", session.id, "-", stdin=text)
    assert session.messages()[0]["text"] == text

    down = {"FWX_URL": f"http://127.0.0.1:{free_port()}"}
    for message, code, cause, environment in [
        (text, 4, "Cannot reach", down),
        (text, 3, "not signed in", {"FWX_TOKEN": ""}),
        (text * 500_000, 1, "larger than", {}),
    ]:
        complaint = fwx("ask", session.id, "-", stdin=message, code=code, **environment).stderr
        saved = fwx.home / re.search(r"saved in (.+)", complaint)[1]
        assert cause in complaint and saved.read_text() == message
        assert saved.stat().st_mode & 0o777 == 0o600


def test_attach_shows_recent_history_then_goes_live_until_the_login_ends(stranger, server, model):
    person = server.person()
    session = person.start()
    model.script(Says("Old reply."), Says("Recent ", "reply."), Says("Live ", "reply."))
    session.ask("old")
    session.ask("recent")
    watching = stranger.acting_as(person).spawn("attach", session.id, "--last", 1).shows("Recent reply.")
    session.ask("live")
    watching.shows("Live reply.\n")
    person.ok("POST", "/api/logout")

    said = re.sub(r"This turn cost .*\n", "", watching.ends(3).stdout)
    assert said == f"Recent reply.\n\n{person.username}> live\nLive reply.\n"
    assert "fwx login" in watching.stderr


def test_following_outlasts_a_killed_server_and_tampering_shows(stranger, launch, model):
    server = launch()
    fwx, session = stranger.acting_as(server.admin), server.admin.start()
    model.script(Says("Before the crash.", "Never sent.", hold=threading.Event()), Says("After it."))
    log = fwx.spawn("logs", session.id, "--follow", "--json").shows("session_started")
    asking = fwx.spawn("ask", session.id, "go").shows("Before the crash.")

    server.crash()
    asking.shows("Trying again")
    server.start()

    assert asking.ends().stdout == "Before the crash.\nAfter it.\n"
    log.shows("turn_finished").process.send_signal(signal.SIGINT)
    assert [json.loads(line) for line in log.ends(130).stdout.splitlines()] == session.log()
    assert json.loads(fwx("logs", session.id, "--after", 2, "--json").stdout) == session.log()[2:]

    assert "intact" in fwx("logs", session.id, "--verify").stdout
    with closing(sqlite3.connect(server.home / "forgeworks.db")) as database, database:
        database.execute("update events set data = replace(data, 'go', 'no') where seq = 2")
    assert "breaks at event 2" in fwx("logs", session.id, "--verify", code=1).stderr


@pytest.mark.parametrize("trouble", ["dropped", pytest.param("silent", marks=pytest.mark.slow)])
def test_following_outlasts_a_bad_proxy_and_unknown_events(stranger, trouble):
    def stream(*events, then=""):
        frames = (json.dumps({"seq": seq, "kind": kind, "data": data}) for seq, kind, data in events)
        return http(200, "".join(f"data: {frame}\n\n" for frame in frames) + then, "text/event-stream")

    begun = [(2, "turn_started", {"turn": 1}), (3, "text_delta", {"text": "one "})]
    rest = [(4, "from_the_future", {"x": 1}), (5, "text_delta", {"text": "two"})]
    answers = [
        http(200, '{"id": "FWX-1", "state": "idle", "last_seq": 0}'),
        http(202, '{"seq": 1}'),
        stream(*begun, then='data: {"seq": 4, "ki' if trouble == "dropped" else ": and then silence\n"),
        http(502, "<html>", "text/html"),
        http(503, "<html>", "text/html"),
        stream(begun[1], *rest, (6, "turn_finished", {"turn": 1, "outcome": "done"})),
    ]
    with impostor(lambda head: answers.pop(0)) as (url, heads):
        asked = stranger("ask", "FWX-1", "go", FWX_URL=url, FWX_TOKEN="made-up")
    assert asked.stdout == "one two"
    assert asked.stderr == "The connection was lost. Trying again...\nConnected again.\n"
    assert all("after=3 " in head for head in heads[3:])


def test_a_piped_diff_applies_and_says_what_it_left_out(fwx, server, repository):
    origin = repository(CALCULATOR | {"old.txt": "same\n" * 20, "dos.txt": "a\r\nb\r\n", "logo.bin": b"\0\1"})
    session = server.admin.start(server.add_project(origin))
    assert fwx("diff", session.id).stderr == "No changes.\n"
    session.bash(r"""
        git mv old.txt new.txt; echo more >> new.txt; git mv logo.bin moved.bin; rm README.md; chmod +x calc.py
        printf 'a\r\n\033[1mc\r\n\f' > dos.txt; mkdir 提出書類; echo é > 提出書類/a.md; echo x > 'ação ü&.txt'
        touch empty; seq 50000 > big.txt; printf '\0' > blob.bin""")

    patch = fwx("diff", session.id)
    (fwx.home / "patch").write_bytes(patch.stdout.encode())
    git(origin, "apply", "--index", fwx.home / "patch")

    assert (
        git(origin, "write-tree")
        == session.bash("git add -A; git reset -q big.txt blob.bin; git write-tree").strip()
    )
    assert patch.stderr.splitlines() == [
        "big.txt: too large to show (+50000 -0 lines).",
        "blob.bin: binary file, added; not shown.",
    ]
    assert "rename from old.txt" in fwx("diff", session.id, "new.txt").stdout
    assert "+é\n" in json.loads(fwx("diff", session.id, "提出書類/a.md", "--json").stdout)[0]["patch"]
    assert re.search(r"renamed +\+1 -0 +old.txt -> new.txt", fwx("diff", session.id, "--stat").stdout)
    assert "no changes" in fwx("diff", session.id, "missing", code=1).stderr


def test_a_change_that_is_undone_meanwhile_does_not_end_the_diff(stranger):
    def answer(head):
        listed = [{"path": path, "old_path": None, "added": 1} for path in ("gone", "kept")]
        if "/changes" in head:
            return http(200, json.dumps({"items": listed, "next": None, "truncated": True}))
        if "path=gone" in head:
            return http(404, '{"detail": "gone has no changes."}', "application/problem+json")
        return http(200, json.dumps(listed[1] | {"patch": "+kept\n", "too_large": False}))

    with impostor(answer) as (url, _heads):
        shown = stranger("diff", "FWX-1", FWX_URL=url, FWX_TOKEN="made-up")
    assert shown.stdout == "+kept\n"
    assert shown.stderr == "More files changed than these 2.\ngone has no changes.\n"


def test_run_passes_on_arguments_output_and_exit_code(fwx, session):
    script = 'printf "%s|" "$@"; echo oops >&2; exit 7'
    ran = fwx("run", session.id, "--", "sh", "-c", script, "sh", "a b", "--", "--json", "it's; $(x)", code=7)
    assert (ran.stdout, ran.stderr) == ("a b|--|--json|it's; $(x)|", "oops\n")
    assert json.loads(fwx("run", session.id, "--json", "echo a b").stdout)["stdout"] == "a b\n"


def test_no_text_can_drive_the_terminal(fwx, server, project, model):
    session = server.admin.start(project, f"owned {HOSTILE}")
    model.script(Calls("write", {"path": HOSTILE, "content": HOSTILE}), Says("\x1b", HOSTILE[1:]))
    fwx.environment["NO_COLOR"] = "1"
    commands = [["ask", HOSTILE], ["status"], ["logs"], ["diff"], ["diff", "--stat"], ["run", "cat", HOSTILE]]
    screens = [fwx.spawn(name, session.id, *rest, terminal=True).ends().stdout for name, *rest in commands]
    screens.append(fwx.spawn("ls", "--project", project, terminal=True).ends().stdout)
    screens.append(fwx.spawn("attach", session.id, terminal=True).shows("admin$").stdout)

    for screen in screens:
        assert "owned" in screen and not OBEYED.search(re.sub("\r +\r|\r\n", "", screen))
    assert "\x1b[32m+" in fwx.spawn("diff", session.id, terminal=True, NO_COLOR="").ends().stdout


def test_a_closed_pipe_and_a_narrow_locale_are_harmless(fwx, server, model):
    session = server.admin.start()
    model.script(Says("提出 ação"))
    fwx.command[1:1] = ["-X", "utf8=0"]
    assert fwx("ask", session.id, "ação", LC_ALL="C").stdout == "?? a??o\n"
    assert session.messages()[0]["text"] == "ação"

    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        command = [*fwx.command, "logs", session.id]
        done = subprocess.run(command, env=fwx.environment, stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")


def test_the_locale_chooses_the_language(stranger):
    assert "Você não entrou" in stranger("ls", LANG="pt_BR.UTF-8", code=3).stderr
    assert "faltam estes" in stranger("status", LC_MESSAGES="pt_BR.UTF-8", code=2).stderr
    assert "not signed in" in stranger("ls", LANG="pt_BR.UTF-8", LC_ALL="C", code=3).stderr
    assert stranger("help", "ask", LANG="pt_BR.UTF-8").stdout.startswith("uso: fwx ask")


def test_the_portuguese_is_complete():
    calls = (node for node in ast.walk(ast.parse(SCRIPT.read_text())) if isinstance(node, ast.Call))
    texts = [call.args[0] for call in calls if getattr(call.func, "id", "") == "_"]
    wanted = {text.value for text in texts if isinstance(text, ast.Constant)}
    for _action, summary, arguments, _example in client.COMMANDS.values():
        wanted |= {summary, *(about for _name, about, _options in arguments)}
    wanted |= set(re.findall(r"^ *(?!fwx |ID=)(\w.*)", client.OVERVIEW, re.MULTILINE))
    wanted |= {*client.TOPICS.values(), *get_args(ci.State)}
    wanted |= {word.replace("_", " ") for kind in (Status, Limit, changes.Status) for word in get_args(kind)}

    assert wanted - client.portuguese().keys() == set()
    for english, portuguese in client.portuguese().items():
        assert set(re.findall(r"{.*?}|%\S+", english)) == set(re.findall(r"{.*?}|%\S+", portuguese))


@given(st.text(), st.integers(3, 40))
def test_a_cell_is_one_harmless_line_that_fits(text, room):
    cell = client.fit(client.one_line(text), room)
    assert client.width(cell) <= room and "\n" not in cell and not OBEYED.search(cell)
