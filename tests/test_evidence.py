"""RegisterOS: the timeline, who reads what in it, its export, and the check for tampering."""

import csv
import io
import json
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from forgeworks.core.events.event import Entry
from forgeworks.core.redaction import MASK
from forgeworks.knowledge.evidence.export import as_text_cell
from forgeworks.sessions.evidence import ends_as_its_tests_do, runs_tests
from tests.support.database import run_sql
from tests.support.fwx import Fwx
from tests.support.model import Calls, Says
from tests.support.repositories import CALCULATOR, git

EVIDENCE = "/api/v1/evidence"


def timeline(client, **filters):
    """Oldest first."""
    return client.ok("GET", EVIDENCE, params={"limit": 2000} | filters)["items"][::-1]


def actions(client, **filters):
    return [item["action"] for item in timeline(client, **filters)]


def test_a_piece_of_work_from_its_start_to_its_publishing(server, repository, model, tmp_path):
    git(
        tmp_path,
        "clone",
        "-q",
        "--bare",
        repository(CALCULATOR | {".forgeworks/tests": "grep -q + calc.py"}),
        "bare",
    )
    project = server.add_project(tmp_path / "bare")
    developer, reviewer = server.person("developer", project), server.person("reviewer", project)
    session = developer.start(project, "Mend the sum")
    session.post("/tests")
    mend = (
        "sed -i s/-/+/ calc.py; git commit -qam 'Add instead of subtracting'; python3 -m unittest | tail -1"
    )
    model.script(Calls("shell", {"command": mend}), Says("The operator was wrong."))
    session.ask("Why is the arithmetic off?")
    session.post("/tests")
    head = session.bash("git commit -q --allow-empty -m 'By hand'; git rev-parse HEAD").strip()
    decision = session.post("/publish")
    reviewer.ok(
        "POST",
        f"/api/v1/decisions/{decision['id']}/answer",
        json={"approve": True, "digest": decision["digest"]},
    )

    items = timeline(reviewer, session=session.id.lower())
    me, them = developer.username, reviewer.username
    assert [(item["action"], item["author"]) for item in items] == [
        ("session.start", me),
        ("test.failed", me),
        ("test.ran", me),
        ("commit.made", me),
        ("turn.done", me),
        ("test.passed", me),
        ("commit.made", me),
        ("decision.requested", ""),
        ("decision.approved", them),
        ("publish.done", them),
    ]
    assert (items[3]["subject"], items[3]["details"]["agent"]) == ("Add instead of subtracting", "octopus")
    assert (items[4]["subject"], items[4]["text"]) == (
        "Why is the arithmetic off?",
        "The operator was wrong.",
    )
    assert items[-1]["hash"] == session.get("/chain")["head"]
    assert actions(reviewer, q=head[:7]) == [
        "commit.made",
        "decision.requested",
        "decision.approved",
        "publish.done",
    ]
    assert (
        actions(reviewer, q="operators arithmetic") == ["turn.done"] and actions(reviewer, q='"*) OR (') == []
    )
    assert actions(reviewer, kind="publish,decision", author=them.upper()) == [
        "decision.approved",
        "publish.done",
    ]
    assert timeline(reviewer, since=items[5]["at"], until=items[5]["at"].lower()) == [items[5]]
    assert timeline(reviewer, since="2001/2/3 9:30") == items and actions(reviewer, q=head[:11])
    assert items[0] in timeline(reviewer, since=items[0]["at"][:10], until=items[0]["at"][:10])

    paged, cursor = [], ""
    while cursor is not None:
        page = reviewer.ok("GET", EVIDENCE, params={"project": project, "limit": 3, "cursor": cursor})
        paged, cursor = paged + page["items"], page["next"]
    assert paged[::-1] == items
    assert reviewer.ok("GET", f"{EVIDENCE}/check")["intact"]
    for bad in (
        {"kind": "gossip"},
        {"since": "yesterday"},
        {"since": "02/03/2001"},
        {"since": "2001-02-03", "until": "2001-02-02"},
        {"until": "9999-12-31"},
        {"cursor": "x"},
    ):
        assert reviewer.get(EVIDENCE, params=bad).status_code == 422

    developer.ok("DELETE", session.path)
    assert [(item["action"], item["subject"]) for item in timeline(reviewer)] == [
        ("session.delete", session.id)
    ]
    assert run_sql(server, "SELECT key FROM search_passages WHERE key LIKE :id", id=f"{session.id}%") == []


def test_only_a_sessions_own_commits_are_its_evidence(server, repository):
    remote = repository()
    session, unborn = (server.admin.start(server.add_project(each)) for each in (remote, repository({})))
    for each in (session, unborn):
        each.bash("echo mine > mine; git add mine; git commit -qm Mine")
    git(remote, "commit", "-q", "--allow-empty", "-m", "Theirs")
    session.post("/update")
    session.bash("git commit -q --allow-empty -m Last")

    def subjects(of):
        return [item["subject"] for item in timeline(server.admin, session=of.id, kind="commit")]

    assert (subjects(session), subjects(unborn)) == (["Mine", "Merge origin/main", "Last"], ["Mine"])


