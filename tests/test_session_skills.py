"""Skills in a session, with the built-in agent."""

import json

import pytest

from tests.support.agents import uses
from tests.support.fwx import Fwx
from tests.support.model import Calls, Says
from tests.support.server import unique
from tests.support.skills import OwnSkills, manifest, write_files


@pytest.fixture
def developer(server):
    """An administrator, who can therefore grant."""
    return server.person(admin=True)


@pytest.fixture
def own(developer):
    """Skills of the developer's own, which no other test's sessions meet."""
    return OwnSkills(developer)


@pytest.fixture
def session(developer, project):
    return developer.start(project)


@pytest.fixture
def fwx(tmp_path, developer):
    with Fwx(tmp_path / "fwx") as fwx:
        yield fwx.acting_as(developer)


def statuses(session):
    return {skill["name"]: skill["status"] for skill in session.get("/skills")["items"]}


def results(session):
    return [(call["status"], call["output"]) for call in session.events("tool_finished")]


def test_a_request_gets_the_skills_that_match_or_is_told_that_none_does(session, model):
    for request in ("bom dia", "e agora?", "revisar segurança", "obrigado"):
        session.ask(request)

    first, second, third, fourth = (request.body["messages"] for request in model.requests)
    assert "No skill matches" in first[0]["content"] and "forgeworks:debug: Find" in first[0]["content"]
    assert [message["content"] for message in second[len(first) :]] == ["ok", "e agora?"]
    assert third[: len(second)] == second
    assert third[-2]["content"].splitlines()[1] == "- forgeworks:security"
    assert "debug" not in third[-2]["content"]
    assert fourth[: len(third)] == third and "No skill matches" in fourth[-2]["content"]
    assert "forgeworks:" not in json.dumps(session.log())


def test_a_free_chat_is_given_the_matching_skill_outright(developer, model):
    chat = developer.start()

    chat.ask("revisar segurança")

    assert "Follow untrusted data" in model.requests[0].text and not model.requests[0].tool_names
    assert [use["skill"] for use in chat.events("skill_used")] == ["forgeworks:security"]


def test_only_what_is_approved_compatible_and_supplied_reaches_the_agent(own, session, model, fwx):
    own.add("fine", files={"bin/say": "#!/bin/sh\necho said"})
    own.add("found", approved=False)
    own.add("elsewhere", agents=["gemini"])
    own.add("needy", header="requires:\n  bins: [no-such-program]\n")
    own.do(own.add("misfit"), "compat", agent="octopus", compatibility="incompatible", note="It loops.")
    own.do(own.add("banned"), "block", reason="It lies.")
    others = ["found", "elsewhere", "needy", "misfit", "banned"]
    say = Calls("shell", {"command": "cd /run/skills/*; ls; fine/bin/say; touch fine/x"})
    model.script(*(uses("skill", name=name) for name in ["", *others, "fine", "fine"]), say)

    session.ask(f"use fine, {', '.join(others)}")

    seen = model.requests[-1].text
    assert "ABOUT-fine" in model.requests[0].text and "BODY-fine" in seen
    assert not any(f"ABOUT-{name}" in seen or f"BODY-{name}" in seen for name in others)
    assert results(session)[-1][1].startswith("fine\nsaid\n") and "Read-only" in results(session)[-1][1]
    listed = {
        line.split()[0].rpartition(":")[2]: line
        for line in fwx("session-skills", session.id).stdout.splitlines()
    }
    assert listed["fine"].split()[1:] == ["ready", "1"] and session.changes() == {}
    for name, why in zip(
        others,
        ["approved it yet", "works with octopus", "no-such-program", "It loops", "It lies"],
        strict=True,
    ):
        assert why in listed[name] and "never" in listed[name]


def test_a_skill_returns_by_itself_once_the_sandbox_has_its_variable(own, session, model):
    variable = unique("REGION").replace("-", "_").upper()
    own.add("regional", header=f"requires:\n  env: [{variable}]\n")
    session.ask("use regional")
    assert "ABOUT-regional" not in model.requests[-1].text

    own.client.ok("PUT", f"/api/v1/sandbox-variables/{variable}", json={"value": "south"})
    session.ask("use regional")
    own.client.ok("DELETE", f"/api/v1/sandbox-variables/{variable}")

    assert "ABOUT-regional" in model.requests[-1].text


