"""The pages in Chromium. `browse` fails a test on any console error or request to another host."""

import re
import shlex
import sys
import threading

import pytest
from playwright.sync_api import expect

from tests.support.agents import PLAN_LIMIT
from tests.support.browser import PHONE, button, message_box, send, sign_in, tab, watch
from tests.support.model import Calls, Fails, Says, Stalls
from tests.support.pictures import image, images_in
from tests.support.server import NO_MODEL, ROOT, free_port, unique

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror=alert(1)><i>"it\'s" &amp;'


def from_menu(page, name):
    button(page, "More actions").click()
    button(page, name).click()


def said(page):
    """Every message and reply on the page, in order."""
    return page.locator(".message .verbatim, .reply:not(:empty)")


def test_from_signing_in_to_the_diff(server, model, repository, browse):
    name = unique("acme/calculator")
    model.script(
        Calls("shell", {"command": "echo one test failed; exit 3"}, says="Looking."),
        Calls("edit", {"path": "calc.py", "old": "a - b", "new": "a + b"}),
        Says("It is **fixed**:\n", "```python\nreturn a + b\n```"),
    )
    page = browse(server.anonymous(), "/settings/projects?add=true")
    sign_in(page, "admin", server.admin.password)
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Git address").fill(str(repository()))
    button(page, "Add project").click()
    page.get_by_label("Objective").fill("Fix the calculator")
    button(page, "Start session").click()
    expect(page.locator("#heading")).to_contain_text(f"Not yet run {name} fwx/")

    send(page, "add is wrong")

    expect(page.locator(".reply strong")).to_have_text("fixed")
    expect(page.locator(".reply pre .k")).to_have_text("return")
    expect(message_box(page)).to_have_value("")
    expect(page.locator("#sidebar [aria-current]").get_by_role("img", name="Idle")).to_be_visible()
    for _load in ("live", "again"):
        expect(page.locator("#thread > details > summary")).to_have_text(
            ["shell echo one test failed; exit 3 exit 3", "edit calc.py done"]
        )
        expect(page.locator("samp").first).to_be_hidden()
        page.locator("#thread > details > summary").first.press("Enter")
        expect(page.locator("samp").first).to_contain_text("one test failed", use_inner_text=True)
        page.reload()
    expect(page.locator("#diff")).to_be_hidden()
    button(page, "Diff").click()
    expect(page.locator("#patch .removed")).to_have_text("2 return a - b")
    expect(page.locator("#patch .added")).to_have_text("2 return a + b")
    button(page, "Diff").click()
    expect(page.locator("#diff")).to_be_hidden()


def test_a_page_opened_in_mid_reply_shows_it_from_its_first_word(server, model, browse):
    session, hold = server.admin.start(), threading.Event()
    model.script(Says("First ", "answer", hold=hold), Says("Second answer"))
    session.send("one")
    session.wait_for("text_delta")
    session.send("two")

    page = watch(browse, session)

    expect(said(page)).to_have_text(["one", "First", "two"])
    expect(page.get_by_text("Pending").filter(visible=True)).to_have_count(1)
    hold.set()
    for _load in ("live", "again"):
        expect(said(page)).to_have_text(["one", "First answer", "two", "Second answer"])
        expect(page.get_by_text("Pending").filter(visible=True)).to_have_count(0)
        page.reload()


def test_a_reply_is_typeset_while_it_streams_and_survives_a_dropped_stream(server, model, browse):
    session, hold = server.admin.start(), threading.Event()
    model.script(Says("# Plan\n\nFirst.\n\n- **one**\n\n```python\nreturn", " 1\n```", hold=hold))
    page = watch(browse, session)
    send(page, "go")
    for _stream in ("first", "again"):
        expect(page.locator("#streaming > *")).to_have_text(["Plan", "First.", "one", "return"])
        expect(page.locator("#streaming pre .k")).to_have_text("return")
        with page.expect_response(re.compile("/live")):
            page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    hold.set()
    expect(said(page)).to_have_text(["go", "Plan First. one return 1"])


