"""RegisterOS in a browser."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, button, check_accessibility, sign_in
from tests.support.model import Says

MARKUP = '<img src=x onerror="alert(1)">'


@pytest.mark.slow
def test_from_the_timeline_to_correcting_and_forgetting(server, project, model, browse):
    person = server.person("developer", project)
    session = person.start(project, f"Choose a queue {MARKUP}")
    model.script(Says(f"The queue will be Redis, since the team already runs it for the cache. {MARKUP}"))
    session.ask("Which queue?")
    page = browse(server.anonymous(), "/registeros?q=redis", color_scheme="dark")
    sign_in(page, person.username, person.password)

    page.locator("summary", has_text="Which queue?").click()
    expect(page.locator("details[open]")).to_contain_text(MARKUP)
    check_accessibility(page)
    button(page, "Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 2

    page.set_viewport_size(PHONE)
    page.locator(".entries a").click()
    button(page, "Correct").click()
    page.get_by_label("Text").fill("The queue is **PostgreSQL**.")
    button(page, "Save").click()
    expect(page.locator("article strong")).to_have_text("PostgreSQL")
    model.script(Says("The queue will be RabbitMQ, since the messages have to outlive a restart."))
    session.ask("And if it restarts?")
    page.reload()
    check_accessibility(page)
    button(page, "Take this text").first.click()
    expect(page.locator("article")).to_contain_text("RabbitMQ")

    button(page, "Forget").click()
    page.get_by_role("dialog").get_by_role("button", name="Forget").click()
    expect(page.get_by_text("Nothing has been concluded yet.")).to_be_visible()
    button(page, "Add an entry").click()
    page.get_by_label("Topic").fill("session/mine")
    page.get_by_label("Text").fill("No queue at all.")
    button(page, "Add").click()
    expect(page.get_by_role("dialog")).to_contain_text("Choose another key.")
    page.get_by_label("Topic").fill("queue")
    button(page, "Add").click()
    expect(page.locator("article")).to_contain_text("No queue at all.")
    page.get_by_role("link", name="Integrity").click()
    expect(page.get_by_text("The record is intact.")).to_be_visible()


def test_an_observer_only_reads_and_an_outsider_finds_nothing(server, project):
    note = {"project": project, "key": "pangolin", "text": "Pangolins roll up."}
    path = f"/registeros/memory/{server.admin.ok('POST', '/api/v1/memory', json=note)['id']}"
    observer, outsider = server.person("observer", project), server.person()

    assert "Pangolins roll up." in (page := observer.get(path).text) and 'data-opens="correct"' not in page
    assert "Pangolins roll up." in observer.get("/registeros?q=pangolin&kind=&since=").text
    assert outsider.get(path).status_code == 404
    assert "roll up" not in outsider.get("/registeros", params={"q": "pangolin", "project": project}).text


def test_only_a_strong_match_from_the_memory_shows_beside_the_timeline(server):
    person, note = server.person(), "Nothing ships on a Friday."
    person.ok("POST", "/api/v1/memory", json={"project": "__free__", "key": "releases", "text": note})
    faint = {"q": "friday lunch menu pizza salad soup dessert"}

    assert note in person.get("/registeros", params={"q": "friday"}).text
    assert note in person.get("/registeros/memory", params=faint).text
    assert note not in person.get("/registeros", params=faint).text
