"""Real Chromium, which notes whatever a page must never do."""

import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 844}

expect.set_options(timeout=30_000)


@contextmanager
def running_chromium():
    program = shutil.which("chromium")
    assert program, "Install Chromium, or let ./run test do it."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


class Browser:
    def __init__(self, chromium):
        self.faults = []
        self._chromium = chromium
        self._contexts = []

    def open(self, client, path="/", **options):
        """A page of its own, with the client's login if it has one. `options` go to Playwright's context."""
        origin = str(client.base_url).rstrip("/")
        context = self._chromium.new_context(
            **{"base_url": origin, "viewport": DESKTOP, "locale": "en"} | options
        )
        self._contexts.append(context)
        if token := getattr(client, "token", None):
            context.add_cookies([{"name": "forgeworks_login", "value": token, "url": origin}])
        page = context.new_page()
        page.on("console", self._on_console)
        page.on("pageerror", lambda error: self.faults.append(error.message))
        page.on("request", lambda request: self._on_request(request.url, origin))
        page.goto(path)
        return page

    def close(self):
        for context in self._contexts:
            context.close()

    def _on_console(self, message):
        # Chromium logs every refused or dropped request, and tests cause those on purpose.
        expected = (
            message.text.startswith("Failed to load resource") and "/static/" not in message.location["url"]
        )
        if message.type == "error" and not expected:
            self.faults.append(message.text)

    def _on_request(self, url, origin):
        if not url.startswith(f"{origin}/"):
            self.faults.append(f"A request to another host: {url}")


def check_accessibility(page):
    """axe-core finds nothing serious, and nothing runs off the side of the screen."""
    found = Axe().run(page, options={"resultTypes": ["violations"], "preload": False}).response["violations"]
    serious = [violation for violation in found if violation["impact"] in ("serious", "critical")]
    assert [
        (each["id"], node["html"], node["failureSummary"]) for each in serious for node in each["nodes"]
    ] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def sign_in(page, username, password):
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password").fill(password)
    page.keyboard.press("Enter")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def watch(browse, session, **options):
    return browse(session.client, f"/sessions/{session.id}", **options)


def tab(page, name):
    """Open it, and give its panel."""
    page.locator(f"#tab-strip [aria-controls={name.lower()}]").click()
    return page.locator(f"#{name.lower()}")


def message_box(page):
    return page.get_by_role("textbox", name="Message")


def send(page, text):
    message_box(page).fill(text)
    message_box(page).press("Enter")
