"""The manual keeps up with the code."""

import re

from forgeworks.core.settings import Settings
from forgeworks.fwx import COMMANDS
from tests.support.server import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_table_of_settings_is_complete():
    table = (ROOT / "docs" / "operating.md").read_text().partition("## Settings")[2].partition("\n## ")[0]

    assert set(re.findall(r"^\| `(\w+)`", table, re.MULTILINE)) == {
        name.upper() for name in Settings.model_fields
    }


def test_every_fwx_command_that_the_manual_names_exists():
    named = {
        word
        for page in PAGES
        for word in re.findall(r"(?:^|`|; |\$\()fwx ([a-z][a-z-]*)", page.read_text(), re.MULTILINE)
    }

    assert len(named) > 20 and named - {name.split()[0] for name in COMMANDS} == set()


def test_every_link_between_pages_leads_somewhere():
    links = [
        (page, *link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text())
    ]

    assert links
    for page, path, anchor in links:
        target = page.parent / path
        assert target.exists(), (page.name, path)
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower(), (
            page.name,
            anchor,
        )