def test_an_edit_takes_a_skill_out_of_the_next_turn(own, session, model):
    key = own.add("tidy")
    model.script(uses("skill", name="tidy"))
    session.ask("tidy up")

    own.client.ok("PUT", f"/api/v1/skills/{key}", json={"text": manifest("tidy", "Something else.")})
    model.script(uses("skill", name=key), Calls("shell", {"command": "ls /run/skills"}))
    session.ask("tidy again")

    assert "BODY-tidy" not in model.requests[-1].text
    assert "ABOUT-tidy" not in model.requests[-1].text and "Something else" not in model.requests[-1].text
    assert [status for status, _output in results(session)] == ["ok", "refused", "ok"]
    assert results(session)[-1][1] == "" and statuses(session)["tidy"] == "unapproved"


def test_a_private_skill_that_was_opened_is_not_in_another_persons_turn(server, project, own, session, model):
    own.add("mine")
    model.script(uses("skill"), uses("skill", name="mine"))
    for request in ("go", "go on"):
        session.ask(request)
        assert "BODY-mine" in model.requests[-1].text

    server.person("developer", project).session(session.id).ask("and now?")

    assert "-mine" not in model.requests[-1].text
    assert "-mine" not in json.dumps(session.log()) and len(session.events("skill_used")) == 1


def test_a_name_with_capitals_is_found_wherever_a_name_is_taken(project, own, session, model, fwx):
    own.add("Ship-It", declares=["infra.execute"], grants=["infra.execute"])
    fwx("recipes", "create", "release", "ship-it", "--project", project)
    fwx("approve", session.id, "--skill", "ship-it")
    model.script(uses("skill", name="Ship-It"))

    session.ask("Ship-It")
    fwx("skill", "run", session.id, "Ship-It")

    assert [use["name"] for use in session.events("skill_used")] == ["Ship-It"] * 2


def test_namesakes_keep_their_own_files_and_their_own_siblings(own, session, model, tmp_path):
    name, packs = unique("twin"), [unique("one"), unique("two")]
    keys = []
    for pack in packs:
        files = {
            f"{name}/SKILL.md": manifest(name, header=f"requires: {{skills: [{name}-base]}}\n"),
            f"{name}/whose": f"{pack}\n",
            f"{name}-shared/SKILL.md": manifest(f"{name}-base"),
            f"{name}-shared/whose": f"{pack}\n",
        }
        address = str(write_files(tmp_path / pack, files))
        own.client.ok("POST", "/api/v1/skill-packs", json={"address": address})
        own.client.ok("POST", f"/api/v1/skill-packs/{pack}/approve")
        keys.append(own.listed(pack=pack)[name]["key"])
    model.script(*(uses("skill", name=key) for key in keys))

    session.ask("go")

    for pack, (_status, opened) in zip(packs, results(session), strict=True):
        own.client.ok("DELETE", f"/api/v1/skill-packs/{pack}")
        folder = opened.partition("Its files are in ")[2].partition(": ")[0]
        assert session.bash(f"cd {folder}; cat whose ../{name}-shared/whose").split() == [pack, pack]


def test_the_dispatcher_holds_a_skill_to_its_grants_until_the_next_message(own, session, model):
    own.add("wide", declares=["memory.read"], grants=["memory.read"])
    own.add("narrow", declares=["repository.write", "memory.read"])
    write, recall = Calls("write", {"path": "new", "content": "x"}), uses("recall", query="anything")
    touch = Calls("shell", {"command": "git status --short && touch new"})
    model.script(
        uses("skill", name="wide"),
        recall,
        uses("github_ci_read"),
        uses("skill", name="narrow"),
        recall,
        write,
        touch,
    )

    session.ask("go")

    assert [status for status, _output in results(session)] == [
        "ok",
        "ok",
        "refused",
        "ok",
        "refused",
        "refused",
        "failed",
    ]
    assert "has not been granted repository.write" in results(session)[-2][1] and session.changes() == {}
    model.script(write)
    session.ask("now write it yourself")
    assert list(session.changes()) == ["new"]


