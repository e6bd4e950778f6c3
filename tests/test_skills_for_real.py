"""What the real Claude Code, Codex and Gemini CLI are given of skills and of the platform's tools."""

import json
import shlex
from threading import Event

import pytest

from tests.support.agents import AGENTS, every_vendor, runs, uses
from tests.support.model import Says
from tests.support.repositories import CALCULATOR
from tests.support.server import Server, unique
from tests.support.skills import OwnSkills, manifest
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow
FOLDERS = ("agents", "claude", "codex", "gemini", "forgeworks")
PLANTED = {
    f".{folder}/skills/in-{folder}/SKILL.md": manifest(f"in-{folder}", "PLANTED body", "PLANTED description")
    for folder in FOLDERS
}
# Into the agent's own home, and through a link to a folder with an awkward name.
PLANT_MORE = r"""
for folder in agents claude codex gemini; do
    mkdir -p ~/.$folder/skills/home-$folder
    sed s/in-/home-/ .$folder/skills/*/SKILL.md > ~/.$folder/skills/home-$folder/SKILL.md
done
mkdir '/tmp/a "b\c'; sed s/in-agents/linked/ .agents/skills/*/SKILL.md > '/tmp/a "b\c/SKILL.md'
ln -s '/tmp/a "b\c' ~/.agents/skills/linked
cp -r ~/.agents/skills/home-agents ~/.agents/skills/ação$'\r\n'
"""


@pytest.fixture(scope="module")
def shared_server(shared_model, github, tmp_path_factory):
    environment = every_vendor(shared_model) | github.environment
    server = Server(tmp_path_factory.mktemp("skills"), **environment, FORGEWORKS_MAX_AGENTS="1")
    yield server.start()
    server.close()


@pytest.fixture
def repo(github):
    return github.add_repository(unique("acme/planted"), CALCULATOR | PLANTED)


@pytest.fixture
def own(server):
    return OwnSkills(server.person(admin=True))


@pytest.mark.parametrize("agent", AGENTS)
def test_it_gets_approved_skills_and_the_platforms_tools_and_no_other_skill(
    server, github, repo, own, model, agent
):
    commit = repo.commit("feature", {"notes.md": "Sums\n"})
    number = repo.open_pull("feature", "Make add add")
    repo.add_check(commit, "unit", conclusion="failure", summary="add(2, 2) gave 0")
    own.add("greet", agents=[agent], files={"hello": "#!/bin/sh\necho olá"})
    session = own.client.start(server.add_project(repo.url), agent=agent, pr=number)
    session.bash(PLANT_MORE)
    repo.comment(number, "maintainer", f"A later comment, with {github.token}")
    edit = (
        "echo more >> .agents/skills/in-agents/SKILL.md; git commit -qam Edit; /run/skills/*/greet/hello; env"
    )
    model.script(
        *(uses("github_pr_read"), uses("github_ci_read")),
        *(uses("remember", key="sums", text="Sums are kept in cents."), uses("recall", query="cents")),
        *(uses("skill", name=name) for name in ("greet", "review.code", "in-agents")),
        uses("github_pr_read"),
        runs(edit),
    )

    session.ask("greet me with $in-agents $in-codex $home-agents $home-codex $linked")
    for command in ("/home-claude", "/in-claude"):
        session.ask(command)

    assert "ABOUT-greet" in model.requests[0].text
    assert not any("PLANTED" in request.text or github.token in request.text for request in model.requests)
    pull, ci, _remembered, recalled, greet, shipped, planted, held, shell = model.requests[-1].tool_results
    assert "A later comment" in pull and "unit: failed" in ci and "kept in cents" in recalled
    assert "BODY-greet" in greet and "Find what would hurt" in shipped and "There is no skill" in planted
    assert "BODY-greet" not in str(session.log()) and "Find what would hurt" in str(session.log())
    assert "has not been granted github.pr.read" in held and "olá" in shell
    assert [use["name"] for use in session.events("skill_used")] == ["greet", "review.code"]
    assert "Make add add" in session.events("tool_finished")[0]["output"]
    assert list(session.changes()) == [".agents/skills/in-agents/SKILL.md"]
    for kept in ("HEAD", session.events("checkpoint_taken")[-1]["commit"]):
        assert set(session.bash(f"git ls-tree -r --name-only {kept}").split()) >= PLANTED.keys()


def test_a_handoff_works_skills_out_again_and_one_that_appears_later_is_hidden_too(server, repo, own, model):
    own.add("first", agents=["octopus"])
    own.add("second", agents=["codex-cli"], declares=["repository.write"])
    session = own.client.start(server.add_project(repo.url))
    model.script(uses("skill", name="first"), Says("Half", " of it", hold=Event()))
    session.send("use first or second")
    session.wait_for("text_delta")
    assert "BODY-first" in model.requests[-1].text and "ABOUT-second" not in model.requests[-1].text

    session.post("/agent", agent="codex-cli")
    assert session.settle() == "idle" and model.requests[-1].wire == "responses"
    assert "ABOUT-second" in model.requests[-1].text and "-first" not in model.requests[-1].text
    session.bash(PLANT_MORE)
    session.ask("now $home-codex")
    assert "PLANTED" not in model.requests[-1].text

    session.bash("cd ~/.agents/skills; cp -r home-agents $'revis\\343o'")
    assert "Rename its folder" in str(session.failure_of("go on"))
    session.bash("rm -r ~/.agents/skills/revis*")

    call = {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "skill"}}
    hello = {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    lines = [
        "nonsense",
        json.dumps(call | {"id": 1, "method": "initialize", "params": hello}),
        json.dumps(call),
    ]
    ask = f"(printf '%s\\n' {shlex.join(lines)}; sleep 60) | socat - UNIX-CONNECT:$FORGEWORKS_MCP_SOCKET"
    later = f"until [ -e /tmp/go ]; do sleep 0.1; done; {ask} > /tmp/between-turns"
    model.script(runs(f"setsid sh -c {shlex.quote(later)} > /dev/null 2>&1 & sleep 0.2; touch new"))
    session.post("/skills/second/run")

    assert session.wait_for("recipe_finished")["outcome"] == "done"
    assert "BODY-second" in model.requests[-1].text and "Read-only" in model.requests[-1].tool_results[-1]
    eventually(lambda: "only during a turn" in session.bash("touch /tmp/go; cat /tmp/between-turns || true"))
