"""Projects, and who holds which role in them."""

import re
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import sqlalchemy as sa

from forgeworks.core.database import Database, Row, Transaction
from forgeworks.core.errors import Conflict, Invalid, NotFound
from forgeworks.core.translations import _
from forgeworks.guards.access.people import People
from forgeworks.guards.access.roles import Person, Role, at_least, require_admin, role_in, viewer
from forgeworks.guards.access.tables import grants, projects, users
from forgeworks.guards.audit import Audit, Change, bare_address
from forgeworks.guards.remotes import Remote, parse_remote
from forgeworks.guards.vault import Vault

FREE_CHAT = "__free__"
PROJECT_NAME = re.compile(r"(?=.{1,100}$)\w[\w.-]*(/\w[\w.-]*)*")

_PROJECTS = sa.select(projects.c.id, projects.c.name, projects.c.git_url, role_in()).order_by(projects.c.id)


@dataclass(frozen=True)
class Project:
    id: int
    name: str
    git_url: str | None
    role: Role

    @property
    def over_http(self) -> bool:
        return Remote(self.git_url or "").over_http


class Projects:
    def __init__(self, database: Database, people: People, vault: Vault, audit: Audit, home: Path) -> None:
        self._database = database
        self._people = people
        self._vault = vault
        self._audit = audit
        self._home = home

    async def add(
        self,
        actor: Person,
        name: str,
        git_url: str | None,
        *,
        token: str | None = None,
        deploy_key: str | None = None,
    ) -> Project:
        require_admin(actor)
        name = name.strip()
        if not PROJECT_NAME.fullmatch(name) or name.lower() == FREE_CHAT:
            raise Invalid(_("A project's name has up to 100 letters, digits and . _ - /, as in acme/portal."))
        remote = None
        if git_url or token or deploy_key:
            remote = parse_remote(git_url or "", self._home, token=token, deploy_key=deploy_key)

        def insert(transaction: Transaction) -> None:
            if transaction.execute(sa.select(projects.c.id).where(_named(name))).first():
                raise Conflict(_("There is already a project named {name}.", name=name))
            row = {"name": name, "created_at": time.time()}
            project_id = transaction.execute(projects.insert().returning(projects.c.id), row).scalar_one()
            if remote:
                self._keep(transaction, project_id, remote)
            change = Change(actor, "project.add", name, _described(remote) if remote else {}, project_id)
            self._audit.record_in(transaction, change)

        await self._database.write(insert)
        return await self.get(actor, name, Role.ADMIN)

    async def set_remote(
        self,
        actor: Person,
        name: str,
        git_url: str,
        *,
        token: str | None = None,
        deploy_key: str | None = None,
    ) -> Project:
        """Replaces the credential too, so that an old one is never sent to a new address."""
        require_admin(actor)
        project = await self.get(actor, name, Role.ADMIN)
        remote = parse_remote(git_url, self._home, token=token, deploy_key=deploy_key)
        change = Change(actor, "project.set_remote", project.name, _described(remote), project.id)
        await self._audit.commit(change, lambda transaction: self._keep(transaction, project.id, remote))
        return await self.get(actor, name, Role.ADMIN)

    async def set_credential(self, actor: Person, name: str, secret: str | None) -> None:
        """Another token or deploy key for the same address and user, or none."""
        project = await self.get(actor, name, Role.ADMIN)
        if not (secret and project.over_http):
            await self.set_remote(actor, name, project.git_url or "", deploy_key=secret)
            return
        username = await self._database.scalar(sa.select(projects.c.git_username).filter_by(id=project.id))
        address = (project.git_url or "").replace("://", f"://{quote(username or '', safe='')}@", 1)
        await self.set_remote(actor, name, address, token=secret)

    async def has_credential(self, project: Project) -> bool:
        return bool(await self._vault.names(_secret_name(project.id)))

    async def get(self, person: Person, name: str, needed: Role) -> Project:
        query = _PROJECTS.where(_named(name.strip()), at_least(needed, role_in()))
        row = await self._database.first(query, viewer(person))
        if row is None:
            raise NotFound(_("No such project, or you do not have the {role} role in it.", role=needed.value))
        return _project(row)

    async def visible_to(self, person: Person) -> list[Project]:
        rows = await self._database.all(_PROJECTS.where(role_in().is_not(None)), viewer(person))
        return [_project(row) for row in rows]

    async def remote(self, project_id: int) -> Remote | None:
        query = sa.select(projects.c.git_url, projects.c.git_username).where(projects.c.id == project_id)
        [(url, username)] = await self._database.all(query)
        return Remote(url, username, await self._vault.reveal(_secret_name(project_id))) if url else None

    async def grant(self, actor: Person, username: str, name: str, role: Role | None) -> None:
        """Give someone a role in a project, or take it away with None."""
        project = await self.get(actor, name, Role.ADMIN)
        member = await self._people.named(username)
        if role and not member.is_active:
            raise Conflict(_("{name} is deactivated.", name=member.username))
        key = {"user_id": member.id, "project_id": project.id}

        def replace(transaction: Transaction) -> None:
            transaction.execute(grants.delete().filter_by(**key))
            if role:
                transaction.execute(grants.insert(), {**key, "role": role.value})

        action, details = ("role.grant", {"role": role.value}) if role else ("role.revoke", {})
        await self._audit.commit(Change(actor, action, member.username, details, project.id), replace)

    async def members(self, actor: Person, name: str) -> list[tuple[str, Role]]:
        project = await self.get(actor, name, Role.ADMIN)
        query = sa.select(users.c.username, grants.c.role).join_from(grants, users)
        rows = await self._database.all(
            query.where(grants.c.project_id == project.id, users.c.is_active).order_by(users.c.id)
        )
        return [(username, Role(role)) for username, role in rows]

    def _keep(self, transaction: Transaction, project_id: int, remote: Remote) -> None:
        address = {"git_url": remote.url, "git_username": remote.username}
        transaction.execute(projects.update().where(projects.c.id == project_id), address)
        self._vault.put_in(transaction, _secret_name(project_id), remote.secret)


def _described(remote: Remote) -> dict[str, object]:
    return {"git_url": bare_address(remote.url), "has_credential": bool(remote.secret)}


def _secret_name(project_id: int) -> str:
    return f"project/{project_id}/git"


def _named(name: str) -> sa.ColumnElement[bool]:
    return sa.func.lower(projects.c.name) == sa.func.lower(sa.literal(name, projects.c.name.type))


def _project(row: Row) -> Project:
    project_id, name, git_url, role = row
    return Project(project_id, name, git_url, Role(role))