def test_each_reads_only_what_their_role_and_scope_allow(server, project, session, model):
    lead, observer, stranger = (
        server.person("admin", project),
        server.person("observer", project),
        server.person(),
    )
    stranger.start(objective="Plan the axolotl party")

    assert actions(observer) == ["session.start"]
    assert actions(lead) == ["project.add", "session.start", "role.grant", "role.grant"]
    assert actions(server.with_key(lead, ["leitura"])) == ["session.start"]
    assert actions(stranger, q="axolotl", project="__free__") == ["session.start"]
    assert actions(server.admin, q="axolotl") == actions(server.admin, author=stranger.username) == []
    assert actions(stranger, project=project) == actions(stranger, session=session.id) == []
    assert project not in stranger.get(f"{EVIDENCE}/export").text
    assert stranger.ok("GET", f"{EVIDENCE}/check")["streams"] == 2


def test_every_admin_change_is_recorded_with_who_made_it_and_no_secret(launch, tmp_path):
    server, secret = launch(), "made-up-secret-0123456789"
    admin, project = server.admin, "/api/v1/projects/acme"
    password = server.run("admin", "create-user", "ana").stdout.split()[-1]
    server.run("admin", "rotate-vault-key")
    keyed = server.with_key(admin, ["admin"])
    key_id = keyed.token.split("_")[1]
    changes = {
        "project.add": (
            "POST",
            "/api/v1/projects",
            {"name": "acme", "git_url": f"https://u:{secret}@git.test/a"},
        ),
        "project.set_remote": (
            "PUT",
            f"{project}/remote",
            {"git_url": "https://git.test/b", "token": secret},
        ),
        "project.set_options": (
            "PATCH",
            f"{project}/options",
            {"setup": "login -p pw-4711", "second_person": True},
        ),
        "role.grant": ("POST", f"{project}/grants", {"username": "ana", "role": "reviewer"}),
        "role.revoke": ("POST", f"{project}/grants", {"username": "ana", "role": None}),
        "host.allow": ("POST", f"{project}/hosts", {"host": "packages.test"}),
        "provider.set": (
            "PUT",
            "/api/v1/models/providers/own",
            {"key": "pw-4711", "base_url": "http://u:pw-4711@m.test"},
        ),
        "chain.set": ("PUT", "/api/v1/models/chains/coding", {"links": ["own:big"]}),
        "price.set": ("PUT", "/api/v1/models/prices/own:big", {"input": 1, "output": 2}),
        "provider.remove": ("DELETE", "/api/v1/models/providers/own", None),
        "cap.set": ("PUT", "/api/v1/spend/cap", {"monthly_cap_usd": 200}),
        "cap.lift": ("PUT", f"{project}/cap", {"monthly_cap_usd": None}),
        "github.connect": ("PUT", "/api/v1/github", {"token": secret}),
        "github.disconnect": ("DELETE", "/api/v1/github", None),
    }
    for method, path, body in changes.values():
        keyed.ok(method, path, json=body)
    assert admin.post("/api/v1/users", json={"username": "ana"}).status_code == 409
    admin.ok("DELETE", f"/api/v1/keys/{key_id}")
    new_password = admin.ok("POST", "/api/v1/users/ana/reset-password")["password"]

    items = [item for item in timeline(admin, kind="admin") if not item["action"].startswith("skill")]
    assert [(item["action"], item["author"], item["details"]["through"]) for item in items] == [
        *[
            (action, "operator", "command_line")
            for action in ("person.create", "person.create", "vault.rotate")
        ],
        ("key.create", "admin", "login"),
        *[(action, "admin", f"key {key_id}") for action in changes],
        ("key.revoke", "admin", "login"),
        ("password.reset", "admin", "login"),
    ]
    [granted] = timeline(admin, q="reviewer ana")
    assert (granted["subject"], granted["project"], granted["details"]["role"]) == ("ana", "acme", "reviewer")
    admin.ok("POST", "/api/v1/keys", json={"name": "ghp_" + "a1B2" * 9, "scopes": ["leitura"]})
    assert timeline(admin)[-1]["details"]["name"] == MASK
    stored = str(run_sql(server, "SELECT data FROM events"))
    assert [each for each in (secret, "pw-4711", password, new_password, keyed.token) if each in stored] == []


def test_an_export_holds_text_as_text(server, model, tmp_path):
    person, formula = server.person(), '=HYPERLINK("http://x.test","ação");+1'
    model.script(Says("-1, or\nso"))
    person.start(objective="007").ask(formula)

    response = person.get(f"{EVIDENCE}/export")
    turn, start = csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline=""))
    assert response.headers["content-disposition"].startswith("attachment")
    assert (turn["subject"], turn["text"]) == ("""'=HYPERLINK("http://x.test","ação");'+1""", "'-1, or\nso")
    assert start["subject"] == "'007"
    with Fwx(tmp_path) as fwx:
        lines = fwx.acting_as(person)("evidence", "export", "--json").stdout.splitlines()
        assert (
            list(map(json.loads, lines))[::-1] == timeline(person)
            and json.loads(lines[0])["subject"] == formula
        )
        assert formula in fwx("evidence", "--kind", "turn").stdout


