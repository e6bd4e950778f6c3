"""Projects and the roles in them."""

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field

from forgeworks.core.paging import Page, slice_of
from forgeworks.doors.api.shapes import Body, Limit, Line
from forgeworks.doors.gate import Visit, needs
from forgeworks.guards.access.roles import Role
from forgeworks.guards.access.scopes import Scope
from forgeworks.guards.project_options import Options

router = APIRouter(prefix="/api/v1/projects")


class Credentials(Body):
    token: str | None = None
    deploy_key: str | None = None
    check: bool = Field(default=False, description="Store nothing unless the repository answers")


class NewProject(Credentials):
    name: Line
    git_url: str | None = None


class NewRemote(Credentials):
    git_url: Line


class NewGrant(Body):
    username: Line
    role: Role | None


class HostRule(Body):
    host: Line
    allowed: bool = True


class Grant(BaseModel):
    username: str
    role: Role


class ProjectView(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    name: str
    git_url: str | None
    role: Role


@router.get("")
async def list_projects(visit: Visit, limit: Limit = 500, cursor: str | None = None) -> Page[ProjectView]:
    """The projects in which you have a role."""
    projects = await visit.services.projects.visible_to(visit.person)
    return slice_of([ProjectView.model_validate(project) for project in projects], limit, cursor)


@router.post("", status_code=201)
@needs(Scope.PROJECTS)
async def add_project(visit: Visit, body: NewProject) -> ProjectView:
    """Add a project, with or without a repository. For the server's administrators."""
    if body.check and body.git_url:
        await visit.services.repositories.check(visit.person, body.git_url, body.token, body.deploy_key)
    project = await visit.services.projects.add(
        visit.person, body.name, body.git_url, token=body.token, deploy_key=body.deploy_key
    )
    return ProjectView.model_validate(project)


@router.put("/{name:path}/remote")
async def set_remote(visit: Visit, name: str, body: NewRemote) -> ProjectView:
    """Replace a project's address and its credential together. For the server's administrators."""
    if body.check:
        await visit.services.repositories.check(visit.person, body.git_url, body.token, body.deploy_key)
    project = await visit.services.projects.set_remote(
        visit.person, name, body.git_url, token=body.token, deploy_key=body.deploy_key
    )
    return ProjectView.model_validate(project)


@router.post("/{name:path}/check", status_code=204)
async def check_remote(visit: Visit, name: str) -> None:
    """Ask the repository whether it answers to the stored credential. For the project's administrators."""
    await visit.services.repositories.check_project(visit.person, name)


@router.get("/{name:path}/options")
async def show_options(visit: Visit, name: str) -> Options:
    """How the project is set up, and whether publishing needs a second person."""
    return await visit.services.options.show(visit.person, name)


@router.patch("/{name:path}/options")
async def change_options(visit: Visit, name: str, body: Options) -> Options:
    """Change the fields that are given. For the project's administrators; toolchains, for the server's."""
    return await visit.services.options.change(visit.person, name, body)


@router.get("/{name:path}/hosts")
async def list_hosts(visit: Visit, name: str, limit: Limit = 500, cursor: str | None = None) -> Page[str]:
    """The hosts that every sandbox of the project may reach."""
    return slice_of(await visit.services.hosts.of_project(visit.person, name), limit, cursor)


@router.post("/{name:path}/hosts", status_code=204)
@needs(Scope.DECISIONS)
async def set_host(visit: Visit, name: str, body: HostRule) -> None:
    """Allow a host, or `*.domain`, for the whole project, or take that back. For reviewers and above."""
    await visit.services.hosts.set_for_project(visit.person, name, body.host, allowed=body.allowed)


@router.get("/{name:path}/grants")
async def list_grants(visit: Visit, name: str, limit: Limit = 500, cursor: str | None = None) -> Page[Grant]:
    """Who has which role. For the project's administrators."""
    members = await visit.services.projects.members(visit.person, name)
    return slice_of([Grant(username=username, role=role) for username, role in members], limit, cursor)


@router.post("/{name:path}/grants", status_code=204)
async def grant(visit: Visit, name: str, body: NewGrant) -> None:
    """Give someone a role, or take it away with null. For the project's administrators."""
    await visit.services.projects.grant(visit.person, body.username, name, body.role)
