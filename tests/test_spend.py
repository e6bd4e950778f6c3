"""Spending stops at the cap, in parallel and across restarts."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgeworks.models.spend.ledger import Quote
from tests.support.model import Breaks, Calls, Fails, Says, Stalls

HI = [{"role": "user", "content": "hi"}]
A_CENT = Says("ok", usage=(10, 1_000))  # at the price below


def priced(server):
    server.admin.ok("PUT", "/api/v1/models/prices/openai:scripted", json={"input": 0, "output": 10})
    return server


def call(client, **body):
    return client.post("/v1/chat/completions", json={"model": "default", "messages": HI, **body})


def spend(client):
    return client.ok("GET", "/api/v1/spend")


@pytest.mark.parametrize("limit", [{"max_tokens": 1_000}, {}], ids=["limited", "unlimited"])
def test_t6_five_cents_buy_five_of_32_parallel_calls_and_the_total_survives(launch, database, model, limit):
    server = priced(launch(FORGEWORKS_MONTHLY_CAP_USD="0.05", **database))
    model.always(A_CENT)

    with ThreadPoolExecutor(32) as pool:
        statuses = sorted(pool.map(lambda _n: call(server.admin, **limit).status_code, range(32)))
    server.crash()
    server.start()

    assert statuses == [200] * 5 + [402] * 27
    assert spend(server.admin)["overall"] == {
        "name": "all",
        "spent_usd": 0.05,
        "cap_usd": 0.05,
        "tripped": True,
    }
    assert "$0.05" in call(server.admin, **limit).json()["error"]["message"]
    assert server.admin.start().failure_of("hi")["code"] == "spending_cap_reached"
    assert len(model.requests) == 5


@pytest.mark.slow
def test_two_servers_on_one_database_share_a_cap(launch, postgres, model):
    shared = {"FORGEWORKS_DATABASE_URL": postgres.new_database(), "FORGEWORKS_MONTHLY_CAP_USD": "0.05"}
    first = priced(launch(**shared))
    clients = [
        first.admin,
        launch(FORGEWORKS_WORKER="second", **shared).sign_in("admin", first.admin.password),
    ]
    model.always(A_CENT)

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(lambda n: call(clients[n % 2], max_tokens=1_000), range(32)))

    assert len(model.requests) == 5


def test_the_last_call_is_shortened_to_what_is_left(launch, model):
    server = priced(launch(FORGEWORKS_MONTHLY_CAP_USD="0.015"))
    model.always(A_CENT)

    assert [call(server.admin, max_tokens=1_000).status_code for _each in range(3)] == [200, 200, 402]

    assert [request.body["max_tokens"] for request in model.requests] == [1_000, 500]
    assert spend(server.admin)["overall"]["spent_usd"] == 0.015


def test_a_call_cut_short_by_a_crash_counts_in_full(launch, model):
    server = priced(launch(FORGEWORKS_MONTHLY_CAP_USD="1"))
    model.always(Stalls())
    with ThreadPoolExecutor(1) as pool:
        pool.submit(call, server.admin, max_tokens=1_000, n=2)
        model.wait_for_requests(1)
        server.crash()
    server.start()

    mine = spend(server.admin)["mine"]
    assert (mine["cost_usd"], mine["estimated"]) == (0.02, True)


def test_a_refused_call_is_free_but_a_broken_or_abandoned_one_is_not(launch, model):
    server = priced(launch(FORGEWORKS_MONTHLY_CAP_USD="10"))
    model.script(
        Fails(400, {"error": {"message": "no"}}), Breaks(*"abc"), Says(*"abc", hold=threading.Event())
    )

    call(server.admin)
    assert spend(server.admin)["overall"]["spent_usd"] == 0
    call(server.admin, stream=True)
    after_break = spend(server.admin)["overall"]["spent_usd"]
    session = server.admin.start()
    session.send("hi")
    session.wait_for("text_delta")
    session.post("/cancel")

    assert 0 < after_break < spend(server.admin)["overall"]["spent_usd"]
    assert session.get()["usage"]["estimated"]


def test_a_project_and_a_key_each_stop_at_their_own_cap(launch, model, repository):
    server = priced(launch())
    capped, other = (server.add_project(repository()) for _each in range(2))
    assert (
        server.person("admin", capped)
        .put(f"/api/v1/projects/{capped}/cap", json={"monthly_cap_usd": 9})
        .status_code
        == 403
    )
    server.admin.ok("PUT", f"/api/v1/projects/{capped}/cap", json={"monthly_cap_usd": 0.02})
    key = server.with_key(server.admin, ["chat", "leitura"], monthly_cap_usd=0.02)
    model.always(A_CENT)

    model.script(Calls("shell", {"command": "true"}, usage=(10, 1_000)))
    session = server.admin.start(capped)
    session.ask("two calls")
    assert "this project" in session.failure_of("one more")["cause"]
    chat = key.start()
    chat.ask("one call")
    assert [call(key).status_code for _each in range(2)] == [200, 402]
    assert "this API key" in chat.failure_of("one more")["cause"]
    assert server.admin.start(other).ask("hi") == "ok"

    report = spend(server.admin)
    assert [turn["cost_usd"] for turn in session.events("turn_finished")] == [0.02, 0]
    assert session.get()["usage"]["cost_usd"] == 0.02
    assert [(each["spent_usd"], each["cap_usd"]) for each in report["projects"]] == [
        (0.02, 0.02),
        (0.01, None),
    ]
    assert (report["keys"][0]["spent_usd"], report["overall"]["spent_usd"]) == (0.02, 0.05)
    assert spend(server.person())["projects"] == []
    assert server.admin.ok("GET", "/api/v1/spend?month=2020-01")["overall"]["spent_usd"] == 0


def test_an_administrator_can_lower_the_operators_cap_but_not_lift_it(launch):
    admin = launch(FORGEWORKS_MONTHLY_CAP_USD="5").admin
    caps = []
    for dollars in (2, 50, None):
        admin.ok("PUT", "/api/v1/spend/cap", json={"monthly_cap_usd": dollars})
        caps.append(spend(admin)["overall"]["cap_usd"])

    assert caps == [2, 5, 5]


@pytest.mark.parametrize(
    ("name", "dollars", "estimated"),
    [("openai:gpt-4o-mini", 0.00075, False), ("openai:unheard-of", 0.03, True)],
)
def test_a_known_model_has_its_price_and_an_unknown_one_is_never_free(
    server, model, name, dollars, estimated
):
    person = server.person()
    model.script(Says("ok", usage=(1_000, 1_000)))

    call(person, model=name)

    assert (spend(person)["mine"]["cost_usd"], spend(person)["mine"]["estimated"]) == (dollars, estimated)


def test_at_the_cap_a_free_model_still_answers(launch, model):
    server = launch(
        FORGEWORKS_MONTHLY_CAP_USD="0",
        FORGEWORKS_MODEL="openai:paid,ollama:free",
        OLLAMA_BASE_URL=f"{model.url}/v1",
        OLLAMA_API_KEY=model.key,
    )

    assert server.admin.start().ask("hi") == "ok"
    assert [request.body["model"] for request in model.requests] == ["free"]


@given(*[st.integers(0, 10**7)] * 2, st.fractions(0, 100, max_denominator=1000), st.integers(1, 200_000))
def test_a_granted_limit_never_costs_more_than_the_room(room, input_cost, price, wanted):
    quote = Quote(lambda tokens: input_cost - int(-tokens * price // 1), [wanted])

    tokens = quote.within(room, may_shrink=True)

    assert tokens is None or (0 < tokens <= wanted and quote.cost(tokens) <= room)
    assert tokens == wanted or quote.cost(wanted) > room


def test_under_a_cap_what_a_request_does_not_show_is_reserved_for_or_refused(launch, model):
    admin = launch(FORGEWORKS_MONTHLY_CAP_USD="0.05").admin

    def status(**body):
        return admin.post("/v1/responses", json={"input": "hi", "max_output_tokens": 100, **body}).status_code

    assert status(previous_response_id="resp_1") == 402
    assert [status(tools=[{"type": "web_search"}]), status(service_tier="priority"), status()] == [
        400,
        400,
        200,
    ]
    assert admin.post("/v1/chat/completions", content=b'{"messages": [], "n": 1e999}').status_code == 400
    assert len(model.requests) == 1


def test_a_stream_that_broke_is_charged_for_all_that_it_wrote(launch, model):
    server = launch(FORGEWORKS_MODEL="anthropic:scripted")
    model.script(Breaks(*["word " * 18] * 200))

    call(server.admin, stream=True)

    assert spend(server.admin)["mine"]["output_tokens"] >= 3_600


def test_only_an_administrator_raises_a_keys_cap(server):
    owner = server.person()
    path = "/api/v1/keys/{id}/cap".format(
        **owner.ok("POST", "/api/v1/keys", json={"name": "k", "scopes": ["chat"]})
    )

    changes = [(server.admin, 5), (owner, 9), (owner, None), (owner, 1), (server.admin, None)]
    statuses = [
        client.put(path, json={"monthly_cap_usd": dollars}).status_code for client, dollars in changes
    ]

    assert statuses == [204, 403, 403, 204, 204]
