"""The tabs below a conversation, the changed-files card and the inspector, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, button, check_accessibility, send, tab, watch
from tests.support.model import Calls, Says
from tests.support.repositories import CALCULATOR
from tests.support.server import Server, model_environment, unique

pytestmark = pytest.mark.slow

FILES = CALCULATOR | {
    "calc.py": "".join(f"N{number} = {number}\n" for number in range(20)) + CALCULATOR["calc.py"],
    ".forgeworks/tests": "python3 -B -c 'import calc; assert calc.add(2, 2) == 4'\n",
}
FIX = Calls("edit", {"path": "calc.py", "old": "a - b", "new": "a + b"})
TABS = ["Terminal", "Files", "Diff", "Git", "Tests", "CI", "Decisions"]


@pytest.fixture(scope="module")
def shared_server(shared_model, github, tmp_path_factory):
    environment = model_environment(shared_model, "openai:scripted") | github.environment
    server = Server(tmp_path_factory.mktemp("tabs"), **environment)
    yield server.start()
    server.close()


@pytest.fixture
def repo(github):
    return github.add_repository(unique("acme/calculator"), FILES)


@pytest.fixture
def project(server, repo):
    return server.add_project(repo.url)


def test_two_people_take_a_change_from_review_to_green_ci(server, repo, project, model, browse):
    developer, reviewer = (server.person(role, project) for role in ("developer", "reviewer"))
    session = developer.start(project, "Fix add")
    mine, theirs = watch(browse, session), browse(reviewer, f"/sessions/{session.id}", color_scheme="dark")
    tests = tab(mine, "Tests")
    expect(tests).to_contain_text("Declared in .forgeworks/tests")
    button(mine, "Run the tests").click()
    expect(tests).to_contain_text(re.compile("Tests failed.*exit 1.*AssertionError", re.S))
    model.script(FIX, Calls("write", {"path": "docs/sums/add.md", "content": "Adds.\n"}), Says("Fixed."))
    button(mine, "Start on the objective").click()

    diff = tab(theirs, "Diff")
    expect(diff.locator(".tree summary")).to_have_text("docs/sums")
    diff.get_by_role("button", name="calc.py").click()
    expect(diff.locator("mark")).to_have_text(["-", "+"])
    expect(diff.locator(".added .k")).to_have_text("return")
    removed, added = diff.locator(".line.removed"), diff.locator(".line.added")
    assert removed.bounding_box()["y"] == added.bounding_box()["y"]
    button(theirs, "Unified view").click()
    assert removed.bounding_box()["x"] == added.bounding_box()["x"]
    button(theirs, "Show 18 unchanged lines").click()
    button(diff, "2").click()
    theirs.keyboard.type("Is N1 used?\n")
    expect(diff.locator(".line:has-text('N1 = 1') + .comment")).to_contain_text("Not sent yet Is N1 used?")
    check_accessibility(theirs)

    expect(tab(mine, "Diff")).to_contain_text("2 files changed")
    button(mine, "Send to the agent (1)").click()
    expect(diff.locator(".comment")).to_contain_text("Sent to the agent")
    assert session.settle() == "idle" and "calc.py:2\n> N1 = 1" in model.requests[-1].text
    button(mine.locator("#diff"), "Commit").click()
    mine.keyboard.type("Make add add; it's $(fixed)")
    button(mine.locator("#commit"), "Commit").click()
    expect(mine.locator("#commit")).to_be_hidden()
    button(mine, "Publish").click()
    button(mine, "Ask for a review").click()

    expect(theirs.locator("#needs-you")).to_contain_text("Publish this commit?")
    decisions = tab(theirs, "Decisions")
    expect(decisions).to_contain_text("Make add add; it's $(fixed)")
    decisions.get_by_label("Note").fill("Ship it")
    theirs.reload()
    expect(tab(theirs, "Decisions").get_by_label("Note")).to_have_value("Ship it")
    button(decisions, "Approve").click()
    expect(mine.locator("#thread")).to_contain_text(re.compile("Ship it.*Published", re.S))
    expect(theirs.locator("#needs-you")).to_have_count(0)
    ci = tab(mine, "CI")
    expect(ci).to_contain_text("nothing was checked")
    repo.add_check(repo.sha(session.get()["branch"]), "<i>unit", summary="4 of 4")
    button(mine, "Ask GitHub again").click()
    expect(ci).to_contain_text(re.compile("CI passed.*<i>unit.*4 of 4", re.S))
    expect(tab(mine, "Git").locator(".row", has_text="Make add add")).to_contain_text("published")
    check_accessibility(mine)


def test_a_turn_is_read_undone_and_brought_back(session, model, browse):
    model.script(FIX, Says("One."), Calls("write", {"path": "calc.py", "content": "gone\n"}), Says("Two."))
    session.ask("fix")
    page = watch(browse, session)
    send(page, "spoil")
    first, second = (page.locator(".changed").nth(index) for index in (0, 1))
    expect(second).to_contain_text(re.compile(r"1 file changed.*Checkpoint 2.*calc.py\s+\+1 .22", re.S))
    first.get_by_text("calc.py").click()
    expect(first.locator(".added")).to_have_text("22 return a + b")

    button(second, "Undo").click()
    expect(page.locator("#restore")).to_contain_text(
        re.compile("Restore checkpoint 1.*calc.py.*is changed", re.S)
    )
    assert session.bash("cat calc.py") == "gone\n"
    button(page, "Restore the files").click()
    expect(page.get_by_text("admin restored checkpoint 1")).to_be_visible()
    assert session.bash("tail -1 calc.py") == "    return a + b\n"

    button(page.locator(".note"), "Undo").click()
    button(page, "Restore the files").click()
    expect(page.locator(".note", has_text="restored")).to_have_count(2)
    assert session.bash("cat calc.py") == "gone\n"
    button(page, "Context").click()
    expect(page.locator("#inspector")).to_contain_text(
        re.compile(r"Worker\s*main.*Capability gateway.*fwx/.*Checkpoint\s*4.*In review.*\$0\.", re.S)
    )
    assert session.get()["executed_in"] == "capability_gateway"
    check_accessibility(page)


def test_the_terminal_and_the_files_by_keyboard_alone(session, browse):
    page = watch(browse, session)
    terminal, files = page.locator("#terminal"), page.locator("#files")
    expect(page.locator(".panel:visible, #inspector:visible")).to_have_count(0)
    page.keyboard.press("Alt+1")
    page.keyboard.type("ls | wc\n")
    expect(terminal.get_by_role("alert")).to_contain_text("no shell")
    expect(terminal.get_by_label("Command")).to_have_value("ls | wc")
    command = "sh -c 'mkdir -p a/b; echo import os > a/b/c.py; echo begun; sleep 600'"
    terminal.get_by_label("Command").fill(command)
    page.keyboard.press("Enter")
    expect(terminal.locator("samp")).to_have_text("begun")
    page.keyboard.press("ArrowUp")
    expect(terminal.get_by_label("Command")).to_have_value(command)
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(terminal.locator(".outcome")).to_contain_text("exit 137")
    check_accessibility(page)

    page.keyboard.press("Alt+2")
    expect(terminal).to_be_hidden()
    files.locator("summary", has_text=re.compile("^a$")).press("Enter")
    for name in ("b", "c.py"):
        expect(files.get_by_text(name, exact=True)).to_be_visible()
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
    expect(files.locator(".line .kn")).to_have_text("import")
    session.bash("echo 'import re' >> a/b/c.py")
    expect(files.locator(".line")).to_have_text(["1import os", "2import re"])
    expect(button(files, "c.py")).to_be_focused()
    check_accessibility(page)
    page.keyboard.press("Escape")
    expect(files).to_be_hidden()


def test_an_observer_on_a_phone_reads_every_tab_and_can_do_nothing(server, project, session, model, browse):
    model.script(Calls("shell", {"command": "sed -i 's/a - b/a + b/' calc.py; git commit -qam Fix; touch x"}))
    session.ask("fix")
    session.post("/tests")
    session.post("/publish")
    page = browse(server.person("observer", project), f"/sessions/{session.id}", viewport=PHONE)
    expected = [
        "exit 0",
        "calc.py",
        "return a + b",
        "After a turn",
        "Tests passed",
        "no pull request",
        "Publish",
    ]

    for name, text in zip(TABS, expected, strict=True):
        expect(tab(page, name)).to_contain_text(text)
    check_accessibility(page)
    button(page, "Context").click()

    expect(page.locator("#inspector")).to_contain_text("observer")
    expect(
        page.locator("main :is(form, textarea, input, [data-opens], [data-side], [href^='/editor'])")
    ).to_have_count(0)


def test_each_tab_of_a_free_chat_says_why_it_is_empty(server, browse):
    page = watch(browse, server.admin.start())
    for name in TABS:
        expect(tab(page, name)).to_contain_text(
            "Nothing has needed" if name == "Decisions" else "no repository"
        )


def test_a_comment_is_about_the_line_as_it_was_read(session, browse):
    session.bash(r"printf 'first\u200b()\r\n' > calc.py")
    page = watch(browse, session)
    tab(page, "Diff").locator(".added button").click()
    page.keyboard.type("Why")
    page.reload()
    diff = tab(page, "Diff")
    diff.locator(".added button").click()

    session.bash("echo 'second()' > calc.py")
    expect(diff.locator(".added")).to_contain_text("second()")
    page.keyboard.press("End")
    page.keyboard.type("?\n")

    expect(diff.locator(".comment")).to_contain_text("which has changed since")
    [comment] = session.get("/comments")["items"]
    assert (comment["code"], comment["text"]) == ("first\u200b()", "Why?")
