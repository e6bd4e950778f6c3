"""The search index with no model: what it finds, for whom, and that any text will do."""

import asyncio
from datetime import UTC, datetime

import numpy
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from forgeworks.guards.access.roles import OPERATOR, Role
from forgeworks.knowledge.search.cutting import cut
from forgeworks.knowledge.search.embedder.space import Space, packed
from forgeworks.knowledge.search.entries import EVERYONE, Audience, Entry
from forgeworks.knowledge.search.words import query_words, terms
from forgeworks.knowledge.skills.selection import SKILLS, select_skills, skill_entry
from tests.support.search import keys, new_person, opened_index


def notes(**texts):
    return [Entry(key, text, EVERYONE) for key, text in texts.items()]


def test_words_are_found_in_any_form_and_entries_are_replaced_and_removed(tmp_path, database):
    async def scenario():
        async with opened_index(tmp_path, database) as (home, index):
            long = "Nothing of note happened. " * 400 + "The pelican was fed at noon."
            await index.put(
                "notes", *notes(pt="As configurações do serviço", en="Deploying parseInvoice", long=long)
            )
            await index.put("other", *notes(pt="Configuração de outra coleção"))

            for query in ("configurar", "CONFIGURACAO", "servicos", "configurac\u0327a\u0303o"):
                assert await keys(index, query) == ["pt"], query
            for query in ("deployed", "invoices", "parseinvoice", "parse_invoice"):
                assert await keys(index, query) == ["en"], query
            assert await keys(index, "the of para") == await keys(index, "coleção") == []
            (hit,) = (await index.search(OPERATOR, "notes", "note on pelicans")).hits
            assert hit.passage.endswith("fed at noon.") and len(hit.passage) <= 2_400
            with_every_word = index.keys_with("notes", "serviço configurado")
            assert await home.database.all(with_every_word) == [("pt",)]
            assert await home.database.all(index.keys_with("notes", "serviço pelican")) == []

            def abandoned(transaction):
                index.put_in(transaction, "notes", *notes(pt="Nunca gravado"))
                raise InterruptedError

            with pytest.raises(InterruptedError):
                await home.database.write(abandoned)
            assert (await keys(index, "gravado"), await keys(index, "serviço")) == ([], ["pt"])

            await index.put("notes", *notes(pt="Outro assunto"))
            await index.remove("notes", "long", "never there")
            assert await keys(index, "serviço pelican assunto") == ["pt"]
            assert await keys(index, "serviço pelican") == []
            assert await keys(index, "configurar", collection="other") == ["pt"]

    asyncio.run(scenario())


def test_what_a_person_may_not_see_neither_shows_nor_crowds_out_nor_moves_a_score(tmp_path, database):
    async def scenario():
        async with opened_index(tmp_path, database) as (home, index):
            ours, theirs = [await home.projects.add(OPERATOR, name, None) for name in ("ours", "theirs")]
            ana, bia = [await new_person(home, name, ours, Role.OBSERVER) for name in ("ana", "bia")]
            audiences = {
                "public": EVERYONE,
                "team": Audience(ours.id),
                "private": Audience(owner_id=ana.id),
                "private in the team": Audience(ours.id, ana.id),
            }
            await index.put(
                "notes", *(Entry(key, "The budget", each, thread="t") for key, each in audiences.items())
            )
            before = await index.search(ana, "notes", "secret budget")
            hidden = [Entry(str(n), "The secret budget", Audience(theirs.id), thread="t") for n in range(100)]
            await index.put("notes", *hidden)

            assert await index.search(ana, "notes", "secret budget") == before
            assert {hit.key for hit in before.hits} == set(audiences)
            assert set(await keys(index, "budget", bia)) == {"public", "team"}
            assert not any("private" in key for key in await keys(index, "budget", OPERATOR, limit=200))
            assert await keys(index, "budget", ana, within=[Audience(ours.id), Audience(theirs.id)]) == [
                "team"
            ]
            assert await keys(index, "budget", bia, among={"team", "private", "7"}) == ["team"]

            await home.projects.grant(OPERATOR, "ana", "ours", None)
            assert set(await keys(index, "budget", ana)) == {"public", "private"}

    asyncio.run(scenario())


