"""Fill templates, in the reader's language."""

import asyncio
import re
from datetime import UTC, datetime
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from fastapi.responses import HTMLResponse

from forgeworks.core.translations import Language, Phrase, translate
from forgeworks.doors.gate import SignedIn
from forgeworks.doors.web.assets import asset_url
from forgeworks.guards.access.roles import Role
from forgeworks.guards.egress import permissions
from forgeworks.guards.projects import FREE_CHAT
from forgeworks.sessions.agents.roster import place_of
from forgeworks.sessions.recipes import stepping
from forgeworks.sessions.skills import consent
from forgeworks.workbench.publishing import proposal
from forgeworks.workbench.terminal import KILLED

if TYPE_CHECKING:
    from jinja2 import Environment

TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


async def show(visit: SignedIn, template: str, **context: object) -> HTMLResponse:
    """In a thread, since a long conversation or diff would hold up everyone's streams."""
    language = visit.person.language
    context |= {"person": visit.person, "csrf_token": visit.csrf_token}
    return HTMLResponse(await asyncio.to_thread(render, template, language, **context))


def render(template: str, language: Language, **context: object) -> str:
    return templates(language).get_template(template).render(context)


def _punctuated(figure: str, language: Language) -> str:
    """`figure` is written the English way. In Portuguese, 0.059 would be read as fifty-nine."""
    return figure if language == "en" else figure.translate(str.maketrans(",.", ".,"))


def dollars(amount: float, language: Language) -> str:
    """A turn often costs less than a cent, so small amounts have up to four places."""
    figure = f"{amount:,.2f}" if amount >= 1 else re.sub(r"0{1,2}$", "", f"{amount:.4f}")
    return ("$" if language == "en" else "US$\N{NO-BREAK SPACE}") + _punctuated(figure, language)


@cache
def templates(language: Language) -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "_": lambda text, /, **values: translate(Phrase(text, **values), language),
        "translate": lambda phrase: translate(phrase, language),
        "language": language,
        "asset": asset_url,
        "FREE_CHAT": FREE_CHAT,
        "REACH": permissions.ACTION,
        "PUBLISH": proposal.ACTION,
        "USE_SKILL": consent.ACTION,
        "RECIPE_STEP": stepping.ACTION,
        "KILLED": KILLED,
        "Role": Role,
        "place_of": place_of,
    }
    environment.filters |= {
        "dollars": lambda amount: dollars(amount, language),
        "query": lambda fields: urlencode({name: value for name, value in fields.items() if value}, True),
        "number": lambda count: _punctuated(f"{count:,}", language),
        "utc": lambda seconds: datetime.fromtimestamp(seconds, UTC),
        "seconds": lambda moment: datetime.fromisoformat(moment).timestamp(),
        "without_terminal_codes": lambda text: TERMINAL_CODES.sub("", text),
    }
    environment.tests["web_address"] = lambda url: str(url).startswith(("https://", "http://"))
    return environment
