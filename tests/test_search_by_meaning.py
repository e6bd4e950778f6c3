"""Search with the real model: getting it, running it, replacing it, and doing without."""

import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import sqlalchemy as sa

from forgeworks.guards.access.roles import OPERATOR
from forgeworks.knowledge.search.embedder.encoder import Encoder
from forgeworks.knowledge.search.entries import EVERYONE, Audience, Entry
from forgeworks.knowledge.search.tables import vectors
from forgeworks.knowledge.skills.selection import SKILLS, select_skills, skill_entry
from tests.support.fwx import Fwx
from tests.support.local_model import Hub
from tests.support.processes import children_of
from tests.support.search import (
    keys,
    model_files,
    new_person,
    opened_index,
    search_model,
    until_state,
    variant_of_the_model,
)
from tests.support.server import ROOT, clean_environment
from tests.support.waiting import eventually

STATUS = "/api/v1/models/search"
PASSWORDS = "Passwords are kept only as hashes, and a login expires after thirty days."
ABOUT_PASSWORDS = "como guardamos as senhas?"
# In English alone, so that no keyword of a Portuguese request can match.
CATALOGUE = {
    "security": "Audit code for vulnerabilities, such as injection and leaked secrets.",
    "spreadsheets": "Create and edit spreadsheets with formulas and charts.",
    "release-notes": "Write a changelog from the commits since the last tag.",
    "debug": "Find the root cause of a bug or a failing test.",
}


def embedders_among(processes):
    return [each for each in processes if each.is_running() and "search.embedder" in " ".join(each.cmdline())]


@pytest.mark.slow
def test_the_model_comes_at_first_use_with_progress_and_goes_when_idle(launch, tmp_path):
    with Hub() as hub:
        server = launch(
            HF_ENDPOINT=hub.url,
            FORGEWORKS_EMBEDDER="acme/gone, acme/meaning",
            FORGEWORKS_EMBEDDER_IDLE_SECONDS="2",
        )
        admin, fwx = server.admin, Fwx(tmp_path / "fwx").acting_as(server.admin)
        admin.ok("POST", "/api/v1/memory", json={"project": "__free__", "key": "kept", "text": PASSWORDS})

        def search(query):
            found = admin.ok("GET", "/api/v1/memory", params={"q": query})
            return [entry["key"] for entry in found["items"]], found["notice"]

        def status_once(state):
            return eventually(lambda: (status := admin.ok("GET", STATUS))["state"] == state and status)

        assert admin.ok("GET", STATUS)["state"] == "absent" and not (server.home / "embedder").exists()

        found, notice = search("password")
        assert found == ["kept"] and notice.startswith("Only keywords were searched.")
        cause = status_once("failed")["failure"]["cause"]
        assert "does not offer acme/gone (401)" in cause and "does not offer acme/meaning (401)" in cause
        assert cause in fwx("models", "search").stdout and cause in server.run("doctor", check=False).stdout
        assert cause in admin.get("/settings/models").text
        member = server.person()
        assert member.ok("GET", STATUS)["failure"] is None and member.post(STATUS).status_code == 403

        hub.repositories["acme/meaning"] = files = model_files()
        hub.flowing.clear()
        eventually(lambda: "being downloaded" in search(ABOUT_PASSWORDS)[1])
        eventually(lambda: hub.downloads)
        status = admin.ok("GET", STATUS)
        assert status["done_bytes"] < status["total_bytes"] == sum(map(len, files.values()))
        assert search(ABOUT_PASSWORDS)[0] == [] and search("password")[0] == ["kept"]
        assert f'max="{status["total_bytes"]}"' in admin.get("/settings/models").text

        hub.flowing.set()
        assert "acme/meaning" in fwx("models", "search", "--prepare").stdout
        assert eventually(lambda: search(ABOUT_PASSWORDS) == (["kept"], ""))
        assert (
            admin.ok("GET", "/api/v1/skills", params={"q": "revisar segurança"})["items"][0]["name"]
            == "security"
        )
        assert not re.search("numpy|onnx|tokenizers", Path(f"/proc/{server.process.pid}/maps").read_text())

        assert status_once("asleep")["waiting"] == 0 and embedders_among(children_of(server)) == []
        server.stop()
        server.start()
        assert admin.ok("GET", STATUS)["state"] == "asleep"
        assert eventually(lambda: search(ABOUT_PASSWORDS) == (["kept"], ""))
        assert sorted(hub.downloads) == sorted(files)

        (embedder,) = embedders_among(children_of(server))
        server.crash()
        eventually(lambda: not embedder.is_running() or embedder.status() == psutil.STATUS_ZOMBIE)


