"""What an administrator does without a terminal, through the API."""

from concurrent.futures import ThreadPoolExecutor

from tests.support.git_server import GitServer
from tests.support.installers import without_programs
from tests.support.model import Fails, Says, Stalls
from tests.support.processes import children_of, is_running, marked_sleep
from tests.support.server import NO_MODEL, free_port, unique
from tests.support.waiting import eventually


def change(actor, person, **fields):
    return actor.patch(f"/api/v1/users/{person.username}", json=fields)


def listed(client, path, by):
    return {item[by]: item for item in client.ok("GET", f"/api/v1/{path}")["items"]}


def test_a_new_name_and_address_sign_the_next_commit(server, project):
    person = server.person("developer", project)
    session = person.start(project)
    signature = {"full_name": " Conceição d'Ávila ", "email": "c@example.com"}
    person.ok("PATCH", "/api/v1/me/signature", json=signature)

    signed = session.bash("git commit -q --allow-empty -m x; git log -1 --format='%an <%ae>'")

    assert signed == "Conceição d'Ávila <c@example.com>\n"
    for refused in ({"email": "a>b"}, {"full_name": "two\nlines"}, {"admin": True}):
        assert person.patch("/api/v1/me/signature", json=refused).status_code == 422
    blank = person.ok("PATCH", "/api/v1/me/signature", json={"full_name": " "})
    assert (blank["full_name"], blank["email"]) == (person.username, "c@example.com")


def test_deactivating_ends_logins_keys_and_running_work(server, project, model):
    leaver, sleep = server.person("developer", project), marked_sleep()
    key, chat, work = server.with_key(leaver, ["leitura"]), leaver.start(), leaver.start(project)
    bystander = server.admin.start()
    leaver.ok("PUT", "/api/v1/me/subscriptions/cursor-agent", json={"login": unique("made-up")})
    model.always(Stalls())
    for session in (chat, work, bystander):
        session.send("take your time")
    work.send("and then this")
    work.post("/commands", command=sleep, wait=False)
    model.wait_for_requests(3)
    eventually(lambda: is_running(sleep))

    assert change(server.admin, leaver, active=False).json()["is_active"] is False

    assert [client.get("/api/v1/me").status_code for client in (leaver, key)] == [401, 401]
    password = {"username": leaver.username, "password": leaver.password}
    assert server.anonymous().post("/api/login", json=password).status_code == 401
    watched = server.admin.session(work.id)
    watched.settle()
    assert [each["outcome"] for each in watched.events("turn_finished")] == ["cancelled", "failed"]
    eventually(lambda: not is_running(sleep), timeout=5)
    assert (bystander.state, len(model.requests)) == ("running", 3)
    assert leaver.username not in listed(server.admin, "secrets", "owner")
    assert server.admin.post(f"/api/v1/users/{leaver.username}/reset-password").status_code == 409
    bystander.post("/cancel")

    change(server.admin, leaver, active=True)
    back = server.sign_in(leaver.username, leaver.password)
    assert back.session(chat.id).events("turn_finished")[0]["outcome"] == "cancelled"
    assert list(listed(back, "projects", "name")) == [project]
    assert [client.get("/api/v1/me").status_code for client in (leaver, key)] == [401, 401]


def test_the_last_administrator_cannot_be_lost_even_in_a_race(launch, database):
    server = launch(**database)
    first, second = server.admin, server.person()
    assert change(second, second, admin=True).status_code == 403
    for loss in ({"admin": False}, {"active": False}):
        assert "only administrator" in change(first, first, **loss).json()["detail"]
    change(first, second, admin=True)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda pair: change(*pair, admin=False), [(first, second), (second, first)]))

    assert sorted(each.ok("GET", "/api/v1/me")["is_admin"] for each in (first, second)) == [False, True]


def test_a_queued_turn_loses_what_its_administrator_has_lost(server, project, model):
    former = server.person(admin=True)
    session = former.start(project)
    session.post("/pause")
    session.send("later")

    change(server.admin, former, admin=False)

    watched = server.admin.session(session.id)
    watched.post("/resume")
    assert (watched.settle(), model.requests) == ("failed", [])


