"""A product's page in Chromium, timed by the page's own clock."""

import json
import shutil
from contextlib import asynccontextmanager
from typing import NamedTuple

from playwright.async_api import async_playwright

from tests.support.browser import DESKTOP, FLAGS

# Notes the first frame in which the words are inside the window.
WATCH = """(function look() {
  const found = document.evaluate(`//p[contains(., '${words}')]`, document).iterateNext()?.getBoundingClientRect();
  if (found?.height && found.top >= 0 && found.bottom <= innerHeight) window.seenAt = performance.now();
  else requestAnimationFrame(look);
})()"""
SCRIPT_BYTES = """performance.getEntriesByType("resource").filter(({ name }) => name.endsWith(".js"))
  .reduce((sum, { decodedBodySize }) => sum + decodedBodySize, 0)"""


class Visit(NamedTuple):
    ms: float
    script_kb: float


class Reader:
    def __init__(self, chromium, product):
        self._chromium = chromium
        self._origin = f"http://127.0.0.1:{product.server.port}"
        self._cookies = [
            {"name": name, "value": value, "url": self._origin} for name, value in product.cookies.items()
        ]

    async def open(self, path, words):
        """A first visit, and a second one in the same browser."""
        async with await self._chromium.new_context(viewport=DESKTOP) as context:
            await context.add_cookies(self._cookies)
            await context.add_init_script(f"const words = {json.dumps(words)}; {WATCH}")
            page = await context.new_page()
            return [await self._visit(page, path) for _visit in range(2)]

    async def _visit(self, page, path):
        await page.goto("about:blank")
        await page.goto(self._origin + path)
        seen_at = await (await page.wait_for_function("() => window.seenAt")).json_value()
        await page.wait_for_timeout(500)
        return Visit(seen_at, await page.evaluate(SCRIPT_BYTES) / 1000)


@asynccontextmanager
async def reader_of(product):
    async with async_playwright() as playwright:
        yield Reader(
            await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS), product
        )
