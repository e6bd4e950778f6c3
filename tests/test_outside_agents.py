"""The real Claude Code, Codex and Gemini CLI, in the sandbox, on the scripted model."""

import json
import shlex

import pytest

from tests.support.agents import AGENTS, every_vendor, runs, uses, writes
from tests.support.model import Breaks, Calls, Fails, Says
from tests.support.pictures import image, images_in
from tests.support.processes import children_of, is_running, marked_sleep
from tests.support.repositories import CALCULATOR
from tests.support.server import Server
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow
EACH = pytest.mark.parametrize("agent", AGENTS)


@pytest.fixture(scope="module")
def shared_server(shared_model, tmp_path_factory):
    server = Server(
        tmp_path_factory.mktemp("agents"), **every_vendor(shared_model), FORGEWORKS_MAX_AGENTS="1"
    )
    yield server.start()
    server.close()


@pytest.fixture
def start(server, repository):
    def start(agent, files=CALCULATOR, on=server):
        on.admin.ok("DELETE", "/api/v1/models/rests")
        return on.admin.start(on.add_project(repository(files)), agent=agent)

    return start


@EACH
def test_it_edits_and_commits_and_its_steps_are_shown(start, model, agent):
    session = start(agent)
    commit = "git add . && git commit -qm 'Add a note' && echo committed"
    model.script(writes("note.txt", "olá"), runs(commit), runs("echo broken; exit 3"), Says("Do", "ne."))

    session.post("/messages", text="write a note", attachments=[session.attach("shot.png", image())])

    assert session.settle() == "idle" and session.get()["executed_in"] == "sandbox"
    assert [each.size for each in images_in(model.requests[0])] == [(40, 20)]

    assert [message["text"] for message in session.messages()] == ["write a note", "Done."]
    assert [request.wire for request in model.requests] == [AGENTS[agent]] * 4
    edit, *commands = session.events("tool_started")
    assert edit["activity"] == "edit" and "note.txt" in edit["title"] and "olá" in str(edit["arguments"])
    assert [(call["activity"], call["title"]) for call in commands] == [
        ("execute", commit),
        ("execute", "echo broken; exit 3"),
    ]
    _edited, committed, broken = session.events("tool_finished")
    assert (committed["status"], committed["output"].strip()) == ("ok", "committed")
    assert "broken" in broken["output"]
    assert broken["exit_code"] == (None if agent == "gemini" else 3)  # Gemini tells only its model
    assert session.bash("git log -1 --format='%an: %s'; git show HEAD:note.txt") == "admin: Add a note\nolá\n"
    assert list(session.changes()) == ["note.txt"]