def test_any_text_is_an_entry_and_a_query(tmp_path, database):
    with asyncio.Runner() as runner:
        opening = opened_index(tmp_path, database)
        home, index = runner.run(opening.__aenter__())

        @settings(max_examples=30)
        @given(st.text(st.characters(exclude_categories=())))
        @example("\" OR terms:* NEAR(a b) AND -x ^y ' & | ! \\ %s {0} \0 \ud800")
        @example("x" * 50_000 + " palavra" * 5_000)
        def check(text):
            runner.run(index.put("notes", Entry("only", f"needle {text}", EVERYONE, title=text, author=text)))
            assert runner.run(keys(index, f"needle {text}")) == ["only"]
            runner.run(home.database.all(index.keys_with("notes", text)))

        try:
            check()
        finally:
            runner.run(opening.__aexit__(None, None, None))


def test_a_turn_is_found_by_the_one_it_answers_by_its_author_and_by_its_date(tmp_path):
    march, july = (datetime(2026, month, 5, tzinfo=UTC).timestamp() for month in (3, 7))

    def turn(key, text, author="ana", at=march, thread=None):
        return Entry(key, text, EVERYONE, author=author, at=at, thread=thread)

    async def scenario():
        async with opened_index(tmp_path) as (_home, index):
            await index.put(
                "notes", turn("question", "Which queue?", thread="a"), turn("aside", "Lunch.", thread="b")
            )
            await index.put("notes", turn("answer", "RabbitMQ.", thread="a"))
            await index.put("notes", *(turn(f"later{n}", "Done.", thread="a") for n in range(4)))
            await index.put("notes", turn("question", "Which queue do we take?", thread="a"))
            assert (await keys(index, "queue"))[:2] == ["question", "answer"]
            assert "aside" not in await keys(index, "queue")

            await index.put(
                "notes", turn("by", "Ship the release.", "bia"), turn("about", "Bia: ship the release.")
            )
            await index.put("notes", turn("july", "Pay the rent.", at=july), turn("march", "Pay the rent."))
            assert (await keys(index, "what did Bia say of the release?"))[0] == "by"
            assert (await keys(index, "rent in July"))[0] == (await keys(index, "rent em julho"))[0] == "july"

    asyncio.run(scenario())


def test_without_a_model_skills_are_chosen_by_keywords_and_the_choice_says_so(tmp_path):
    names = ["review.code", "review.docs", "review.design", "review.budget"]

    async def scenario():
        async with opened_index(tmp_path) as (_home, index):
            await index.put(
                SKILLS, *(skill_entry(name, name, "Use it for a review.", EVERYONE) for name in names)
            )

            chosen = await select_skills(index, OPERATOR, "review the docs", names)
            assert len(chosen.keys) == 3 and chosen.keys[0] == "review.docs"
            assert not chosen.by_meaning and chosen.notice.startswith("Only keywords were searched.")
            assert (await select_skills(index, OPERATOR, "review the docs", names[:1])).keys == names[:1]
            passing_mention = "book a table for six near the harbour, a place with a good review"
            assert (await select_skills(index, OPERATOR, passing_mention, names)).keys == []

    asyncio.run(scenario())


@given(st.text(st.sampled_from("ab .\n")), st.integers(1, 40))
def test_cutting_loses_nothing_and_keeps_to_the_size(text, size):
    pieces = cut(text, size)

    assert "".join("".join(pieces).split()) == "".join(text.split())
    assert all(0 < len(piece) <= size for piece in pieces)


@given(st.text())
def test_a_term_is_never_syntax_and_a_text_has_the_words_that_it_asks_for(text):
    found = terms(text)

    assert all(term.isalnum() for term in found)
    assert {stem for word in query_words(text) for stem in word} <= set(found)


def test_the_quick_scan_finds_the_nearest_vector_in_reach():
    chance, space = numpy.random.default_rng(1), Space(100)
    vectors = chance.standard_normal((6_000, 2, 100), numpy.float32)
    for first in range(0, len(vectors), 500):
        space.hold([(n, 1 + n % 2, b"".join(map(packed, vectors[n]))) for n in range(first, first + 500)])

    for wanted in range(0, len(vectors), 400):
        query = vectors[wanted, 1] + chance.standard_normal(100, numpy.float32)
        assert space.nearest(query, [1], None, 5)[0] == space.nearest(query, [1, 2], None, 5)[0] == wanted
        assert {found % 2 for found in space.nearest(query, [2], None, 50)} == {1}
        assert space.nearest(query, [2], [wanted, 7], 5) == [7]
        space.drop([wanted])
        assert wanted not in space.nearest(query, [1], None, 50) and space.similarities(query, [wanted]) == {}
