"""Settings and the first run, in Chromium. `browse` fails a test on any console error or request to another host."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, button, check_accessibility, send, sign_in
from tests.support.installers import without_programs
from tests.support.local_model import Hub, Ollama
from tests.support.model import Fails, Says
from tests.support.programs import search_path
from tests.support.server import NO_MODEL, unique

pytestmark = pytest.mark.slow

MARKUP = '<img src=x onerror=alert(1)><i>"it\'s" &amp;'


def confirm(page, control):
    page.once("dialog", lambda question: question.accept())
    control.click()


def test_changing_the_password_and_signing_out(server, browse):
    person = server.person()
    page = browse(person, "/settings")
    page.get_by_label("Current password").fill(person.password)
    page.get_by_label("New password").fill("a longer password")
    page.get_by_label("Type it again").fill("a longer passwrod")
    expect(page.locator("[action$=password] input:invalid")).to_have_count(1)
    page.get_by_label("Type it again").fill("a longer password")
    button(page, "Change password").click()
    expect(page.locator("#password").get_by_role("status")).to_contain_text("Your password was changed")

    page.get_by_title("Account").click()
    button(page, "Sign out").click()

    page.wait_for_url("/login")
    assert person.get("/api/v1/me").status_code == 401
    server.sign_in(person.username, "a longer password")


def test_with_no_model_the_pages_say_what_to_set(launch, browse):
    server = launch(**NO_MODEL)
    page = browse(server.admin)
    button(page, "Leave the guide").click()
    advice = page.get_by_text("FORGEWORKS_MODEL=openai:MODEL and OPENAI_API_KEY")
    expect(advice).to_be_visible()
    button(page, "Start session").click()
    page.wait_for_url("/sessions/*")
    expect(advice).to_be_visible()
    assert 'href="/settings/models"' not in server.person().get("/").text
    page.get_by_role("link", name="Set up a model").click()
    expect(page.get_by_text("No model yet")).to_be_visible()


def test_an_administrator_sets_up_a_provider_a_chain_and_a_cap(launch, model, browse):
    server = launch(**NO_MODEL)
    page = browse(server.admin, "/settings/models")
    default = page.locator("#chain-default")
    default.locator("summary").click()
    default.get_by_label("Models, in order").fill("lab:big\nlab:small")
    default.get_by_label("at its limit").select_option("wait")
    default.get_by_label("own subscription").uncheck()
    button(default, "Save chain").click()
    expect(default.get_by_role("alert")).to_contain_text("lab is not set up")

    page.get_by_text("Add a provider").click()
    page.get_by_label("Provider", exact=True).fill("lab")
    page.get_by_label("Key", exact=True).fill(model.key)
    page.get_by_label("Address", exact=True).fill(f"{model.url}/v1")
    button(page, "Save provider").click()
    expect(page.locator("#providers")).to_contain_text("lab key set")
    expect(page.get_by_label("Key", exact=True)).to_have_value("")
    button(default, "Save chain").click()
    expect(default).to_contain_text("lab:big → lab:small")

    chain = server.admin.ok("GET", "/api/v1/models")["chains"]["coding"]
    assert (chain["at_limit"], chain["subscription"]) == ("wait", False)
    assert (
        server.admin.start().ask("hi") == "ok" and model.key not in server.admin.get("/settings/models").text
    )
    page.get_by_role("link", name="Spending").click()
    for typed, shown in (("12.5", "of $12.50"), ("", "with no cap")):
        page.get_by_label("Monthly cap").fill(typed)
        button(page, "Set the cap").click()
        expect(page.locator("#spend")).to_contain_text(shown)


def test_one_button_sets_up_a_local_model(launch, browse, tmp_path):
    path = search_path(tmp_path / "bin", without=["llama-server", "micromamba", "ollama"])
    with Hub() as hub, Ollama() as ollama:
        server = launch(**NO_MODEL, PATH=path, HF_ENDPOINT=hub.url, OLLAMA_BASE_URL=f"{ollama.url}/v1")
        ollama.flowing.clear()
        page = browse(server.admin, "/settings/models")
        button(page, "Set up a local model").click()
        expect(page.get_by_role("progressbar", name="Downloading")).to_have_attribute("value", "400")
        ollama.flowing.set()

        expect(page.locator("#links-default")).to_contain_text("local:")
        hello = {"model": "default", "messages": [{"role": "user", "content": "hi"}]}
        assert ollama.reply in server.admin.post("/v1/chat/completions", json=hello).text


def test_a_key_is_shown_once_and_a_subscription_never(server, browse):
    page, key = browse(server.person(), "/settings/keys"), server.anonymous()
    page.get_by_text("New API key").click()
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_label("model gateway").check()
    button(page, "Create key").click()
    expect(page.locator(".secret output")).to_contain_text("oct_")
    secret = page.locator(".secret output").inner_text()
    key.headers["authorization"] = f"Bearer {secret}"
    expect(page.locator("#keys")).to_contain_text(f"{MARKUP} chat leitura")
    assert key.get("/api/v1/me").status_code == 200

    page.reload()
    assert secret not in page.content()

    page.get_by_role("link", name="Account").click()
    claude, login = page.locator("#subscription-claude-code"), unique("made-up-login")
    claude.locator("summary").click()
    claude.get_by_label("Login").fill(login)
    button(claude, "Connect").click()
    expect(claude.locator("summary")).to_contain_text("connected")
    page.reload()
    assert secret not in page.content() and login not in page.content()

    claude.locator("summary").click()
    button(claude, "Disconnect").click()
    expect(claude.locator("summary")).to_have_text("claude-code")
    page.get_by_role("link", name="API keys").click()
    confirm(page, button(page, "Revoke"))
    expect(page.locator("#keys")).to_have_text("")
    assert key.get("/api/v1/me").status_code == 401


def test_the_first_run_leads_from_nothing_to_an_answer(launch, model, repository, browse):
    server = launch(**NO_MODEL)
    page = browse(server.anonymous())
    sign_in(page, "admin", server.admin.password)
    page.get_by_role("radio", name="Other").check()
    check_accessibility(page)
    for label, typed in {
        "A name for it": "lab",
        "Its address": f"{model.url}/v1",
        "API key": model.key,
    }.items():
        page.get_by_label(label).fill(typed)
    page.get_by_role("textbox", name="Model").fill("lrage")
    model.script(Fails(404, {"error": {"message": "No such model"}}), Says("ready"), Says("Hello."))
    button(page, "Test and connect").click()
    expect(page.get_by_role("alert")).to_contain_text("No such model. Check the model's name")

    page.reload()
    expect(page.get_by_label("Its address")).to_have_value(f"{model.url}/v1")
    assert model.key not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")
    page.get_by_label("API key").fill(model.key)
    page.get_by_role("textbox", name="Model").fill("large")
    page.keyboard.press("Enter")
    page.get_by_label("Name", exact=True).fill("acme/portal")
    page.get_by_label("Git address").fill(f"{repository()}-misspelt")
    button(page, "Add project").click()
    expect(page.get_by_role("alert")).to_contain_text("The repository did not answer")
    button(page, "Skip this, and start with a free chat").click()
    expect(page.get_by_role("heading", name="Start your first session")).to_be_visible()

    page.goto("/")
    expect(page.get_by_role("heading", name="Start your first session")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("link", name="Project").click()
    page.get_by_label("Git address").fill(str(repository()))
    button(page, "Add project").click()
    page.get_by_label("Objective").fill("Look around")
    page.keyboard.press("Enter")
    send(page, "hi")
    expect(page.locator(".reply").first).to_have_text("Hello.")
    expect(page.locator("#heading")).to_contain_text("acme/portal")
    assert [each.get("/").status_code for each in (server.admin, server.person())] == [200, 200]


def test_someone_joins_is_promoted_and_leaves(server, browse):
    page, name = browse(server.admin, "/settings/people"), unique("joiner")
    page.locator("#new-person summary").press("Enter")
    for typed in (name, "Some & <one>"):
        page.keyboard.press("Tab")
        page.keyboard.type(typed)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("without < or >")
    page.get_by_label("Name", exact=True).fill('Some & "one"')
    page.keyboard.press("Enter")
    expect(button(page, "Copy")).to_be_focused()
    joiner = server.sign_in(name, page.locator("#new-person output").inner_text())

    row = page.locator("details", has_text=name)
    row.locator("summary").click()
    confirm(page, button(row, "Make administrator"))
    expect(row.locator("summary")).to_contain_text('Some & "one" administrator')
    theirs = browse(joiner, "/settings/secrets")
    button(row, "Remove as administrator").click()
    theirs.wait_for_url("/settings")
    confirm(page, button(row, "Reset password"))
    expect(button(row, "Copy")).to_be_focused()
    joiner = server.sign_in(name, row.locator("output").inner_text())
    confirm(page, button(row, "Deactivate"))
    expect(page.locator("#deactivated")).to_contain_text(name)
    expect(page.locator("#people")).to_be_focused()
    assert joiner.get("/api/v1/me").status_code == 401


def test_each_role_gets_its_part_of_a_projects_page_and_typing_outlives_an_update(
    server, project, browse, tmp_path
):
    owner, colleague = server.person("admin", project), server.person()
    address, api = f"/settings/projects/{project}", f"/api/v1/projects/{project}"
    page = browse(owner, address)
    sections = page.get_by_role("navigation", name="Settings").get_by_role("link")
    expect(sections).to_have_text(["Account", "API keys", "Projects", "Agents", "Spending"])
    expect(page.locator("#change-remote, #project-cap, textarea[name^=toolchains]:enabled")).to_have_count(0)
    button(page, "Test").click()
    expect(page.get_by_text("The repository answers.")).to_be_visible()
    page.get_by_label("Username").fill(colleague.username)
    page.locator("#grant").get_by_label("Role").select_option("observer")
    button(page, "Add member").click()
    expect(page.locator(f"#member-{colleague.username} summary")).to_contain_text("Observer")

    page.get_by_label("second person").check()
    page.get_by_label("Set-up command").fill("echo half")
    page.get_by_label("Host", exact=True).fill("*.example.com")
    page.keyboard.press("Enter")
    page.get_by_label("Set-up command").focus()
    expect(page.locator("#hosts .list")).to_contain_text("*.example.com")
    page.keyboard.type(" done")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#options output")).to_have_text("Saved.")
    page.get_by_label("Set-up command").fill("second thoughts")
    button(page, "Undo changes").click()
    page.reload()
    expect(page.get_by_label("Set-up command")).to_have_value("echo half done")

    watching = browse(colleague, address)
    expect(watching.locator("#live form, #members")).to_have_count(0)
    (toolchain := tmp_path / "a tool, v2").mkdir()
    page = browse(server.admin, address)
    page.get_by_label("Toolchains").fill(f"\n {toolchain} \n")
    button(page, "Save").click()
    expect(watching.locator("#building")).to_contain_text(str(toolchain))
    options = {"setup": "echo half done", "toolchains": [str(toolchain)], "second_person": True}
    assert options.items() <= owner.ok("GET", f"{api}/options").items()


def test_installing_mending_a_lost_key_and_every_section_on_a_phone(launch, browse, tmp_path):
    server = launch(**without_programs(tmp_path))
    page = browse(server.admin, "/settings/agents")
    codex = page.locator("#agent-codex-cli")
    button(codex, "Install").click()
    expect(codex).to_contain_text("Installing nodejs=22 · 2.0 MB")
    for flag in ("broken", "go"):
        (tmp_path / flag).touch()
    expect(codex).to_contain_text("the registry is down")
    (tmp_path / "broken").unlink()
    button(codex, "Try again").click()
    button(page.locator("#editor"), "Install").click()
    for row in (codex, page.locator("#editor")):
        expect(row.locator(".badge")).to_have_text("ready")

    page.get_by_role("link", name="GitHub").click()
    page.get_by_label("Access token").fill(unique("token"))
    button(page, "Save connection").click()
    expect(page.locator("#site")).to_contain_text("With an access token")
    (server.home / "vault.key").unlink()
    page.get_by_role("link", name="Health").click()
    page.get_by_role("link", name="Mend").click()
    page.get_by_text("unreadable", exact=True).click()
    page.get_by_label("New value").fill(unique("token"))
    page.keyboard.press("Enter")
    expect(page.locator("#unreadable")).to_have_count(0)
    confirm(page, button(page, "Rotate the key"))
    expect(page.locator("#vault-key output")).to_contain_text("Back up vault.key")
    check_every_section_on_a_phone_in_portuguese(server, browse)


def check_every_section_on_a_phone_in_portuguese(server, browse):
    project = server.add_project()
    server.with_key(server.person("developer", project), ["chat"], monthly_cap_usd=0)
    server.admin.ok("PUT", "/api/v1/spend/cap", json={"monthly_cap_usd": 0})
    page = browse(server.admin, "/settings", locale="pt-BR", viewport=PHONE, color_scheme="dark")
    addresses = page.locator(".sections a").evaluate_all("(links) => links.map((link) => link.pathname)")

    assert len(addresses) == 10
    for address in [*addresses, f"/settings/projects/{project}"]:
        page.goto(address)
        page.locator("details").evaluate_all("(drawers) => drawers.forEach((drawer) => (drawer.open = true))")
        check_accessibility(page)
        expect(page.locator(".sections [aria-current]")).to_be_in_viewport()
        assert page.locator(".settings-frame").evaluate("(frame) => frame.scrollWidth <= frame.clientWidth")
    page.goto("/settings/spend")
    expect(page.locator("#tripped")).to_contain_text("O disjuntor desarmou")