def test_attached_files_outlive_a_reload_and_show_in_the_message(server, model, browse):
    page = watch(browse, server.admin.start())
    files = {"shot.png": image(), f"{MARKUP}.txt": b"Some notes", "spare.txt": b"Spare", "a.zip": b"PK\0"}
    with page.expect_file_chooser() as chooser:
        button(page, "Attach files or images").click()
    chooser.value.set_files([{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()])
    expect(page.get_by_role("alert")).to_contain_text("a.zip is neither")
    expect(page.locator("#attached li:not([aria-busy])")).to_have_count(3)
    page.reload()
    button(page.locator("#attached li", has_text="spare.txt"), "Remove").click()

    message_box(page).press("Enter")

    expect(page.get_by_role("img", name="shot.png")).to_have_js_property("naturalWidth", 40)
    expect(page.locator(".message .attachment")).to_contain_text(MARKUP)
    expect(said(page).last).to_have_text("ok")
    expect(page.locator("#attached li")).to_have_count(0)
    [request] = model.requests
    assert len(images_in(request)) == 1 and "Some notes" in request.text and "Spare" not in request.text


def test_a_restart_loses_nothing_and_repeats_nothing(launch, model, browse):
    server = launch()
    session = server.admin.start()
    model.script(Says("Half", " never said", hold=threading.Event()), Says("The rest"), Says("Welcome back"))
    page = watch(browse, session)
    send(page, "before")
    expect(said(page)).to_have_text(["before", "Half"])

    server.crash()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    send(page, "during")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(tab(page, "Decisions")).to_contain_text("cannot be reached")
    server.start()

    expect(page.get_by_text("Reconnecting")).to_be_hidden()
    expect(page.locator("#decisions")).to_contain_text("Nothing has needed")
    message_box(page).press("Enter")
    expect(said(page)).to_have_text(["before", "Half", "The rest", "during", "Welcome back"])
    expect(page.get_by_role("alert")).to_have_count(0)


def test_an_observer_follows_live_and_has_no_controls(server, project, session, browse):
    page = browse(server.person("observer", project), f"/sessions/{session.id}")
    button(page, "Diff").click()
    expect(page.locator("#diff")).to_contain_text("No file has changed")

    session.ask("from the API")
    session.run("cp README.md COPY.md")

    expect(said(page)).to_have_text(["from the API", "ok"])
    expect(page.locator("#thread > details > summary")).to_have_text("admin $ cp README.md COPY.md exit 0")
    expect(page.locator("#patch .added")).to_contain_text("# Calculator")
    expect(page.locator("main textarea, main form, main dialog")).to_have_count(0)
    server.admin.grant(page.get_by_title("Account").inner_text().strip(), project, None)
    expect(page.locator("#gone")).to_contain_text("No such session")


def test_markup_stays_text(server, project, model, browse):
    session = server.admin.start(project, MARKUP)
    model.script(
        Calls("write", {"path": MARKUP, "content": MARKUP}),
        Says(MARKUP, " ![chart](https://example.invalid/chart.png)"),
    )
    page = watch(browse, session)
    send(page, MARKUP)
    for _load in ("live", "again"):
        expect(page.get_by_role("link", name="chart")).to_be_visible()
        button(page, "Diff").click()
        for place in (
            "h1",
            "#sidebar [aria-current]",
            ".opening",
            ".message",
            "#thread > details > summary",
            ".changed",
            "samp",
            "#changes",
            ".patch",
        ):
            expect(page.locator(place)).to_contain_text(MARKUP)
        expect(page.locator("#thread .prose")).to_contain_text("<img src=x onerror=alert(1)><i>")
        expect(page).to_have_title(f"{MARKUP} · ForgeWorks")
        expect(page.locator("main img, i")).to_have_count(0)
        page.reload()
    branch = '<img/src=x/onerror=alert(1)><i>"it\'s"&amp;'
    session.run(shlex.join(["git", "switch", "--create", branch]))
    session.post("/commit", message=MARKUP)
    for name, text in (("Git", branch), ("Files", MARKUP), ("Terminal", branch)):
        expect(tab(page, name)).to_contain_text(text)
    expect(page.locator("main img, i")).to_have_count(0)


def test_stop_fail_rename_and_delete(server, model, browse):
    session = server.admin.start(objective="First title")
    model.script(Stalls(), Fails(401, {"error": {"message": "bad key"}}))
    page = watch(browse, session)
    send(page, "take your time")
    model.wait_for_requests(1)
    button(page, "Stop").click()
    expect(page.get_by_text("admin stopped the turn.")).to_be_visible()
    expect(button(page, "Stop")).to_be_hidden()

    failure = session.failure_of("again")
    expect(page.locator(".warning-box .verbatim")).to_have_text([failure["cause"], failure["next_step"]])
    expect(page.locator("#heading")).to_contain_text("Failed")

    from_menu(page, "Rename")
    expect(page.get_by_label("Title", exact=True)).to_have_value("First title")
    page.keyboard.type("Second title\n")
    expect(page).to_have_title("Second title · ForgeWorks")
    expect(button(page, "More actions")).to_be_focused()

    from_menu(page, "Delete")
    button(page, "Delete for good").click()
    page.wait_for_url("/")
    assert server.admin.get(session.path).status_code == 404


def test_a_draft_outlives_a_reload_and_the_login(server, browse):
    person = server.person()
    session = person.start()
    page = watch(browse, session)
    message_box(page).fill("half a")
    message_box(page).press("Shift+Enter")
    page.keyboard.type("thought")
    page.reload()
    expect(message_box(page)).to_have_value("half a\nthought")

    password = server.admin.ok("POST", f"/api/v1/users/{person.username}/reset-password")["password"]

    sign_in(page, person.username, person.password)
    expect(page.get_by_role("alert")).to_have_text("Wrong username or password.")
    sign_in(page, person.username, password)
    expect(message_box(page)).to_have_value("half a\nthought")


def test_a_long_session_opens_at_its_end(server, model, browse):
    session = server.admin.start()
    model.always(Says("reply"))
    for number in range(45):
        session.send(f"message {number}")
    session.settle()

    page = watch(browse, session)

    expect(said(page).last).to_be_in_viewport()
    expect(page.get_by_text("message 0", exact=True)).to_have_count(0)
    button(page, "Show earlier messages").click()
    expect(said(page)).to_have_text([text for number in range(45) for text in (f"message {number}", "reply")])
    expect(said(page).last).not_to_be_in_viewport()
    expect(button(page, "Show earlier messages")).to_have_count(0)


def test_a_waiting_message_is_shown_however_much_came_after_it(session, model, browse):
    hold = threading.Event()
    writes = [("write", {"path": f"{number}.txt", "content": "x"}) for number in range(61)]
    model.script(Calls(*writes[0], also=writes[1:], says="Writing.", hold=hold), Stalls())
    session.send("write a lot")
    session.send("and then this")
    hold.set()
    model.wait_for_requests(2)

    page = watch(browse, session)

    expect(page.locator(".pending")).to_contain_text("and then this")
    button(page, "Show earlier messages").click()
    expect(said(page)).to_have_text(["write a lot", "Writing.", "and then this"])
    expect(page.locator(".outcome")).to_have_text(["done"] * 61)
    session.post("/cancel")
    session.settle()


def test_what_cannot_be_shown_says_why(server, session, browse, tmp_path):
    session.bash("seq 20000 | tee long.txt; printf '\\0' > 'ação ü.bin'; git mv README.md 提出.md")
    page = watch(browse, session)
    button(page, "Diff").click()
    for name, reason in {
        "long.txt": "too large",
        "ação ü.bin": "binary file",
        "提出.md": "README.md → 提出.md",
    }.items():
        page.locator("#changes").get_by_role("button", name=name).click()
        expect(page.locator("#patch")).to_contain_text(reason)
    page.locator("#thread > details > summary").click()
    whole = page.get_by_role("link", name="Open the whole output").get_attribute("href")
    assert len(server.admin.get(whole).text.split()) == 20_000

    broken = server.admin.start(server.add_project(f"file://{tmp_path}/missing"))
    cause = broken.wait_for("workspace_unavailable")["cause"]
    for other, reason in ((server.admin.start(), "A free chat has no repository"), (broken, cause)):
        page.goto(f"/sessions/{other.id}")
        button(page, "Diff").click()
        expect(page.locator("#diff")).to_contain_text(reason)
    expect(page.locator("#thread")).to_contain_text(cause)


def test_in_portuguese_on_a_phone(session, model, browse):
    model.script(Calls("shell", {"command": f"echo {'wide' * 80}"}), Says(f"```\n{'wide' * 80}\n```"))
    page = watch(browse, session, locale="pt-BR", viewport=PHONE)
    page.get_by_role("textbox", name="Mensagem").fill("largo" * 80)
    button(page, "Enviar").click()
    expect(page.locator("#heading")).to_contain_text("Ociosa")
    expect(page.locator("#thread > details > summary")).to_contain_text("código 0")
    page.locator("#thread > details > summary").click()
    assert page.evaluate("[document.documentElement, conversation].every((box) => box.scrollWidth <= 390)")

    expect(page.get_by_role("navigation")).to_be_hidden()
    button(page, "Sessões").click()
    page.get_by_role("link", name="Nova sessão").click()
    expect(button(page, "Iniciar sessão")).to_be_in_viewport()


def test_a_reviewer_answers_blocked_hosts_in_place(server, project, session, browse):
    reviewer, observer = (
        browse(server.person(role, project), f"/sessions/{session.id}") for role in ("reviewer", "observer")
    )
    answers = {f"localhost:{free_port()}": name for name in ("for this session", "for the project", "Refuse")}
    session.bash("; ".join(f"curl -s --noproxy '' http://{host}/" for host in answers))
    expect(observer.get_by_text("reviewer role can answer")).to_have_count(3)

    for host, name in answers.items():
        reviewer.locator(".decision", has_text=host).get_by_role("button", name=name).click()

    for page in (reviewer, observer, watch(browse, session)):
        expect(page.locator(".decision .outcome")).to_have_text(["Approved", "Approved", "Refused"])
        expect(page.locator(".decision button")).to_have_count(0)
    assert server.admin.ok("GET", f"/api/v1/projects/{project}/hosts")["items"] == [list(answers)[1]]


def test_any_action_shows_its_details_and_is_approved(launch, model, browse):
    server = launch(command=[sys.executable, ROOT / "tests/support/server_with_an_effect.py"])
    model.script(Calls("send_letter", {"to": MARKUP}), Says("Posted."))
    page = watch(browse, server.admin.start())
    send(page, "write")
    expect(page.locator(".decision dd")).to_have_text(MARKUP)
    button(page, "Approve").click()
    expect(said(page).last).to_have_text("Posted.")
    assert (server.home / "outbox").read_text() == MARKUP + "\n"


def test_pause_change_agent_resume_and_finish(server, model, browse):
    model.script(Stalls(), Says("Carried on."))
    page = watch(browse, server.admin.start())
    send(page, "go")
    model.wait_for_requests(1)
    from_menu(page, "Pause")
    page.get_by_title("Change agent").click()
    page.get_by_label("Reason").fill("To compare.")
    page.locator("#agents").get_by_role("button", name="auto").click()
    expect(page.get_by_title("Change agent")).to_have_text("auto")
    button(page, "Resume").click()

    expect(page.locator("#thread")).to_contain_text(re.compile(r"To compare.*Carried on.*cost \$0\.", re.S))
    expect(page.locator("#heading")).to_contain_text(re.compile(r"octopus auto.*\$0\.", re.S))
    button(page, "Context").click()
    expect(page.locator("#inspector")).to_contain_text("Planning")
    from_menu(page, "Pause")
    expect(button(page, "Resume")).to_be_visible()
    send(page, "too late")
    expect(page.locator(".pending .badge:visible")).to_have_text("Pending")
    from_menu(page, "Finish")
    button(page, "Finish for good").click()
    expect(page.get_by_text("This session is finished")).to_be_visible()
    expect(page.locator(".pending .badge:visible")).to_have_text("Never run")
    expect(message_box(page)).to_be_hidden()


def test_a_wait_is_shown_and_a_quota_failure_offers_the_switch(launch, model, browse):
    server = launch()
    session = server.admin.start()
    model.script(Fails(429, {"error": {"message": "Rate limit reached"}}, {"retry-after": 14}), PLAN_LIMIT)
    page = watch(browse, session)
    send(page, "one")
    expect(page.locator("#heading")).to_contain_text("Waiting: openai:scripted")
    button(page, "Stop").click()
    session.settle()
    server.admin.ok("DELETE", "/api/v1/models/rests")
    session.failure_of("two")

    models = browse(server.admin, "/settings/models")
    expect(models.locator("#resting")).to_contain_text("openai:scripted rests until")
    button(models, "Try them again now").click()
    expect(models.locator("#resting")).to_have_text("No model is resting.")
    button(page, "Let another agent go on").click()

    expect(said(page)).to_have_text(["one", "two", "Go on from where the last turn stopped.", "ok"])
    expect(button(page, "Let another agent go on")).to_be_hidden()
    assert session.get()["auto"]


def test_a_commit_is_read_before_it_is_published_and_a_voided_request_has_no_buttons(session, browse):
    session.bash("echo 'first()' > calc.py; git commit -qam First")
    session.post("/publish")
    page = watch(browse, session)
    expect(button(page, "Approve")).to_have_count(1)
    session.bash("echo 'reviewed()' > calc.py; git commit -qam '<i>Second'; echo 'draft()' > calc.py")
    session.post("/checkpoints", note=MARKUP)
    commit = session.post("/publish")["details"]["commit"]

    voided, card = page.locator(".decision").first, page.locator(".decision").nth(1)
    expect(voided).to_contain_text("no longer waits")
    expect(voided.get_by_role("button")).to_have_count(0)
    expect(card).to_contain_text(re.compile(f"{commit}.*<i>Second.*First.*stay behind: 1", re.DOTALL))
    card.get_by_text("Read the diff").click()
    card.get_by_text("calc.py").click()
    expect(card.locator(".patch")).to_contain_text("reviewed()")
    button(page, "Approve").click()
    expect(page.locator(".note").last).to_contain_text(f"Published {commit[:12]}")
    expect(page.locator(".note").first).to_contain_text(MARKUP)


def test_the_controls_follow_the_role(server, project, session, browse):
    person = server.person("observer", project)
    page = browse(person, f"/sessions/{session.id}")

    server.admin.grant(person.username, project, "developer")
    message_box(page).fill("half a thought")
    server.admin.grant(person.username, project, None)
    expect(page.locator("#gone")).to_contain_text("No such session")
    server.admin.grant(person.username, project, "developer")
    expect(page.locator("#gone")).to_be_empty()
    message_box(page).press("Enter")
    expect(said(page)).to_have_text(["half a thought", "ok"])

    server.admin.grant(person.username, project, "observer")
    expect(page.get_by_text("Sending messages needs the developer role")).to_be_visible()


def test_a_page_follows_a_sign_in_in_another_tab(server, project, session, browse):
    page, other = watch(browse, session), server.person("developer", project)
    message_box(page).fill("the first person's draft")

    page.request.post("/api/login", data={"username": other.username, "password": other.password})

    expect(page.get_by_title("Account")).to_have_text(other.username)
    expect(message_box(page)).to_have_value("")
    send(page, "mine")
    expect(page.locator(".message")).to_contain_text(other.username)


def test_the_list_of_sessions_is_live(server, browse):
    person = server.person()
    session = person.start(objective="Count the geese")
    page = browse(person, "/sessions?state=idle")
    expect(page.locator("main")).to_contain_text("No session matches")
    session.ask("how many?")
    expect(page.locator("main")).to_contain_text("Count the geese")


def test_a_double_click_answers_one_decision(session, browse):
    session.bash("; ".join(f"curl -s --noproxy '' http://localhost:{free_port()}/" for _each in range(2)))
    page = watch(browse, session)
    decisions = tab(page, "Decisions")
    button(decisions, "Allow for this session").first.click()
    expect(decisions.locator(".outcome")).to_have_count(1)

    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    button(decisions, "Refuse").click()

    expect(decisions.locator(".outcome")).to_contain_text(["Approved", "Refused"])


def test_the_warning_about_a_missing_model_goes_once_there_is_one(launch, model, browse):
    server = launch(**NO_MODEL, ANTHROPIC_API_KEY="", ANTHROPIC_BASE_URL="")
    page = watch(browse, server.admin.start())
    expect(page.get_by_role("link", name="Set up a model")).to_be_visible()

    vendor = {"provider": "openai", "model": "scripted", "key": model.key, "base_url": f"{model.url}/v1"}
    server.admin.ok("POST", "/api/v1/models/connect", json=vendor)
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    expect(page.locator(".composer .warning-box")).to_have_count(0)
