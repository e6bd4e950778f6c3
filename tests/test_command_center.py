"""The views across sessions: search, the sidebar and the Command Center."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, button, check_accessibility, watch
from tests.support.model import Fails, Says
from tests.support.server import unique

REFUSAL = Fails(400, {"error": {"message": "Not in this region"}})


def test_sessions_are_found_by_any_word_that_the_list_shows(server, project):
    person = server.person("developer", project)
    mine, chat = person.start(project, "Revisão do AÇÚCAR 100%"), person.start(objective="Revisar o sal")
    server.admin.start(objective="Revisão privada")

    def found(words):
        return [each["id"] for each in person.ok("GET", "/api/v1/sessions", params={"q": words})["items"]]

    assert found("REVIS") == [chat.id, mine.id]
    for words in ("acucar revisão", "100%", "%", project.upper(), mine.get()["branch"], mine.id.lower()):
        assert found(words) == [mine.id], words
    assert found(f"sal {person.username}") == [chat.id]
    assert found("revis_o") == found("privada") == found("a\0'") == []


def test_the_pulse_tells_only_of_what_the_person_can_see(server, project, session):
    member, outsider = server.person("observer", project), server.person()
    before = [each.get("/parts/pulse").text for each in (member, outsider)]
    session.ask("hello")
    assert [
        each.get("/parts/pulse").text == was for each, was in zip((member, outsider), before, strict=True)
    ] == [False, True]


def test_spending_by_day_and_health(launch, model, database):
    server = launch(**database)
    spender, other = server.person(), server.person()
    model.script(Says("Dear.", usage=(100_000, 0)))
    chat = spender.start(objective="Ação")
    chat.ask("hello")

    def days(person):
        return person.ok("GET", "/api/v1/spend/days", params={"days": 40})["items"]

    today = {"day": f"{datetime.now(UTC):%F}", "cost_usd": chat.get()["cost_usd"]}
    assert today["cost_usd"] > 0 and days(spender)[-1] == days(server.admin)[-1] == today
    assert [day["cost_usd"] for day in days(other)] == [0] * 40
    assert chat.id in spender.get("/workbench").text and chat.id in spender.get("/sessions?q=ACAO").text
    assert chat.id not in server.admin.get("/workbench").text

    def unwell():
        return [each["subject"] for each in other.ok("GET", "/api/v1/health")["readings"] if not each["well"]]

    assert "spending" not in unwell() and "sandbox" not in unwell()
    server.admin.ok("PUT", "/api/v1/spend/cap", json={"monthly_cap_usd": 0.01})
    assert "spending" in unwell()


@pytest.mark.slow
def test_a_failure_comes_to_the_top_and_only_a_person_clears_it(server, project, model, browse):
    person = server.person("developer", project)
    calm, failing = person.start(objective="Calm"), person.start(project, "Upgrade <b>dates")
    calm.ask("hello")
    page = browse(person, "/workbench")
    expect(page.locator("#waiting")).to_contain_text("Nothing is waiting")
    expect(page.locator(".chart .spent").last).not_to_have_attribute("height", "0.00")

    model.script(REFUSAL)
    failing.failure_of("go")

    for place in ("#needs-you", "#waiting"):
        expect(page.locator(place)).to_contain_text(re.compile("Upgrade <b>dates.*Not in this region", re.S))
    expect(page.locator("#tallies").get_by_text("1 Failed")).to_be_visible()
    expect(page.locator("#by-project h2")).to_have_text([project, "Free chat"])
    expect(page.locator("main :is(form, button:visible)")).to_have_count(0)
    check_accessibility(page)
    page.set_viewport_size(PHONE)
    check_accessibility(page)
    page.get_by_role("link", name="Open", exact=True).click()
    expect(page.locator("#needs-you")).to_have_count(1)
    button(page, "Dismiss").click()
    expect(page.locator("#needs-you")).to_have_count(0)
    expect(button(page, "Try again")).to_be_hidden()


@pytest.mark.slow
def test_searching_and_choosing_a_language_and_a_theme(server, browse):
    person, word = server.person(), unique("needle")
    wanted, other = person.start(objective=f"A {word}"), person.start()
    page = watch(browse, other)
    page.keyboard.press("Control+k")
    page.keyboard.type(word)
    expect(page.locator("#session-list a.row")).to_have_text([f"A {word}"])
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.wait_for_url(f"/sessions/{wanted.id}")

    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.get_by_title("Account").click()
    page.get_by_label("Theme").select_option("dark")
    page.get_by_label("Language").select_option("pt-BR")
    expect(button(page, "Contexto")).to_be_visible()
    page.goto("/sessions?state=failed")
    expect(page.locator("main")).to_contain_text("Nenhuma sessão corresponde")
    expect(page.locator("body")).not_to_have_css("background-color", light)
    for address in ("/sessions", "/", "/login", "/sessions/FWX-none"):
        page.goto(address)
        check_accessibility(page)
