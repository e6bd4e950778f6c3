"""The Command Center: a page to leave open. It only reads."""

import math
from collections import Counter
from typing import Any

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from forgeworks.doors.gate import SignedIn, Visit
from forgeworks.doors.web.layout import by_project, show_page
from forgeworks.doors.web.rendering import show

NEWEST = 500
CHARTED_DAYS = 30

router = APIRouter()
part_router = APIRouter(prefix="/parts/workbench")


@router.get("/workbench")
async def command_center(visit: Visit) -> HTMLResponse:
    return await show_page(visit, "command_center.html", **await _work(visit), **await _platform(visit))


@part_router.get("/work")
async def work(visit: Visit) -> HTMLResponse:
    return await show(visit, "command_center/work.html", **await _work(visit))


@part_router.get("/platform")
async def platform(visit: Visit) -> HTMLResponse:
    return await show(visit, "command_center/platform.html", **await _platform(visit))


async def _work(visit: SignedIn) -> dict[str, Any]:
    directory, person = visit.services.directory, visit.person
    census, newest = await directory.census(person), await directory.visible_to(person, limit=NEWEST)
    groups = by_project(sorted(newest, key=lambda each: (each.standing.finished, -each.updated_at)))
    return {
        "needs": await visit.services.attention.needs(person),
        "census": census,
        "counts": sum(census.values(), Counter[str]()),
        "groups": groups | {project: [] for project in census if project not in groups},
    }


async def _platform(visit: SignedIn) -> dict[str, Any]:
    days = await visit.services.budget.by_day(visit.person, CHARTED_DAYS)
    return {
        "health": await visit.services.health.report(visit.person),
        "month": (await visit.services.budget.of_month(visit.person, None)).overall,
        "days": days,
        "top": _round_above(max(day.cost_usd for day in days)),
    }


def _round_above(dollars: float) -> float:
    """The top of the chart: 1, 2 or 5 times a power of ten."""
    unit = 10.0 ** math.floor(math.log10(max(dollars, 0.01)))
    return next(step * unit for step in (1, 2, 5, 10) if step * unit >= dollars)
