"""A conversation that outgrows the model's window."""

import itertools
import json

import pytest

from tests.support.model import Calls, Fails, Says

WINDOW_BYTES = 24_000
TOO_LONG = Fails(400, {"error": {"code": "context_length_exceeded", "message": "Too many tokens"}})


def size(request):
    return len(json.dumps(request.body, ensure_ascii=False).encode())


def is_summary(request):
    return "Notes so far" in request.user_texts[0]


def busy_model(steps):
    numbers = itertools.count(1)

    def answer(request):
        if size(request) > WINDOW_BYTES:
            return TOO_LONG
        if is_summary(request):
            return Says("NOTES: counting went well")
        number = next(numbers)
        return Calls("shell", {"command": f"seq {number} 4000"}) if number <= steps else Says("Counted.")

    return answer


def test_t5_every_request_fits_the_budget_and_the_turn_completes(launch, model, repository):
    server = launch(FORGEWORKS_CONTEXT_TOKENS=str(WINDOW_BYTES // 4))
    session = server.admin.start(server.add_project(repository()), "Count a lot")
    model.always(busy_model(steps=8))

    assert session.ask("count to 4000, eight times") == "Counted."

    assert max(map(size, model.requests)) <= WINDOW_BYTES
    last = model.requests[-1].text
    left_out = session.events("context_summarised")[-1]["left_out"]
    for expected in (
        f"first {left_out} messages",
        "NOTES: counting",
        "count to 4000, eight times",
        "Count a lot",
    ):
        assert expected in last


def test_t5_a_window_smaller_than_the_setting_is_found_out(session, model):
    model.always(busy_model(steps=8))

    assert session.ask("count") == "Counted."


@pytest.mark.parametrize(
    "summary", [Says("NOTES"), Fails(400, {"error": {"message": "no"}})], ids=["kept", "failing"]
)
def test_the_start_of_the_prompt_stays_put_between_summaries_and_across_a_restart(launch, model, summary):
    server = launch(FORGEWORKS_CONTEXT_TOKENS="4000")
    session = server.admin.start()
    model.always(lambda request: summary if is_summary(request) else Says("ok"))
    for number in range(30):
        session.ask(f"part {number} " + "ação " * 100)
        if number == 20:
            server.stop()
            server.start()

    prompts = [request.body["messages"] for request in model.requests if not is_summary(request)]
    moved = sum(later[: len(earlier)] != earlier for earlier, later in itertools.pairwise(prompts))
    assert 0 < moved == len(session.events("context_summarised")) <= 5
    assert "left out" in prompts[-1][1]["content"]


def test_a_message_that_can_never_fit_fails_and_does_not_block_the_next(server, model):
    session = server.admin.start()
    model.always(busy_model(steps=0))

    assert session.failure_of("x" * 50_000)["code"] == "context_length_exceeded"
    assert session.ask("shorter") == "Counted."


def test_what_could_not_be_summarised_during_a_limit_is_summarised_later(launch, model):
    server = launch(FORGEWORKS_CONTEXT_TOKENS="2000")
    server.admin.ok("PUT", "/api/v1/models/chains/summaries", json={"links": ["openai:notes"]})
    session = server.admin.start()
    session.ask("the word is lantern " + "x" * 3_000)
    model.script(Fails(429, {"error": {"code": "rate_limit_exceeded"}}))
    session.ask("y" * 3_000)
    assert "lantern" not in model.requests[-1].text
    server.stop()
    server.start()
    model.always(
        lambda request: Says("lantern" if is_summary(request) and "lantern" in request.text else "ok")
    )

    session.ask("which word?")

    assert "Notes on them:\nlantern" in model.requests[-1].text