def rewrite_with_fresh_hashes(server, stream, old, new):
    head = stream
    for row in run_sql(
        server, "SELECT seq, kind, data, at FROM events WHERE stream_id = :id ORDER BY seq", id=stream
    ):
        entry = Entry(*row)._replace(data=row.data.replace(old, new))
        head = entry.hash_after(head)
        change = "UPDATE events SET data = :data, hash = :hash WHERE stream_id = :id AND seq = :seq"
        run_sql(server, change, data=entry.data, hash=head, id=stream, seq=entry.seq)
    run_sql(server, "UPDATE streams SET last_hash = :hash WHERE id = :id", hash=head, id=stream)


def test_the_check_finds_every_kind_of_tampering(launch, database, tmp_path):
    server = launch(**database)
    tamperings = [
        ("altered", ["UPDATE events SET data = 'yes' WHERE stream_id = :id AND seq = 2"]),
        ("altered", ["INSERT INTO events VALUES (:id, 99, 'session_finished', '{}', 0, '')"]),
        ("timeline", ["UPDATE evidence SET author = 'ana' WHERE stream_id = :id"]),
        ("timeline", ["DELETE FROM evidence WHERE stream_id = :id AND kind = 'turn'"]),
        (
            "missing",
            [
                f"DELETE FROM {table} WHERE {key} = :id"
                for table, key in (("events", "stream_id"), ("streams", "id"))
            ],
        ),
        (
            "rewritten",
            [
                "DELETE FROM events WHERE stream_id = :id AND seq > 1",
                "UPDATE streams SET last_hash = (SELECT hash FROM events WHERE stream_id = :id) WHERE id = :id",
                "UPDATE streams SET last_seq = 1 WHERE id = :id",
            ],
        ),
    ]
    if "FORGEWORKS_DATABASE_URL" not in database:  # only SQLite takes a value of the wrong type
        tamperings += [
            ("altered", ["UPDATE events SET at = 'noon' WHERE stream_id = :id AND seq = 2"]),
            ("timeline", ["UPDATE evidence SET details = 'none' WHERE stream_id = :id"]),
        ]
    *chats, forged, deleted = [server.admin.start() for _each in range(len(tamperings) + 2)]
    private = server.person().start()
    for chat in (*chats, forged, private):
        chat.ask("yes")
    assert server.admin.ok("GET", f"{EVIDENCE}/check")["intact"]
    server.admin.ok("DELETE", deleted.path)
    verdict = server.admin.ok("GET", f"{EVIDENCE}/check")
    assert verdict["intact"] and verdict["streams"] == verdict["witnessed"] == len(chats) + 3

    for chat, (_damage, statements) in zip(chats, tamperings, strict=True):
        for statement in statements:
            assert run_sql(server, statement, id=chat.id)
    for stream, old, new in (
        (forged.id, "yes", "no"),
        (private.id, "yes", "no"),
        ("audit", "operator", "ana"),
    ):
        rewrite_with_fresh_hashes(server, stream, old, new)
    forged.ask("Going on does not hide it")
    assert forged.get("/chain")["intact"]

    faults = {
        fault["stream"]: fault["damage"] for fault in server.admin.ok("GET", f"{EVIDENCE}/check")["faults"]
    }
    assert faults == {chat.id: damage for chat, (damage, _) in zip(chats, tamperings, strict=True)} | {
        forged.id: "rewritten",
        None: "rewritten",
        "audit": "rewritten",
    }
    with Fwx(tmp_path / "fwx") as fwx:
        assert (
            f"{chats[0].id}: event 2 was changed"
            in fwx.acting_as(server.admin)("evidence", "check", code=1).stdout
        )


@given(st.text(alphabet='=+-@;\t\r\n "a1'))
@example("1" * 64 + ";=1")
def test_no_cell_starts_a_formula_whatever_the_separator(text):
    cell = as_text_cell(text)

    assert cell.replace("'", "") == text
    assert not any(part.lstrip(' "').startswith(tuple("=+-@")) for part in re.split("[;\t\r\n]", cell))


@pytest.mark.parametrize(
    ("command", "runs", "conclusive"),
    [
        ("cd api && python -m pytest -q 2>&1 && echo fine", True, True),
        ("npm test | tail", True, False),
        ("go test ./... || true", True, False),
        ("pip install pytest", False, True),
        ("git commit -m 'Move to pytest'; grep -r jest .", False, True),
    ],
)
def test_only_a_run_of_tests_counts_as_one(command, runs, conclusive):
    assert (runs_tests(command), ends_as_its_tests_do(command)) == (runs, conclusive)