def test_only_administrators_reach_the_upkeep(server):
    person = server.person()
    requests = [
        *(("GET", path, None) for path in ("doctor", "programs", "secrets", "welcome")),
        *((method, "programs/gemini/installation", None) for method in ("POST", "DELETE")),
        *((method, "secrets/x", {"value": "x"}) for method in ("PUT", "DELETE")),
        ("POST", "secrets/rotation", None),
        ("PATCH", "welcome", {"left": True}),
        ("POST", "models/trial", {"link": "openai:scripted"}),
        ("POST", "models/connect", {"provider": "openai", "model": "scripted"}),
        ("POST", "projects", {"name": "x", "git_url": "/nowhere", "check": True}),
    ]
    for method, path, body in requests:
        assert person.request(method, f"/api/v1/{path}", json=body).status_code == 403, path


def test_a_model_is_stored_only_once_it_answers_and_the_breaker_shows_its_trip(launch, model):
    admin = launch(**NO_MODEL).admin
    wanted = {
        "provider": "Lab",
        "model": "org/big:free",
        "key": f" {model.key}\n",
        "base_url": f"{model.url}/v1",
    }

    def advice(**changes):
        return admin.post("/api/v1/models/connect", json=wanted | changes).json()["detail"]

    for status, code, mend in [
        (401, "invalid_api_key", "Copy the whole key"),
        (404, "model_not_found", "Check the model's name"),
        (429, "insufficient_quota", "Add credit"),
    ]:
        model.script(Fails(status, {"error": {"message": "No.", "code": code}}))
        assert mend in advice()
    assert "Check the address" in advice(base_url=f"http://127.0.0.1:{free_port()}")
    overview = admin.ok("GET", "/api/v1/models")
    assert (overview["stored_chains"], overview["resting"], listed(admin, "secrets", "id")) == ({}, [], {})

    admin.ok("POST", "/api/v1/models/connect", json=wanted)
    admin.ok("POST", "/api/v1/models/connect", json={"provider": "lab", "model": "small"})
    admin.ok("POST", "/api/v1/models/connect", json={"provider": "anthropic", "model": "scripted"})

    links = admin.ok("GET", "/api/v1/models")["chains"]["default"]["links"]
    assert links == ["anthropic:scripted", "lab:small", "lab:org/big:free"]
    assert [each["subject"] for each in listed(admin, "secrets", "id").values()] == ["lab"]

    def tripped_under(cap, calling):
        admin.ok("PUT", "/api/v1/spend/cap", json={"monthly_cap_usd": cap})
        assert (
            not calling or admin.post("/api/v1/models/trial", json={"link": "lab:small"}).status_code == 402
        )
        return admin.ok("GET", "/api/v1/spend")["overall"]["tripped"]

    barely = round(admin.ok("GET", "/api/v1/spend")["overall"]["spent_usd"] + 0.00001, 6)
    assert [tripped_under(barely, False), tripped_under(barely, True), tripped_under(9, False)] == [
        False,
        True,
        False,
    ]


def test_a_repository_is_asked_before_it_is_added_and_its_token_is_replaced(server, repository, tmp_path):
    admin, name = server.admin, unique("team/checked")
    with GitServer(tmp_path, unique("token")) as host:
        address = host.address_of(repository()).replace("://", "://bot%40team@")
        project = {"name": name, "git_url": address, "check": True}
        refusal = admin.post("/api/v1/projects", json=project | {"token": "a-wrong-token"}).json()["detail"]
        assert "give a token" in refusal and "a-wrong-token" not in refusal
        admin.ok("POST", "/api/v1/projects", json=project | {"token": host.token})
        host.token = unique("renewed")
        check, secret = f"/api/v1/projects/{name}/check", listed(admin, "secrets", "subject")[name]
        assert admin.post(check).status_code == 422
        assert server.person("developer", name).post(check).status_code == 404

        admin.ok("PUT", f"/api/v1/secrets/{secret['id']}", json={"value": f"{host.token}\n"})

        server.person("admin", name).ok("POST", check)
        assert host.credentials[-1] == ("bot@team", host.token)
        admin.ok("DELETE", f"/api/v1/secrets/{secret['id']}")
        assert admin.post(check).status_code == 422
        assert listed(admin, "projects", "name")[name]["git_url"].startswith(host.url)