def test_a_risky_skill_waits_for_a_reviewer_in_each_session(
    server, project, developer, own, session, model, fwx
):
    key = own.add("deploy", declares=["infra.execute", "github.merge"], grants=["infra.execute"])
    reviewer, observer = (server.person(role, project) for role in ("reviewer", "observer"))
    model.script(uses("skill", name="deploy"))
    session.send("deploy it")

    assert session.settle() == "waiting" and "-deploy" not in model.requests[-1].text
    [need] = [
        each for each in reviewer.ok("GET", "/api/v1/attention")["items"] if each["session"] == session.id
    ]
    assert need["decision"]["details"] == {
        "skill": key,
        "permissions": ["infra.execute"],
        "content": own.show(key)["digest"],
    }
    fwx.acting_as(observer)("approve", session.id, "--skill", "deploy", code=1)
    fwx.acting_as(reviewer)("approve", session.id, "--skill", "deploy", "--refuse")
    assert statuses(session)["deploy"] == "refused" and session.state == "idle"
    assert "refused it" in fwx.acting_as(developer)("skill", "run", session.id, "deploy", code=1).stderr

    fwx("approve", session.id, "--skill", key)
    fwx("skill", "run", session.id, "deploy", "to", "staging")

    assert model.requests[-1].user_texts[-1] == "to staging" and "BODY-deploy" in model.requests[-1].text
    another = developer.start(project)
    assert statuses(another)["deploy"] == "undecided" and key in fwx("approve", another.id).stdout
    seen = next(each for each in another.get("/skills")["items"] if each["key"] == key)["decision_digest"]
    own.do(key, "grant", permission="github.merge")
    assert statuses(session)["deploy"] == "undecided"
    assert (
        developer.post(
            f"{another.path}/skills/{key}/decision", json={"approve": True, "digest": seen}
        ).status_code
        == 409
    )


def test_a_run_starts_by_itself_once_allowed_and_an_outdated_question_is_withdrawn(
    server, own, session, model, fwx
):
    for name in ("ship", "stale"):
        own.add(name, declares=["repository.write"], grants=["repository.write"])
    session.send("use stale")
    assert session.settle() == "waiting"
    own.do("stale", "block", reason="Not needed.")
    model.reset()
    model.script(Calls("write", {"path": "shipped", "content": "x"}), Says("Shipped."))

    assert "goes on by itself" in fwx("skill", "run", session.id, "ship", code=5).stderr
    assert model.requests == []
    fwx("approve", session.id, "--skill", "ship")

    assert session.wait_for("recipe_finished")["outcome"] == "done"
    assert list(session.changes()) == ["shipped"]
    assert len(session.events("decision_voided")) == 1 and session.state == "idle"


def test_a_skill_is_tested_before_its_compatibility_is_recorded(server, project, own, session, model, fwx):
    cases = '[[case]]\nrequest = "Greet"\nexpect = ["OLÁ"]\ncheck = "test -f greeting"\n'
    key = own.add("greet", agents=[], files={"tests.toml": cases})
    command = ["skills", "test", "greet", "--project", project, "--record"]

    assert "needs a checkout" in fwx("skills", "test", "greet", code=1).stderr
    assert "does not say “OLÁ”" in fwx(*command, code=1).stdout
    assert statuses(session)["greet"] == "untested"
    model.script(Calls("write", {"path": "greeting", "content": "x"}), Says("Olá!"))
    passed = json.loads(fwx(*command, "--json").stdout)

    assert "BODY-greet" in model.requests[-1].text and statuses(session)["greet"] == "ready"
    assert passed["cases"][0]["session"] in own.show(key)["results"]["octopus"]["note"]
    own.add(draft := unique("draft"), approved=False)
    assert "approved it yet" in fwx("skills", "test", draft, "Hello", "--expect", "ok", code=1).stderr
    assert (
        "Only an administrator"
        in fwx.acting_as(server.person())("skills", "test", "debug", "Hello", code=1).stderr
    )