@pytest.mark.slow
def test_meaning_crosses_languages_but_not_audiences_and_outlives_a_crash(tmp_path, postgres):
    async def scenario():
        database = {"FORGEWORKS_DATABASE_URL": postgres.new_database()}
        async with opened_index(tmp_path, database, search_model()) as (home, index):
            ana, bia = await new_person(home, "ana"), await new_person(home, "bia")
            hers = [
                Entry(f"ana{n}", "Como guardamos as senhas.", Audience(owner_id=ana.id)) for n in range(45)
            ]
            await index.put("notes", Entry("shared", PASSWORDS, EVERYONE), *hers)
            await index.put("log", Entry("line", PASSWORDS, EVERYONE, keywords_only=True))
            await index.put(
                SKILLS, *(skill_entry(name, name, text, EVERYONE) for name, text in CATALOGUE.items())
            )
            assert await keys(index, "password", collection="log") == ["line"]
            assert index.meaning.standing().state == "asleep"

            cold = await index.search(bia, "notes", ABOUT_PASSWORDS, patience=0)
            assert (cold.hits, cold.by_meaning) == ([], False) and "is loading" in cold.notice
            await until_state(index, "ready")
            assert await keys(index, ABOUT_PASSWORDS, bia) == ["shared"]
            assert await keys(index, ABOUT_PASSWORDS, bia, among={"ana1"}) == []
            assert "shared" not in await keys(index, ABOUT_PASSWORDS, ana)
            assert await keys(index, "the tide at the beach", bia) == []
            assert (await index.search(bia, "notes", "\0 \ud800 </s> " + "senha " * 9_000)).by_meaning
            assert await home.database.scalar(sa.select(sa.func.count(vectors.c.id))) == 46 + len(CATALOGUE)

            async def chosen(request, among=CATALOGUE):
                return (await select_skills(index, bia, request, among)).keys[:1]

            assert await chosen("revisar segurança") == ["security"]
            assert await chosen("monta uma planilha com gráficos") == ["spreadsheets"]
            assert await chosen("revisar segurança", ["spreadsheets"]) == []
            for request in (
                "obrigado!",
                "ok, continue",
                "qual a capital da Austrália?",
                "how do I boil an egg?",
            ):
                assert await chosen(request) == [], request

            await index.put("notes", Entry("shared", "Lunch is served at noon.", EVERYONE))
            assert await keys(index, "lunch", bia) == ["shared"]
            await until_state(index, "ready")
            assert await keys(index, "a que horas é o almoço?", bia) == ["shared"]
            assert await keys(index, ABOUT_PASSWORDS, bia) == []

            (embedder,) = embedders_among(psutil.Process().children())
            embedder.kill()
            without = await index.search(bia, "notes", "lunch")
            assert (len(without.hits), without.by_meaning) == (1, False) and "Only keywords" in without.notice
            async with asyncio.timeout(60):
                while not await keys(index, "a que horas é o almoço?", bia):  # noqa: ASYNC110
                    await asyncio.sleep(0.1)

    asyncio.run(scenario())


@pytest.mark.slow
def test_vectors_are_made_once_for_a_model_and_a_restart_goes_on_with_the_rest(tmp_path):
    async def stored(home):
        return await home.database.all(sa.select(vectors.c.id, vectors.c.model).order_by(vectors.c.id))

    async def until_ready(index):
        while index.meaning.standing().state == "asleep":  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        await until_state(index, "ready")

    async def scenario():
        async with opened_index(tmp_path, embedder=search_model()) as (home, index):
            await index.put("notes", Entry("early", PASSWORDS, EVERYONE))
            index.meaning.prepare(OPERATOR)
            await until_ready(index)
            (first,) = await stored(home)
        async with opened_index(tmp_path) as (home, index):
            await index.put("notes", Entry("late", "Lunch is served at noon.", EVERYONE))

        async with opened_index(tmp_path, embedder=variant_of_the_model(tmp_path / "moved", {})) as (
            home,
            index,
        ):
            await until_ready(index)
            kept, added = await stored(home)
            assert kept == first and added.model == first.model
            assert await keys(index, ABOUT_PASSWORDS) == ["early"]

        other = variant_of_the_model(tmp_path / "other", {"1_Pooling/config.json": "{}"})
        async with opened_index(tmp_path, embedder=other) as (home, index):
            await until_ready(index)
            assert [row.model != first.model for row in await stored(home)] == [True, True]

    asyncio.run(scenario())


@pytest.mark.slow
def test_the_eight_bit_network_agrees_with_the_published_model():
    """The cosines are those that the transformers library gives in full precision."""
    published = {
        "granite-embedding-107m-multilingual": [0.795, 0.457],
        "paraphrase-multilingual-MiniLM-L12-v2": [0.692, -0.020],
    }
    texts = ["revisar segurança", "Review the code for security flaws.", "Bake the bread for forty minutes."]

    query, *others = map(Encoder(search_model()).as_published, texts)

    assert [query @ other for other in others] == pytest.approx(published[search_model().name], abs=0.03)


def test_a_model_that_cannot_run_is_explained(launch, tmp_path):
    server, folder = launch(start=False), tmp_path / "model"

    def complaint(setting):
        server.environment["FORGEWORKS_EMBEDDER"] = str(setting)
        done = server.run("models", "search", check=False)
        assert done.returncode == 1
        return done.stderr

    assert "the full path of a folder, or off" in complaint("../model")
    assert f"{folder}/config.json: No such file" in complaint(folder)
    (folder / "1_Pooling").mkdir(parents=True)
    for name in ("config.json", "1_Pooling/config.json", "tokenizer.json", "model.safetensors"):
        (folder / name).write_text('{"model_type": "t5"}')
    assert "this t5 model is not a plain BERT" in complaint(folder)


def test_the_quality_run_answers_each_query_in_order_with_or_without_labels(tmp_path):
    documents = [{"id": name, "text": text} for name, text in CATALOGUE.items()]
    queries = [{"text": "audit for injection", "relevant": ["security"]}, {"text": "zebra", "relevant": []}]
    unlabelled = {"documents": [{"id": 7, "text": "Zebras graze."}], "queries": [{"text": "zebra"}]}
    file, out = tmp_path / "in.json", tmp_path / "out.json"
    file.write_text(json.dumps({"collections": [{"documents": documents, "queries": queries}, unlabelled]}))
    environment = clean_environment(tmp_path) | {"FORGEWORKS_EMBEDDER": "off"}

    for task in ("retrieval", "skills"):
        command = [sys.executable, "-m", "benchmarks.quality", task, file, "--predictions", out]
        printed = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
        assert json.loads(out.read_text()) == [["security"], [], [7]] and "abstains 100.0" in printed
        out.unlink()
