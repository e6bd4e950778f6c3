"""Logins, roles, and what a browser on another site can do."""

import re
import sqlite3
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx2
import pytest

from forgeworks.doors.api.routers import API_ROUTERS
from forgeworks.doors.perimeter import is_ours
from tests.support.model import Calls, Says
from tests.support.server import unique

NEW_PASSWORD = "a much better password"
PUBLIC_API = {"/healthz", "/fwx", "/api/login"}


def attempt(server, username, password):
    return server.anonymous().post("/api/login", json={"username": username, "password": password})


def test_the_first_admins_password_is_made_once_and_only_the_server_can_read_it(launch):
    server = launch()
    file = server.home / "admin-password"
    password = file.read_text().strip()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert stat.S_IMODE(server.home.stat().st_mode) == 0o700
    assert str(file) in server.output and server.url in server.output and password not in server.output

    server.stop()
    server.start()
    admin = server.sign_in("admin", password)
    admin.ok("POST", "/api/v1/me/password", json={"current": password, "new": NEW_PASSWORD})

    assert not file.exists()


def test_admin_commands_work_on_an_empty_home_with_no_server(launch, database, repository):
    server = launch(start=False, **database)
    password = server.run("admin", "create-user", "Dev").stdout.splitlines()[-1]
    server.run("admin", "add-project", "acme/portal", repository())
    server.run("admin", "grant", "dev", "acme/portal", "developer")
    assert "already" in server.run("admin", "create-user", "dev", check=False).stderr

    developer = server.start().sign_in(" DEV ", password)

    assert [(each["name"], each["role"]) for each in developer.ok("GET", "/api/v1/projects")["items"]] == [
        ("acme/portal", "developer")
    ]


def test_passwords_and_tokens_are_stored_only_as_hashes_and_tokens_expire(launch):
    server = launch(FORGEWORKS_PASSWORD_MEMORY_MB="")
    person = server.person()
    stored = b"".join(path.read_bytes() for path in server.home.glob("forgeworks.db*"))
    assert person.username.encode() in stored and b"$argon2id$v=19$m=65536,t=3," in stored
    assert person.token.encode() not in stored and person.password.encode() not in stored

    for days, status in ((29.9, 200), (0.2, 401)):
        with closing(sqlite3.connect(server.home / "forgeworks.db")) as database, database:
            database.execute("UPDATE logins SET expires_at = expires_at - ?", [days * 86_400])
        assert person.get("/api/v1/me").status_code == status


def test_logout_ends_that_login_alone(server):
    person = server.person()
    elsewhere = server.sign_in(person.username, person.password)

    person.ok("POST", "/api/logout")

    assert [client.get("/api/v1/me").status_code for client in (person, elsewhere)] == [401, 200]


def test_changing_a_password_needs_the_old_one_and_ends_the_other_logins(server):
    person = server.person()
    elsewhere = server.sign_in(person.username, person.password)

    def change(current, new):
        return person.post("/api/v1/me/password", json={"current": current, "new": new}).status_code

    assert [change("a guess", NEW_PASSWORD), change(person.password, "short")] == [403, 422]
    assert change(person.password, NEW_PASSWORD) == 204
    assert [client.get("/api/v1/me").status_code for client in (person, elsewhere)] == [200, 401]
    assert [
        attempt(server, person.username, each).status_code for each in (person.password, NEW_PASSWORD)
    ] == [401, 200]


@pytest.mark.parametrize("command", ["reset-password", "revoke"])
def test_a_reset_or_a_lost_role_ends_open_streams(server, project, session, command):
    observer = server.person("observer", project)

    with observer.session(session.id).stream() as entries:
        assert next(entries)["kind"] == "session_started"
        server.run("admin", command, observer.username, *[project] * (command == "revoke"))
        session.ask("not for them")
        assert "not for them" not in str(list(entries))

    assert observer.get(session.path).status_code == (404 if command == "revoke" else 401)


def test_guessing_is_throttled_in_parallel_and_across_a_restart(launch, database):
    server = launch(**database)
    person = server.person()

    with ThreadPoolExecutor(12) as pool:
        statuses = sorted(
            pool.map(lambda n: attempt(server, person.username, f"guess {n}").status_code, range(12))
        )
    server.stop()
    server.start()
    refused = attempt(server, person.username, person.password)

    assert statuses == [401] * 8 + [429] * 4
    assert refused.status_code == 429 and 0 < int(refused.headers["retry-after"]) <= 900
    assert server.person().get("/api/v1/me").status_code == 200
    password = server.run("admin", "reset-password", person.username).stdout.splitlines()[-1]
    assert attempt(server, person.username, password).status_code == 200


def test_a_wrong_name_and_a_wrong_password_look_the_same(server):
    assert (
        attempt(server, server.person().username, "wrong").json()
        == attempt(server, unique("nobody"), "wrong").json()
    )


def test_every_api_route_is_closed_to_a_stranger_on_loopback(server):
    routes = [
        (method, route.path) for router in API_ROUTERS for route in router.routes for method in route.methods
    ]
    stranger = server.anonymous()

    answers = {
        (method, path): stranger.request(method, re.sub(r"\{.*?\}", "x", path), json={}).status_code
        for method, path in routes
        if path not in PUBLIC_API
    }

    assert len(answers) > 25
    assert {route: status for route, status in answers.items() if status != 401} == {}


