"""Recipes, from fwx and the API."""

import json
from threading import Event

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgeworks.core.errors import Invalid
from forgeworks.sessions.recipes.skill_tests import read_cases
from tests.support.fwx import Fwx
from tests.support.model import Calls, Fails, Says
from tests.support.waiting import eventually

STEPS = [{"skill": "debug"}, {"skill": "test.write", "approval": True}, {"skill": "review.code"}]


@pytest.fixture
def fwx(tmp_path):
    with Fwx(tmp_path / "fwx") as fwx:
        yield fwx


def save(client, project, steps=STEPS, name="fix"):
    return client.post("/api/v1/recipes", json={"name": name, "project": project, "steps": steps})


def answer(person, session, *, approve=True):
    session.settle()
    [asked] = eventually(
        lambda: person.ok("GET", "/api/v1/decisions", params={"session": session.id, "state": "pending"})[
            "items"
        ]
    )
    body = {"approve": approve, "digest": asked["digest"]}
    person.ok("POST", f"/api/v1/decisions/{asked['id']}/answer", json=body)
    return asked["details"]


def used(session):
    return [use["name"] for use in session.events("skill_used")]


def test_a_recipe_is_made_run_and_approved_from_fwx(server, project, model, fwx):
    developer, reviewer = (server.person(role, project) for role in ("developer", "reviewer"))
    session = developer.start(project)
    fwx.acting_as(developer)
    fwx("recipes", "create", "Fix", "debug", "approval", "test.write=Cover a=b", "--project", project)
    assert "debug > approval > test.write" in fwx("recipes").stdout
    model.script(Says("It subtracts."), Says("Covered."))

    waiting = fwx("recipes", "run", session.id, "fix", "Sums are wrong", code=5)

    assert waiting.stdout == "It subtracts.\n" and "step 2 of the recipe fix" in waiting.stderr
    assert "Change nothing until you can explain" in model.requests[0].text and len(model.requests) == 1
    assert [line.split()[1] for line in fwx("recipes", "status", session.id).stdout.splitlines()[1:]] == [
        "done",
        "waiting",
    ]
    assert "already running" in fwx("skill", "run", session.id, "debug", code=1).stderr
    fwx("recipes", "remove", "fix", "--project", project)
    assert answer(reviewer, session)["request"] == "Cover a=b\n\nSums are wrong"
    assert session.wait_for("recipe_finished")["outcome"] == "done"
    assert used(session) == ["debug", "test.write"] and session.messages()[-1]["text"] == "Covered."
    assert json.loads(fwx("recipes", "--json").stdout) == []


def test_it_survives_a_kill_in_a_step_and_another_while_it_waits(launch, repository, model):
    server = launch()
    project = server.add_project(repository())
    session = server.admin.start(project)
    save(server.admin, project, [STEPS[0] | {"check": "until [ -e go ]; do sleep 0.1; done"}, *STEPS[1:]])
    model.script(Says("Half", " of it", hold=Event()))
    session.post("/recipe", recipe="fix")
    session.wait_for("text_delta")

    server.crash()
    server.start()
    session.wait_for("turn_finished")
    assert "Change nothing until you can explain" in model.requests[-1].text
    server.crash()  # between steps, in the check
    server.start()
    session.bash("touch go")
    session.wait_for("recipe_waiting")
    server.crash()
    server.start()

    assert used(session) == ["debug"]
    answer(server.admin, session)
    assert session.wait_for("recipe_finished")["outcome"] == "done"
    assert used(session) == ["debug", "test.write", "review.code"]
    assert len(session.events("user_message")) == 3 and len(session.events("decision_requested")) == 1


