"""The local model: set up by one command or one request, started on demand, and free."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import httpx2
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgeworks.core.errors import Invalid
from forgeworks.models.local.sources import Repository, model_name, parse_source
from forgeworks.models.providers import parse_link
from tests.support.local_model import LLAMA_SERVER, TINY_MODEL, Hub, Ollama, real_ollama
from tests.support.model import Fails, Says
from tests.support.processes import children_of
from tests.support.programs import search_path
from tests.support.server import COMMAND, unique
from tests.support.waiting import eventually

LOCAL = "/api/v1/models/local"
DEFAULT_REPOSITORY, DEFAULT_FILE = "unsloth/Qwen3.5-4B-GGUF", "Qwen3.5-4B-Q4_K_M.gguf"
NO_KEY = dict.fromkeys(
    ["FORGEWORKS_MODEL", "OPENAI_API_KEY", "OPENAI_BASE_URL", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"], ""
)
HELLO = {"model": "default", "messages": [{"role": "user", "content": "Say hello."}], "max_tokens": 4}
REAL_LLAMA = {"llama-server": f'exec {LLAMA_SERVER} "$@"'}
BROKEN_LLAMA = {"llama-server": "echo 'error loading model: unknown architecture' >&2; echo bye >&2; exit 3"}
# The stand-in finds the prefix among its arguments, and puts the real build there.
MICROMAMBA = f"""
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin" && ln -s {LLAMA_SERVER} "$2/bin"
"""


@pytest.fixture
def hub():
    with Hub() as hub:
        yield hub


@pytest.fixture
def ollama():
    with Ollama() as ollama:
        yield ollama


@pytest.fixture
def machine(launch, hub, tmp_path):
    """A server with no key, whose PATH has only the engines that `programs` gives it."""

    def machine(programs=(), **environment):
        engines = ["llama-server", "micromamba", "ollama"]
        path = search_path(tmp_path / unique("bin"), without=engines, **dict(programs))
        return launch(**NO_KEY | {"PATH": path, "HF_ENDPOINT": hub.url} | environment)

    return machine


def status(server):
    return server.admin.ok("GET", LOCAL)


def settled(server):
    return eventually(lambda: (now := status(server))["state"] != "setting_up" and now, timeout=120)


def set_up(server, model=None):
    assert server.admin.post(LOCAL, json={"model": model}).status_code == 202
    return settled(server)


def halfway(server):
    return eventually(lambda: (now := status(server)["progress"])["done_bytes"] and now)


def failure(outcome):
    assert outcome["state"] == "failed", outcome
    return "{cause} {next_step}".format(**outcome["failure"])


def chat(server, **changes):
    return server.admin.post("/v1/chat/completions", json=HELLO | changes)


def answer(server, **changes):
    response = chat(server, **changes)
    assert response.is_success, response.text
    return response.json()["choices"][0]["message"]["content"]


def links(server, chain="default"):
    return server.admin.ok("GET", "/api/v1/models")["chains"][chain]["links"]


def stored_files(server):
    return [path.name for path in (server.home / "local-model").rglob("*") if not path.is_dir()]


def llamas(server):
    return [child for child in children_of(server) if is_alive(child) and child.name() == "llama-server"]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_with_no_key_a_real_model_answers_for_nothing(machine, hub):
    hub.repositories[DEFAULT_REPOSITORY] = {DEFAULT_FILE: TINY_MODEL.read_bytes(), "mmproj-F16.gguf": b"x"}
    server = machine(
        {"micromamba": MICROMAMBA},
        FORGEWORKS_LOCAL_CONTEXT_TOKENS="1024",
        LLAMA_ARG_TOP_K="1",
        GROQ_API_KEY="made-up-key",
    )
    assert "forgeworks models local" in chat(server).text

    printed = server.run("models", "local").stdout
    assert "Downloading the model" in printed
    assert "local:Qwen3.5-4B-Q4_K_M is ready on llama.cpp" in printed
    assert links(server) == ["local:Qwen3.5-4B-Q4_K_M"]
    assert (status(server)["model"]["running"], llamas(server)) == (False, [])

    with ThreadPoolExecutor() as pool:
        assert all(pool.map(lambda _: answer(server), range(3)))
    (llama,) = llamas(server)
    assert llama.net_connections("inet") == []
    assert "made-up-key" not in llama.environ().values()
    assert "Paris" in server.admin.start().ask("What is the capital of France?")
    spent = server.admin.ok("GET", "/api/v1/spend")["mine"]
    assert (spent["calls"], spent["cost_usd"], spent["output_tokens"] > 0) == (4, 0, True)

    too_long = server.admin.start().failure_of("word " * 1500)
    assert too_long["code"] == "context_length_exceeded", too_long

    assert set_up(server)["state"] == "ready"
    assert hub.downloads == [DEFAULT_FILE]
    hub.repositories["someone/broken"] = {"broken.gguf": b"GGUF and no more"}
    # llama.cpp logs from a thread, and on a busy machine may exit before its last lines are written.
    attempts = (failure(set_up(server, "someone/broken")) for _ in range(5))
    assert any(re.search("llama-server ended .* Its log: .*failed", said) for said in attempts)
    assert "broken.gguf" not in stored_files(server)
    assert answer(server)
    assert llamas(server) == [llama]

    llama.kill()
    eventually(lambda: not status(server)["model"]["running"])
    assert answer(server)
    (llama,) = llamas(server)
    server.crash()
    eventually(lambda: not is_alive(llama))

    assert answer(server.start())
    server.admin.ok("DELETE", LOCAL)
    eventually(lambda: not llamas(server))
    assert (status(server)["state"], links(server), stored_files(server)) == ("absent", [], [])


@pytest.mark.slow
def test_it_stops_when_idle_but_never_in_mid_call(machine, tmp_path):
    file = tmp_path / "my model.gguf"
    file.symlink_to(TINY_MODEL)
    server = machine(
        REAL_LLAMA, start=False, FORGEWORKS_LOCAL_IDLE_SECONDS="0.05", FORGEWORKS_LOCAL_CONTEXT_TOKENS="512"
    )
    server.run("models", "local", "--model", "../my model.gguf")
    server.start()

    long_call = HELLO | {"max_tokens": 32, "ignore_eos": True, "stream": True}
    with ThreadPoolExecutor() as pool:
        short_call = pool.submit(answer, server)
        with server.admin.stream("POST", "/v1/chat/completions", json=long_call) as response:
            *_, last, done = (event.data for event in httpx2.EventSource(response))
    assert (json.loads(last)["choices"][0]["finish_reason"], done) == ("length", "[DONE]")
    assert short_call.result()
    eventually(lambda: not children_of(server))
    assert answer(server)

    eventually(lambda: not children_of(server))
    file.rename(tmp_path / "moved")
    refused = chat(server)
    assert (refused.status_code, refused.json()["error"]["code"]) == (503, "local_model_did_not_start")
    assert "my model.gguf" in refused.text
    assert "my model.gguf is missing" in server.run("doctor", check=False).stdout

    (tmp_path / "moved").rename(file)
    server.run("models", "local", "--forget")
    assert (links(server), file.exists()) == ([], True)


@pytest.mark.slow
def test_a_real_ollama_serves_a_file(machine, tmp_path):
    with real_ollama(tmp_path / "ollama") as url:
        server = machine(OLLAMA_BASE_URL=f"{url}/v1", FORGEWORKS_LOCAL_CONTEXT_TOKENS="1024")
        outcome = set_up(server, str(TINY_MODEL))
        assert outcome["state"] == "ready", outcome
        assert answer(server, temperature=0)
        assert [model["context_length"] for model in httpx2.get(f"{url}/api/ps").json()["models"]] == [1024]
        server.admin.ok("DELETE", LOCAL)
        assert httpx2.get(f"{url}/api/tags").json()["models"] == []


def test_ollama_pulls_the_default_and_it_ends_the_chain(machine, ollama, model):
    paid = {
        "FORGEWORKS_MODEL": "openai:paid",
        "OPENAI_BASE_URL": f"{model.url}/v1",
        "OPENAI_API_KEY": model.key,
    }
    server = machine(OLLAMA_BASE_URL=f"{ollama.url}/v1", **paid)
    ollama.flowing.clear()
    assert server.admin.ok("POST", LOCAL)["state"] == "setting_up"
    assert halfway(server) == {"step": "Downloading the model", "done_bytes": 400, "total_bytes": 1000}
    assert server.admin.post(LOCAL).status_code == 409
    assert "already being set up" in server.run("models", "local", check=False).stderr
    ollama.flowing.set()
    link = settled(server)["model"]["link"]
    assert list(ollama.models.values()) == [{"num_ctx": 32768}]

    assert links(server) == links(server, "coding") == ["openai:paid", link]
    model.script(Says("Paid for."), Fails(429, {"error": {"code": "insufficient_quota"}}))
    assert [answer(server), answer(server)] == ["Paid for.", "Hello from Ollama."]
    server.admin.ok("PUT", "/api/v1/models/chains/coding", json={"links": ["openai:paid"]})
    server.admin.ok("PUT", "/api/v1/models/chains/default", json={"links": ["local:old", "openai:paid"]})
    assert (links(server), links(server, "coding")) == ([link, "openai:paid"], ["openai:paid"])

    kept = dict(ollama.models)
    assert "file does not exist" in failure(set_up(server, "someone/missing"))
    ollama.library.add("hf.co/someone/mute:Q8_0")
    ollama.reply = ""
    assert "says nothing" in failure(set_up(server, "someone/mute:Q8_0"))
    assert (ollama.models, status(server)["model"]["link"]) == (kept, link)

    ollama.models["qwen3.5:4b"], ollama.reply = {}, "Again."
    assert set_up(server)["state"] == "ready"
    assert len(ollama.models) == 2
    assert kept.keys().isdisjoint(ollama.models)
    server.admin.ok("DELETE", LOCAL)
    assert list(ollama.models) == ["qwen3.5:4b"]


def test_a_failed_set_up_gives_its_remedy_and_leaves_nothing(machine, hub):
    hub.repositories |= {
        "a/weights": {"model.safetensors": b"x"},
        "a/two": {"two-Q8_0.gguf": b"GGUF", "two-F16.gguf": b"GGUF"},
        "a/huge": {"huge.gguf": 10**16},
        "a/withdrawn": {"withdrawn.gguf": 100},
    }
    server = machine(BROKEN_LLAMA)
    for model, advice in {
        "a/missing": "does not offer a/missing .* HF_TOKEN",
        "a/weights": "holds no GGUF model",
        "a/two": "no Q4_K_M file.* F16, Q8_0",
        "a/huge": "needs 10000000.5 GB.* Make room",
        "a/withdrawn": "download failed.*403.* try again",
        "a/two:q8_0": "code 3 .* error loading model: unknown architecture",
    }.items():
        assert re.search(advice, failure(set_up(server, model)))
        assert (stored_files(server), links(server)) == ([], [])
    assert hub.downloads == ["two-Q8_0.gguf"]
    in_portuguese = server.admin.ok("GET", LOCAL, headers={"accept-language": "pt-BR"})
    assert "terminou com o código 3" in failure(in_portuguese)


@pytest.mark.parametrize("ending", ["cancel", "stop", "crash"])
def test_an_interrupted_download_leaves_nothing(machine, hub, ending):
    hub.repositories["a/big"] = {"big.gguf": bytes(30 * 2**20)}
    hub.flowing.clear()
    server = machine(BROKEN_LLAMA)
    server.admin.ok("POST", LOCAL, json={"model": "a/big"})
    progress = halfway(server)
    assert progress["done_bytes"] < progress["total_bytes"] == 30 * 2**20
    (download,) = children_of(server)
    if ending == "cancel":
        server.admin.ok("DELETE", f"{LOCAL}/setup")
        assert status(server)["state"] == "absent"
    else:
        getattr(server, ending)()
    eventually(lambda: not is_alive(download))
    if ending == "crash":  # the next attempt tidies up, however it goes
        server.run("models", "local", "--model", "a/missing", check=False)
    assert stored_files(server) == []


@pytest.mark.parametrize(
    ("programs", "advice"),
    [
        ({}, "llama-server on PATH, or micromamba .* or start Ollama"),
        ({"micromamba": f"{MICROMAMBA}\necho 'no network' >&2; exit 1"}, "install llama.cpp: no network"),
        ({"llama-server": "exec sleep 30"}, "took too long to load"),
    ],
)
def test_the_command_says_why_there_is_no_engine(machine, tmp_path, programs, advice):
    (tmp_path / "some.gguf").write_bytes(b"GGUF")
    server = machine(programs, start=False, FORGEWORKS_MODEL_TIMEOUT_SECONDS="0.2")
    done = server.run("models", "local", "--model", tmp_path / "some.gguf", check=False)
    assert (done.returncode, stored_files(server)) == (1, [])
    assert re.search(advice, done.stderr)


def test_an_idle_server_imports_none_of_it(machine, ollama):
    server = machine(start=False, command=COMMAND, OLLAMA_BASE_URL=ollama.url)
    server.run("models", "local")
    server.environment["PYTHONPROFILEIMPORTTIME"] = "1"
    assert status(server.start())["state"] == "ready"
    imported = set(re.findall(r"huggingface_hub|forgeworks\.models\.local\.\w+", server.output))
    assert (imported, children_of(server)) == ({"forgeworks.models.local.service"}, [])


def test_only_administrators_reach_it(server):
    person = server.person()
    requests = [("GET", LOCAL), ("POST", LOCAL), ("DELETE", LOCAL), ("DELETE", f"{LOCAL}/setup")]
    refusals = {person.request(*request, json={"model": "?"}).status_code for request in requests}
    assert refusals == {403}


def test_a_bad_request_is_refused_at_once(server, tmp_path):
    (tmp_path / "page.gguf").write_text("<html>")
    for model, cause in {
        "qwen": "neither a repository nor a GGUF file",
        "../up/there": "neither a repository nor a GGUF file",
        "relative.gguf": "There is no file",
        "/nul\0.gguf": "There is no file",
        str(tmp_path / "page.gguf"): "is not a GGUF file",
    }.items():
        refused = server.admin.post(LOCAL, json={"model": model})
        assert (refused.status_code, cause in refused.text) == (422, True), refused.text
    assert status(server)["state"] == "absent"
    assert (
        server.admin.put("/api/v1/models/providers/local", json={"base_url": server.url}).status_code == 422
    )


@given(st.permutations(["m-BF16.gguf", "m-F16.gguf", "mmproj-F16.gguf", "m-Q4_K_M.gguf", "m-UD-Q4_K_M.gguf"]))
def test_a_quantisation_names_one_file_in_any_listing(files):
    assert Repository("a/b").choose(files) == ["m-Q4_K_M.gguf"]
    assert Repository("a/b", "f16").choose(files) == ["m-F16.gguf"]
    assert Repository("a/b", "UD-Q4_K_M").choose(files) == ["m-UD-Q4_K_M.gguf"]


@given(st.permutations(range(1, 5)))
def test_a_split_model_comes_whole_and_in_order(order):
    parts = [f"Q8_0/m-Q8_0-{part:05}-of-00004.gguf" for part in order]
    assert Repository("a/b", "Q8_0").choose([*parts, "m-Q4_K_M.gguf"]) == sorted(parts)


@given(st.text() | st.from_regex(r"[\w.-]+/[\w.-]+(:\w+)?", fullmatch=True))
def test_any_text_is_refused_or_makes_a_link(text):
    try:
        name = model_name(parse_source(text))
    except Invalid:
        return
    assert parse_link(f"local:{name}") == ("local", name)
