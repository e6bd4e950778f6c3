"""Settings and the first run, in Chromium. `browse` fails a test on any console error or request to another host."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import button
from tests.support.local_model import Hub, Ollama
from tests.support.programs import search_path
from tests.support.server import unique

pytestmark = pytest.mark.slow

NO_MODEL = dict.fromkeys(["FORGEWORKS_MODEL", "OPENAI_BASE_URL", "OPENAI_API_KEY"], "")
MARKUP = '<img src=x onerror=alert(1)><i>"it\'s" &amp;'


def test_changing_the_password_and_signing_out(server, browse):
    person = server.person()
    page = browse(person, "/account")
    page.get_by_label("Current password").fill(person.password)
    page.get_by_label("New password").fill("a longer password")
    page.get_by_label("Type it again").fill("a longer passwrod")
    expect(page.locator("[action$=password] input:invalid")).to_have_count(1)
    page.get_by_label("Type it again").fill("a longer password")
    button(page, "Change password").click()
    expect(page.get_by_role("status")).to_contain_text("Your password was changed")

    button(page, "Sign out").click()

    page.wait_for_url("/login")
    assert person.get("/api/v1/me").status_code == 401
    server.sign_in(person.username, "a longer password")


def test_with_no_model_the_pages_say_what_to_set(launch, browse):
    server = launch(**NO_MODEL)
    page = browse(server.admin)
    advice = page.get_by_text("FORGEWORKS_MODEL=openai:MODEL and OPENAI_API_KEY")
    expect(advice).to_be_visible()
    button(page, "Start session").click()
    page.wait_for_url("/sessions/*")
    expect(advice).to_be_visible()
    assert 'href="/models"' not in server.person().get("/").text
    page.get_by_role("link", name="Set up a model").click()
    expect(page.get_by_text("No model yet")).to_be_visible()


def test_an_administrator_sets_up_a_provider_a_chain_and_a_cap(launch, model, browse):
    server = launch(**NO_MODEL)
    page = browse(server.admin, "/models")
    default = page.locator("#chain-default")
    default.get_by_label("Models, in order").fill("lab:big\nlab:small")
    default.get_by_label("at its limit").select_option("wait")
    default.get_by_label("own subscription").uncheck()
    button(default, "Save chain").click()
    expect(default.get_by_role("alert")).to_contain_text("lab is not set up")

    page.get_by_text("Add a provider").click()
    page.get_by_label("Provider", exact=True).fill("lab")
    page.get_by_label("Key", exact=True).fill(model.key)
    page.get_by_label("Address").fill(f"{model.url}/v1")
    button(page, "Save provider").click()
    expect(page.locator("#providers")).to_contain_text("lab key set")
    expect(page.get_by_label("Key", exact=True)).to_have_value("")
    button(default, "Save chain").click()
    expect(default).to_contain_text("lab:big → lab:small")

    chain = server.admin.ok("GET", "/api/v1/models")["chains"]["coding"]
    assert (chain["at_limit"], chain["subscription"]) == ("wait", False)
    assert server.admin.start().ask("hi") == "ok" and model.key not in server.admin.get("/models").text
    for typed, shown in (("12.5", "of $12.50"), ("", "with no cap")):
        page.get_by_label("Monthly cap").fill(typed)
        button(page, "Set the cap").click()
        expect(page.locator("#spend")).to_contain_text(shown)


def test_one_button_sets_up_a_local_model(launch, browse, tmp_path):
    path = search_path(tmp_path / "bin", without=["llama-server", "micromamba", "ollama"])
    with Hub() as hub, Ollama() as ollama:
        server = launch(**NO_MODEL, PATH=path, HF_ENDPOINT=hub.url, OLLAMA_BASE_URL=f"{ollama.url}/v1")
        ollama.flowing.clear()
        page = browse(server.admin, "/models")
        button(page, "Set up a local model").click()
        expect(page.get_by_role("progressbar", name="Downloading")).to_have_attribute("value", "400")
        ollama.flowing.set()

        expect(page.locator("#links-default")).to_contain_text("local:")
        hello = {"model": "default", "messages": [{"role": "user", "content": "hi"}]}
        assert ollama.reply in server.admin.post("/v1/chat/completions", json=hello).text


def test_a_key_is_shown_once_and_a_subscription_never(server, browse):
    page, key = browse(server.person(), "/account"), server.anonymous()
    page.get_by_text("New API key").click()
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_label("model gateway").check()
    button(page, "Create key").click()
    expect(page.locator(".secret output")).to_contain_text("oct_")
    secret = page.locator(".secret output").inner_text()
    key.headers["authorization"] = f"Bearer {secret}"
    expect(page.locator("#keys")).to_contain_text(f"{MARKUP} chat leitura")
    assert key.get("/api/v1/me").status_code == 200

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
    page.once("dialog", lambda question: question.accept())
    button(page, "Revoke").click()
    expect(page.locator("#keys")).to_have_text("")
    assert key.get("/api/v1/me").status_code == 401