def test_secrets_are_listed_rotated_flagged_replaced_and_removed(launch, model):
    server = launch(**NO_MODEL)
    admin, other, login = server.admin, server.person(), unique("made-up-login")
    admin.ok("PUT", "/api/v1/models/providers/lab", json={"key": model.key, "base_url": f"{model.url}/v1"})
    admin.ok("PUT", "/api/v1/github", json={"token": unique("token")})
    other.ok("PUT", "/api/v1/me/subscriptions/claude-code", json={"login": login})
    held = listed(admin, "secrets", "purpose")
    provider, github, subscription = (f"/api/v1/secrets/{each['id']}" for each in held.values())
    assert [each["subject"] for each in held.values()] == ["lab", "https://github.com", "claude-code"]
    assert model.key not in str(held) and login not in str(held)

    assert admin.ok("POST", "/api/v1/secrets/rotation") == {"secrets": 3}
    assert listed(admin, "secrets", "purpose") == held
    (server.home / "vault.key").unlink()

    assert not any(each["readable"] for each in listed(admin, "secrets", "id").values())
    assert "Replace or remove" in admin.post("/api/v1/secrets/rotation").json()["detail"]
    assert listed(admin, "doctor", "subject")["data"]["verdict"] == "FAIL"
    assert admin.put(subscription, json={"value": login}).status_code == 409
    admin.ok("PUT", provider, json={"value": model.key})
    admin.ok("PUT", github, json={"value": unique("token")})
    admin.ok("DELETE", subscription)
    assert admin.ok("POST", "/api/v1/secrets/rotation") == {"secrets": 2}
    model.script(Says("ready"))
    admin.ok("POST", "/api/v1/models/trial", json={"link": "lab:small"})
    for address in (provider, github):
        admin.ok("DELETE", address)
    assert listed(admin, "secrets", "id") == {} and not admin.ok("GET", "/api/v1/github")["stored"]
    assert admin.delete(provider).status_code == 404


def test_installations_queue_fail_clearly_and_leave_nothing_half_made(launch, model, tmp_path):
    server = launch(**without_programs(tmp_path))
    admin = server.admin

    def ask(method, name):
        return admin.request(method, f"/api/v1/programs/{name}/installation")

    def status(name):
        return listed(admin, "programs", "name")[name]

    assert "from its maker" in ask("POST", "cursor-agent").json()["detail"]
    assert ask("POST", "other").status_code == 404
    for name in ("gemini", "gemini", "code-server"):
        assert ask("POST", name).json()["state"] == "installing"
    eventually(lambda: status("gemini")["progress"]["done_bytes"] == 2_000_000)
    assert status("code-server")["progress"]["step"] == "Waiting for its turn"
    for name in ("code-server", "gemini"):
        ask("DELETE", name)
    assert (status("gemini")["state"], list(server.home.glob("agents/*.partial"))) == ("absent", [])
    eventually(lambda: not children_of(server))

    for flag in ("broken", "go"):
        (tmp_path / flag).touch()
    ask("POST", "gemini")
    assert "nodejs=22: error 503" in eventually(lambda: status("gemini")["failure"])["cause"]
    (tmp_path / "broken").unlink()
    for name in ("gemini", "code-server"):
        ask("POST", name)

    eventually(lambda: status("code-server")["state"] == "installed")
    assert status("gemini")["state"] == ask("POST", "gemini").json()["state"] == "installed"
    calls = (tmp_path / "calls").read_text()
    assert calls.count("gemini-cli@") == 1 and model.key not in calls
