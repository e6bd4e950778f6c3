"""The Settings area. A section that is not a person's to use is refused by the service behind it."""

from datetime import date, timedelta

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from forgeworks.core.translations import Language
from forgeworks.doors.api.shapes import Month
from forgeworks.doors.gate import SignedIn, Visit
from forgeworks.doors.web.layout import show_page
from forgeworks.guards.access.passwords import SHORTEST
from forgeworks.guards.access.people import NO_DOMAIN
from forgeworks.guards.access.roles import Role
from forgeworks.models.spend.ledger import this_month
from forgeworks.operations.installer import EDITOR
from forgeworks.sessions.agents.outside.profiles import OwnLoginOnly

MENDED_IN = {
    "data": "secrets",
    "model": "models",
    "local-model": "models#local",
    "search": "models#search",
    "editor": "agents#editor",
}

router = APIRouter(prefix="/settings")


@router.get("")
async def account(visit: Visit) -> HTMLResponse:
    return await _section(
        visit,
        "account",
        offers=visit.services.subscriptions.offered,
        subscribed=await visit.services.subscriptions.of(visit.person),
        has_email=not visit.person.email.endswith(f"@{NO_DOMAIN}"),
        shortest_password=SHORTEST,
    )


@router.get("/keys")
async def keys(visit: Visit) -> HTMLResponse:
    found = await visit.services.keys.visible_to(visit.person)
    spend = await visit.services.budget.of_month(visit.person, None)
    return await _section(visit, "keys", keys=found, accounts={account.id: account for account in spend.keys})


@router.get("/people")
async def people(visit: Visit) -> HTMLResponse:
    everyone = await visit.services.people.everyone(visit.person)
    roles: dict[str, dict[str, Role]] = {person.username: {} for person in everyone}
    for project in await visit.services.projects.visible_to(visit.person):
        for username, role in await visit.services.projects.members(visit.person, project.name):
            roles.setdefault(username, {})[project.name] = role
    return await _section(visit, "people", everyone=everyone, roles=roles)


@router.get("/projects")
async def projects(visit: Visit, add: bool = False) -> HTMLResponse:
    return await _section(visit, "projects", adding=add)


@router.get("/projects/{name:path}")
async def project(visit: Visit, name: str) -> HTMLResponse:
    services, person = visit.services, visit.person
    found = await services.projects.get(person, name, Role.OBSERVER)
    spend = await services.budget.of_month(person, None)
    return await show_page(
        visit,
        "settings/project.html",
        section="projects",
        project=found,
        has_credential=await services.projects.has_credential(found),
        members=dict(await services.projects.members(person, name)) if found.role is Role.ADMIN else {},
        everyone=await services.people.everyone(person) if person.is_admin else [],
        options=await services.options.show(person, name),
        hosts=await services.hosts.of_project(person, name),
        account=next(each for each in spend.projects if each.name == found.name),
    )


@router.get("/agents")
async def agents(visit: Visit) -> HTMLResponse:
    obstacles = await visit.services.chooser.obstacles(visit.person)
    programs = await visit.services.installer.statuses(visit.person) if visit.person.is_admin else []
    return await _section(
        visit,
        "agents",
        obstacles=obstacles,
        own_login_only=[name for name, obstacle in obstacles.items() if isinstance(obstacle, OwnLoginOnly)],
        offers=visit.services.subscriptions.offered,
        programs={program.name: program for program in programs},
        editor=EDITOR,
    )


@router.get("/models")
async def models(visit: Visit) -> HTMLResponse:
    return await _section(
        visit,
        "models",
        overview=await visit.services.models.overview(visit.person),
        local=await visit.services.local_model.status(visit.person),
        search=await visit.services.meaning.status(visit.person),
    )


@router.get("/spend")
async def spend(visit: Visit, month: Month = None) -> HTMLResponse:
    found = await visit.services.budget.of_month(visit.person, month)
    first, is_current = date.fromisoformat(f"{found.month}-01"), found.month >= this_month()
    return await _section(
        visit,
        "spend",
        spend=found,
        month_name=_month_name(first, visit.person.language),
        earlier=f"{first - timedelta(days=1):%Y-%m}",
        later=None if is_current else f"{first + timedelta(days=31):%Y-%m}",
        revoked=[key.id for key in await visit.services.keys.visible_to(visit.person) if key.revoked_at],
    )


@router.get("/github")
async def github(visit: Visit) -> HTMLResponse:
    return await _section(visit, "github", github=await visit.services.github.show(visit.person))


@router.get("/secrets")
async def secrets(visit: Visit) -> HTMLResponse:
    return await _section(visit, "secrets", secrets=await visit.services.secrets.held(visit.person))


@router.get("/health")
async def health(visit: Visit) -> HTMLResponse:
    programs = await visit.services.installer.statuses(visit.person)
    places = {program.name: "agents" for program in programs} | MENDED_IN
    findings = await visit.services.doctor.findings(visit.person)
    return await _section(visit, "health", findings=findings, places=places)


def _month_name(day: date, language: Language) -> str:
    from babel.dates import format_skeleton

    return format_skeleton("yMMMM", day, locale=language.replace("-", "_")).capitalize()


async def _section(visit: SignedIn, section: str, **context: object) -> HTMLResponse:
    return await show_page(visit, f"settings/{section}.html", open_session=None, section=section, **context)