def test_a_cookie_alone_reads_but_cannot_act(server):
    person, browser = server.person(), server.anonymous()
    cookie = browser.post(
        "/api/login", json={"username": person.username, "password": person.password}
    ).headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie

    assert browser.get("/api/v1/me").status_code == 200
    for headers in ({}, {"x-csrf-token": "a guess"}):
        assert (
            browser.post("/api/v1/sessions", json={"project": "__free__"}, headers=headers).status_code == 403
        )
    assert person.ok("GET", "/api/v1/sessions")["items"] == []


@pytest.mark.parametrize(
    "origin", ["https://elsewhere.example", "null", "http://127.0.0.1:1", "http://x.localhost:PORT"]
)
def test_another_origin_is_refused_even_with_a_token(server, origin):
    def start(origin):
        return server.admin.post("/api/v1/sessions", json={"project": "__free__"}, headers={"origin": origin})

    assert start(origin.replace("PORT", str(server.port))).status_code == 403
    assert start(server.url).status_code == 201


def test_only_the_servers_own_names_are_answered(launch):
    stranger = launch(FORGEWORKS_PUBLIC_URL="https://forge.example").anonymous()

    hosts = ["forge.example", "localhost:1", "rebound.example"]
    assert [stranger.get("/healthz", headers={"host": host}).status_code for host in hosts] == [200, 200, 400]


@pytest.mark.parametrize(
    ("host", "ours"),
    [
        ("LOCALHOST:8700", True),
        ("[::1]:8700", True),
        ("192.0.2.7", True),
        ("", False),
        ("localhost.evil.example", False),
        ("editor.localhost", False),
        ("evil.example@localhost", False),
        ("localhost/api/login?", False),
        ("[", False),
    ],
)
def test_host_names(host, ours):
    assert is_ours(host, {"localhost"}) is ours


ACTIONS = [
    ("observer", "GET", "", None),
    ("observer", "GET", "/messages", None),
    ("observer", "GET", "/events", None),
    ("observer", "GET", "/chain", None),
    ("observer", "GET", "/changes", None),
    ("observer", "GET", "/diff?path=new", None),
    ("developer", "POST", "/commands", {"command": "true"}),
    ("developer", "PATCH", "", {"title": "Mine"}),
    ("developer", "POST", "/messages", {"text": "hi"}),
    ("developer", "POST", "/cancel", None),
    ("admin", "DELETE", "", None),
]
LADDER = [None, "observer", "reviewer", "developer", "admin"]


@pytest.mark.parametrize("role", LADDER)
def test_each_role_can_do_its_part_and_the_rest_looks_missing(server, project, session, model, role):
    model.always(Says("a", "b", hold=threading.Event()))
    session.bash("echo x > new")
    person = server.person(role, project)

    for needed, method, suffix, body in ACTIONS:
        response = person.request(method, session.path + suffix, json=body)
        if LADDER.index(role) >= LADDER.index(needed):
            assert response.is_success, (method, suffix, response.text)
        else:
            missing = person.request(method, f"/api/v1/sessions/FWX-missing{suffix}", json=body)
            assert (response.status_code, response.text) == (404, missing.text), (method, suffix)

    starts = [person.post("/api/v1/sessions", json={"project": name}) for name in (project, "no/such")]
    assert (
        starts[0].status_code == 201 if role in ("developer", "admin") else starts[0].text == starts[1].text
    )
    assert len(person.ok("GET", "/api/v1/projects")["items"]) == (role is not None)
    granting = person.post(
        f"/api/v1/projects/{project}/grants", json={"username": person.username, "role": "admin"}
    )
    assert granting.status_code == (204 if role == "admin" else 404)


def test_only_the_servers_administrators_manage_people_and_addresses(server, project):
    person = server.person("admin", project)

    responses = [
        person.get("/api/v1/users"),
        person.post("/api/v1/users", json={"username": "x"}),
        person.post("/api/v1/users/admin/reset-password"),
        person.post("/api/v1/projects", json={"name": "x"}),
        person.put(f"/api/v1/projects/{project}/remote", json={"git_url": "/x"}),
    ]

    assert [response.status_code for response in responses] == [403] * 5


def test_a_free_chat_needs_no_role_and_is_private_even_from_administrators(server):
    chat = server.person().start()

    assert chat.ask("hello") == "ok"
    assert server.admin.get(chat.path).status_code == 404
    assert chat.id not in server.admin.get("/api/v1/sessions?limit=2000").text


def test_losing_the_role_stops_the_turn_at_its_next_tool_and_the_queue_behind_it(
    server, project, session, model
):
    developer, hold = server.person("developer", project), threading.Event()
    model.script(Calls("shell", {"command": "touch x"}, says="About to.", hold=hold))
    developer.session(session.id).send("go")
    developer.session(session.id).send("again")
    session.wait_for("text_delta")

    server.admin.grant(developer.username, project, "observer")
    hold.set()

    assert session.settle() == "failed"
    assert len(model.requests) == 1
    assert session.changes() == {}


def test_over_https_only_a_cookie_that_no_sibling_host_can_plant_signs_in(launch):
    server = launch(FORGEWORKS_PUBLIC_URL="https://forge.example")

    def status_with(name):
        return httpx2.get(
            f"{server.url}/api/v1/me", cookies={name: server.admin.token}, trust_env=False
        ).status_code

    assert (status_with("__Host-forgeworks_login"), status_with("forgeworks_login")) == (200, 401)
