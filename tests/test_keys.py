"""API keys: scopes, expiry, revocation."""

import re
import threading
from datetime import UTC, datetime, timedelta

import openai
import pytest

from forgeworks.doors.api.routers import API_ROUTERS
from tests.support.model import Calls
from tests.support.waiting import eventually

SCOPES = ["leitura", "chat", "conhecimento", "decisoes", "projetos", "ambientes", "admin"]
# What a key with one scope alone gets past the gate for, among the routes that change something.
WRITES = {
    "leitura": "$^",
    "conhecimento": r"/api/v1/memory(/x)?",
    "ambientes": "$^",
    "chat": r"/v1(beta)?/.*|/api/v1/sessions(/x(/(messages|attachments|cancel|agent|pause|resume|finish|phase"
    r"|dismiss|recipe|skills/x/run))?)?",
    "decisoes": r"/api/v1/(decisions/x/answer|projects/x/hosts|sessions/x/(comments|skills/x/decision))",
    "projetos": r"/api/v1/projects",
    "admin": r"(?!/api/logout|/api/v1/(keys|users|me/)).*",
}


def test_a_key_is_shown_once_stored_as_a_hash_and_works_in_the_openai_sdk(server):
    person = server.person()
    key = person.ok("POST", "/api/v1/keys", json={"name": "Shop", "scopes": ["chat"]})

    with openai.OpenAI(base_url=f"{server.url}/v1", api_key=key["secret"]) as sdk:
        assert sdk.chat.completions.create(
            model="default", messages=[{"role": "user", "content": "hi"}]
        ).choices
        assert "default" in [each.id for each in sdk.models.list()]

    assert key["secret"].startswith(f"oct_{key['id']}_")
    listed = person.get("/api/v1/keys")
    assert [each["name"] for each in listed.json()["items"]] == ["Shop"]
    stored = b"".join(path.read_bytes() for path in server.home.glob("forgeworks.db*"))
    assert key["secret"].encode() not in stored + listed.content


@pytest.mark.parametrize("scope", SCOPES)
def test_every_route_against_every_scope(server, scope):
    key = server.with_key(server.person(), [scope])
    routes = {
        (method, re.sub(r"\{.*?\}", "x", route.path))
        for router in API_ROUTERS
        for route in router.routes
        for method in route.methods
    }

    for method, path in sorted(routes - {("GET", "/healthz"), ("GET", "/fwx"), ("POST", "/api/login")}):
        response = key.request(method, path, json={"model": "groq:unset"})
        if method != "GET":
            allowed = re.fullmatch(WRITES[scope], path)
        else:
            allowed = (
                scope in ("admin", "chat" if path.startswith("/v1/models") else "leitura")
                and path != "/api/v1/keys"
            )
        refused = response.status_code == 403 and re.search(
            r"lacks the scope `\w+`|cannot manage", response.text
        )
        assert bool(allowed) != bool(refused), (method, path, response.text)


def test_chat_covers_a_free_chat_but_a_projects_session_takes_admin(server, project, session):
    chat, admin = (server.with_key(server.admin, scopes) for scopes in (["chat", "leitura"], ["admin"]))

    assert chat.start().ask("hi") == "ok"
    for refusal in (
        chat.post("/api/v1/sessions", json={"project": project}),
        chat.post(f"{session.path}/messages", json={"text": "hi"}),
        chat.delete(session.path),
    ):
        assert (refusal.status_code, "`admin`" in refusal.text) == (403, True)
    assert admin.session(session.id).ask("hi") == "ok"


def test_a_key_never_has_more_than_its_owners_roles(server, project, session):
    key = server.with_key(server.person("observer", project), ["admin"])

    assert key.get(session.path).status_code == 200
    assert key.post(f"{session.path}/messages", json={"text": "hi"}).status_code == 404
    assert key.post("/api/v1/projects", json={"name": "x"}).status_code == 403


def test_a_key_ends_at_its_expiry_and_with_a_reset(server):
    person, now = server.person(), datetime.now(UTC)
    past = person.post("/api/v1/keys", json={"name": "x", "scopes": ["chat"], "expires_at": "2020-01-01"})
    brief = server.with_key(person, ["leitura"], expires_at=(now + timedelta(seconds=3)).isoformat())
    lasting = server.with_key(person, ["leitura"])
    assert (past.status_code, brief.get("/api/v1/me").status_code) == (422, 200)

    eventually(lambda: brief.get("/api/v1/me").status_code == 401)
    assert lasting.get("/api/v1/me").status_code == 200
    server.admin.ok("POST", f"/api/v1/users/{person.username}/reset-password")
    assert lasting.get("/api/v1/me").status_code == 401


def test_revoking_a_key_ends_its_streams_and_its_turn(server, session, model):
    key, hold = server.with_key(server.admin, ["admin"]), threading.Event()
    model.script(Calls("shell", {"command": "touch x"}, says="About to.", hold=hold))
    key.session(session.id).send("go")
    session.wait_for("text_delta")
    path = f"/api/v1/keys/{key.token.split('_')[1]}"
    assert server.person().delete(path).status_code == 404

    with key.session(session.id).stream() as entries:
        server.admin.ok("DELETE", path)
        hold.set()
        assert "turn_finished" not in [entry["kind"] for entry in entries]

    assert session.settle() == "failed"
    assert session.changes() == {}