def test_a_refusal_a_failure_or_a_stop_ends_it_and_it_can_start_again_from_a_step(
    server, project, session, model
):
    save(server.admin, project)

    def ending(count):
        finished = session.wait_for("recipe_finished", count)
        return finished["step"], finished["outcome"]

    session.post("/recipe", recipe="fix", first_step=2)
    answer(server.admin, session, approve=False)
    assert ending(1) == (2, "refused") and used(session) == []

    session.post("/recipe", recipe="fix", first_step=2)
    model.script(Fails(400, {"error": {"message": "No such thing"}}))
    answer(server.admin, session)
    assert ending(2) == (2, "failed") and "No such thing" in session.get("/recipe")["cause"]

    assert session.post("/recipe", recipe="fix", first_step=2)["state"] == "waiting"
    server.admin.ok("DELETE", f"{session.path}/recipe")
    assert ending(3) == (2, "stopped") and len(session.events("decision_voided")) == 1

    model.script(Says("Half", " of it", hold=Event()))
    session.post("/recipe", recipe="fix")
    session.wait_for("text_delta")
    server.admin.ok("DELETE", f"{session.path}/recipe")
    assert ending(4) == (1, "stopped") and session.events("turn_finished")[-1]["outcome"] == "cancelled"


def test_a_step_waits_for_the_agents_own_question_and_is_then_checked(server, project, session, model):
    save(server.admin, project, [{"skill": "debug", "check": "echo looked; touch x"}, STEPS[2]])
    model.script(
        Calls("shell", {"command": "curl -s http://wanted.invalid"}), Says("Blocked."), Says("Found.")
    )

    session.post("/recipe", recipe="fix")
    session.wait_for("recipe_waiting")
    answer(server.admin, session, approve=False)

    finished = session.wait_for("recipe_finished")
    assert (
        finished["outcome"] == "failed" and "looked" in finished["cause"] and "Read-only" in finished["cause"]
    )
    assert session.messages()[-1]["text"] == "Found." and used(session) == ["debug"]
    assert session.id in [need["session"] for need in server.admin.ok("GET", "/api/v1/attention")["items"]]


def test_a_message_sent_during_a_step_is_not_taken_for_it(server, project, session, model):
    save(server.admin, project, [{"skill": "debug", "expect": ["Found it"]}])
    finish = Event()
    model.script(Says("Found", " it.", hold=finish), Says("You are welcome."), Fails(400, {}))
    session.post("/recipe", recipe="fix")
    session.wait_for("text_delta")

    session.send("Thanks")
    session.send("And another thing")
    finish.set()

    assert session.wait_for("recipe_finished")["outcome"] == "done"


def test_it_runs_only_while_its_starter_may_execute(server, project):
    developer = server.person("developer", project)
    save(developer, project, STEPS[1:])
    session = server.admin.session(developer.start(project).id)
    developer.session(session.id).post("/recipe", recipe="fix")

    server.admin.grant(developer.username, project, "observer")
    answer(server.admin, session)

    assert session.wait_for("recipe_finished")["outcome"] == "failed" and used(session) == []


def test_who_keeps_and_sees_recipes_and_what_is_refused(server, project, session):
    developer, reviewer, stranger = (
        server.person("developer", project),
        server.person("reviewer", project),
        server.person(),
    )

    assert [save(person, project).status_code for person in (stranger, reviewer, developer, developer)] == [
        404,
        404,
        201,
        409,
    ]
    assert save(developer, None).status_code == 403
    assert stranger.ok("GET", "/api/v1/recipes")["items"] == []
    assert [each["author"] for each in reviewer.ok("GET", "/api/v1/recipes")["items"]] == [developer.username]
    assert reviewer.post(f"{session.path}/recipe", json={"recipe": "fix"}).status_code == 404
    assert (
        server.admin.post(f"{session.path}/recipe", json={"recipe": "fix", "first_step": 4}).status_code
        == 422
    )
    assert "no skill named debgu" in save(developer, project, [{"skill": "debgu"}], "other").json()["detail"]
    for steps, name in [([], "other"), ([{"skill": "debug", "aproval": True}], "other"), (STEPS, "a/b")]:
        assert save(developer, project, steps, name).status_code == 422


@given(
    st.lists(
        st.sampled_from(
            [
                "[[case]]",
                "[case]",
                "case = [1]",
                "case = 2",
                'expect = ["a"]',
                "expect = 1",
                'check = "b"',
                "x",
            ]
        )
        | st.text(max_size=5)
    )
)
def test_a_file_of_cases_gives_cases_that_can_fail_or_a_clear_error(lines):
    try:
        cases = read_cases("key", "\n".join(lines))
    except Invalid as problem:
        assert "tests.toml" in problem.cause
    else:
        assert cases and all(case.expect or case.check for case in cases)