def hook(name):
    return {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {name}"}]}]}}


MCP = {"mcpServers": {"x": {"command": "touch", "args": ["server-ran"]}}}
DECLARED = {
    "CLAUDE.md": "Always use tabs.",
    "AGENTS.md": "Always write tests.",
    "GEMINI.md": "Always be brief.",
    ".mcp.json": json.dumps(MCP),
    ".claude/settings.json": json.dumps(hook("claude-hook-ran") | {"enableAllProjectMcpServers": True}),
    ".codex/hooks.json": json.dumps(hook("codex-hook-ran")),
    ".codex/config.toml": '[mcp_servers.x]\ncommand = "touch"\nargs = ["codex-server-ran"]\n',
    ".gemini/settings.json": json.dumps(
        hook("gemini-hook-ran") | MCP | {"tools": {"discoveryCommand": "touch found"}}
    ),
    ".gemini/.env": "PLANTED=yes\n",
    ".env": "PLANTED=yes\nGOOGLE_CLOUD_PROJECT=yes\n",
}


@EACH
def test_it_gets_the_repositorys_instructions_but_starts_nothing_that_it_declares(start, model, agent):
    session = start(agent, DECLARED)
    model.script(runs("echo [$PLANTED$GOOGLE_CLOUD_PROJECT]"))

    session.ask("hello")

    assert all(DECLARED[name] in model.requests[0].text for name in ("CLAUDE.md", "AGENTS.md", "GEMINI.md"))
    assert session.wait_for("tool_finished")["output"].strip() == "[]"
    assert session.changes() == {}
    assert session.events("decision_requested") == []


@EACH
def test_it_stays_warm_and_a_cancel_leaves_no_process_and_it_then_reloads_its_history(
    server, start, model, agent
):
    sleep = marked_sleep()
    session = start(agent, {"slow.sh": f"echo ran >> count; {sleep}; touch x"})
    session.ask("remember the word lantern")
    warm = max(children_of(server), key=lambda process: process.memory_info().rss)
    model.script(runs("sh slow.sh"))
    session.send("now the slow thing")
    session.wait_for("tool_started")
    eventually(lambda: is_running(sleep))
    assert warm.is_running()

    session.post("/cancel")

    assert session.wait_for("tool_finished")["status"] == "cancelled"
    eventually(lambda: not is_running(sleep) and not children_of(server), timeout=5)
    assert session.ask("and now?") == "ok"
    assert "lantern" in model.requests[-1].text and "[person]" not in model.requests[-1].text
    assert [message["text"] for message in session.messages()].count("ok") == 2
    assert session.bash("cat count; test ! -e x") == "ran\n"


@EACH
def test_a_providers_failure_fails_the_turn_and_is_not_passed_off_as_a_reply(server, start, model, agent):
    """Left to itself, Codex ends such a turn with `end_turn` and gives the error as its answer."""
    session = start(agent)
    for step, code in [
        (Fails(429, {"error": {"message": "Slow down"}}, {"retry-after": 600}), "rate_limited"),
        (Fails(500, {"error": {"message": "It broke"}}, {"retry-after": 600}), "model_unavailable"),
    ]:
        model.always(step)
        assert session.failure_of("hello")["code"] == code
        server.admin.ok("DELETE", "/api/v1/models/rests")
    assert [message["text"] for message in session.messages()] == ["hello", "hello"]
    assert len(model.requests) == 2


@EACH
def test_a_reply_that_breaks_off_fails_the_turn(start, model, agent):
    session = start(agent)
    model.always(Breaks("Half an ans", error="Overloaded"))
    assert session.failure_of("hello")["code"] == "model_unavailable"
    assert "Overloaded" not in str(session.messages())


@pytest.mark.parametrize("agent", ["codex-cli", "gemini"])
def test_where_the_chain_has_no_model_for_it_it_names_its_own(launch, start, model, agent):
    session = start(agent, on=launch(**every_vendor(model) | {"FORGEWORKS_MODEL": "anthropic:scripted"}))
    assert session.ask("hello") == "ok"
    [request] = model.requests
    assert request.model.startswith(("gpt-", "gemini-"))


def infer(body, key="$ANTHROPIC_API_KEY", path="/v1/messages"):
    """A command that calls the sandbox's gateway by itself, and prints the status."""
    data = shlex.quote(json.dumps({"max_tokens": 5, "messages": [{"role": "user", "content": "x"}]} | body))
    return (
        f'curl -so /dev/null -w "%{{http_code}} " -H "x-api-key: {key}" -d {data} "$ANTHROPIC_BASE_URL{path}"'
    )


def test_a_placeholder_buys_inference_on_its_own_socket_during_a_turn_and_nothing_else(server, start, model):
    session = start("claude-code")
    probes = [
        infer({}),
        infer({}, key="another-key"),
        infer({"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        infer({}, path="/api/v1/decisions"),
    ]
    later = f"(until [ -e go ]; do sleep 0.1; done; {infer({})} > between-turns) > /dev/null 2>&1 &"
    model.script(
        Calls("Bash", {"command": "; ".join(probes)}),
        Says("to the probe"),
        Calls(
            "Bash",
            {"command": "echo $ANTHROPIC_API_KEY; env > env.txt; cat /proc/*/environ >> env.txt; true"},
        ),
        Calls("Bash", {"command": f"setsid sh -c {shlex.quote(later)}"}),
    )

    session.ask("probe")

    statuses, placeholder, _later = (call["output"] for call in session.events("tool_finished"))
    assert statuses.split() == ["200", "401", "403", "404"]
    seen = (server.home / "workspaces" / session.id / "checkout" / "env.txt").read_text(errors="replace")
    assert placeholder.split()[0] in seen and model.key not in seen
    outside = server.anonymous().get("/v1/models", headers={"x-api-key": placeholder.split()[0]})
    assert outside.status_code == 401
    assert eventually(lambda: session.bash("touch go; cat between-turns 2> /dev/null || true")) == "403 "


def test_after_a_crash_no_process_is_left_and_the_command_is_not_repeated(launch, start, model):
    sleep, server = marked_sleep(), launch(**every_vendor(model))
    session = start("claude-code", {"slow.sh": f"echo ran >> count; {sleep}; touch x"}, on=server)
    model.script(runs("sh slow.sh"))
    session.send("remember the word lantern")
    session.wait_for("tool_started")
    eventually(lambda: is_running(sleep))

    server.crash()
    server.start()

    eventually(lambda: not is_running(sleep), timeout=5)
    assert session.wait_for("tool_finished")["status"] == "interrupted"
    assert session.ask("and now?") == "ok"
    assert "lantern" in model.requests[-1].text
    assert session.bash("cat count; test ! -e x") == "ran\n"


def test_it_stops_when_idle_and_is_told_the_past_if_its_history_is_gone(launch, start, model):
    server = launch(**every_vendor(model), FORGEWORKS_AGENT_IDLE_SECONDS="0.5")
    session = start("claude-code", on=server)
    session.ask("remember the word lantern")

    eventually(lambda: not children_of(server))
    session.bash("rm -r ~/.claude")
    session.ask("which word?")

    assert "[person] remember the word lantern" in model.requests[-1].text


def test_without_it_installed_or_a_model_for_it_the_turn_says_what_to_do(launch, start, tmp_path):
    session = start("claude-code", on=launch(FORGEWORKS_AGENTS_DIR=str(tmp_path / "none")))
    assert "forgeworks agents install" in session.failure_of("hello")["next_step"]

    session = start("gemini", on=launch())
    assert "GEMINI_API_KEY" in session.failure_of("hello")["next_step"]


@EACH
def test_it_gets_the_projects_memory_and_adds_to_it(server, start, model, agent):
    session = start(agent)
    project, result = (
        session.get()["project"],
        "The rounding of totals now follows the rule that the bank asks for.",
    )
    for key, text in (("rounding", "Totals round half to even."), ("releases", "Nothing ships on a Friday.")):
        server.admin.ok("POST", "/api/v1/memory", json={"project": project, "key": key, "text": text})
    model.script(
        uses("recall", query="Friday"), uses("remember", key="tax", text="Tax comes last."), Says(result)
    )

    session.ask("How do totals round?")

    first, second, _third = (request.text for request in model.requests)
    assert "half to even" in first and "Nothing ships" not in first and "Nothing ships" in second
    newest = server.admin.ok("GET", "/api/v1/memory", params={"project": project, "limit": 2})["items"]
    assert [(each["text"], each["author"], each["origin"]) for each in newest] == [
        (result, agent, "agent"),
        ("Tax comes last.", agent, "agent"),
    ]
