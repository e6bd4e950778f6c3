"""Providers, chains, prices and spending."""

from typing import Annotated

from fastapi import APIRouter, Query

from forgeworks.core.paging import Page
from forgeworks.doors.api.shapes import Body, Cap, Line, Month
from forgeworks.doors.gate import Visit
from forgeworks.models.administration import Overview
from forgeworks.models.configuration import Chain, ChainName, Format, Price
from forgeworks.models.spend.budget import DaySpend, MonthlySpend

router = APIRouter(prefix="/api/v1")


class NewProvider(Body):
    key: str = ""
    base_url: Line | None = None
    formats: list[Format] | None = None
    paid: bool | None = None


class NewModel(NewProvider):
    provider: Line
    model: Line


class OneLink(Body):
    link: Line


@router.get("/models")
async def show_models(visit: Visit) -> Overview:
    """Providers, chains, prices, and the models at rest. For the server's administrators."""
    return await visit.services.models.overview(visit.person)


@router.post("/models/connect")
async def connect_model(visit: Visit, body: NewModel) -> OneLink:
    """Call a model once. If it answers, store its provider and put it first in the default chain."""
    return OneLink(link=await visit.services.trials.connect(visit.person, **dict(body)))


@router.post("/models/trial", status_code=204)
async def try_model(visit: Visit, body: OneLink) -> None:
    """Call provider:model once, and say what to mend if it does not answer."""
    await visit.services.trials.try_out(visit.person, body.link)


@router.put("/models/providers/{name}", status_code=204)
async def set_provider(visit: Visit, name: str, body: NewProvider) -> None:
    """Set up a known vendor, or any compatible address. The key goes to the vault and is never shown."""
    await visit.services.models.set_provider(visit.person, name, **dict(body))


@router.delete("/models/providers/{name}", status_code=204)
async def remove_provider(visit: Visit, name: str) -> None:
    """Forget a stored provider and its key."""
    await visit.services.models.remove_provider(visit.person, name)


@router.put("/models/chains/{name}", status_code=204)
async def set_chain(visit: Visit, name: ChainName, body: Chain) -> None:
    """Set the default chain or a task class's own, with what it does at a limit."""
    await visit.services.models.set_chain(visit.person, name, body)


@router.put("/models/prices/{link:path}", status_code=204)
async def set_price(visit: Visit, link: str, body: Price) -> None:
    """State a model's price, in dollars for a million tokens."""
    await visit.services.models.set_price(visit.person, link, body)


@router.delete("/models/prices/{link:path}", status_code=204)
async def remove_price(visit: Visit, link: str) -> None:
    """Go back to the bundled price."""
    await visit.services.models.set_price(visit.person, link, None)


@router.delete("/models/rests", status_code=204)
async def end_rests(visit: Visit) -> None:
    """Try every resting model again, as after raising a limit at the provider."""
    await visit.services.models.end_rests(visit.person)


@router.get("/spend")
async def show_spend(visit: Visit, month: Month = None) -> MonthlySpend:
    """A month's spending (UTC) and caps: overall, and for your projects, keys and models."""
    return await visit.services.budget.of_month(visit.person, month)


@router.get("/spend/days")
async def list_days(visit: Visit, days: Annotated[int, Query(ge=1, le=366)] = 30) -> Page[DaySpend]:
    """What each of the last days (UTC) cost: everyone's calls for an administrator, and your own otherwise."""
    return Page(items=await visit.services.budget.by_day(visit.person, days))


@router.put("/spend/cap", status_code=204)
async def set_overall_cap(visit: Visit, body: Cap) -> None:
    """Set the server's monthly cap, or lift it with null. FORGEWORKS_MONTHLY_CAP_USD still holds."""
    await visit.services.budget.set_overall_cap(visit.person, body.monthly_cap_usd)


@router.put("/projects/{name:path}/cap", status_code=204)
async def set_project_cap(visit: Visit, name: str, body: Cap) -> None:
    """Set a project's monthly cap, or lift it with null. For the server's administrators."""
    await visit.services.budget.set_project_cap(visit.person, name, body.monthly_cap_usd)
