"""Which hosts a session may reach, and asking a person about the others."""

from typing import Literal

import sqlalchemy as sa

from forgeworks.core.database import Database, Text, Transaction, metadata
from forgeworks.core.errors import Invalid
from forgeworks.core.events.tables import streams
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, Role
from forgeworks.guards.access.tables import projects
from forgeworks.guards.audit import Audit, Change
from forgeworks.guards.decisions import Answer, Asker, Decisions, Request, pending_in
from forgeworks.guards.egress.addresses import Destination, parse_rule
from forgeworks.guards.projects import Projects

ACTION = "network.reach"
Verdict = Literal["allowed", "asked", "refused"]

allowed_hosts = sa.Table(
    "allowed_hosts",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("session_id", sa.ForeignKey(streams.c.id, ondelete="CASCADE"), index=True),
    sa.Column("project_id", sa.ForeignKey(projects.c.id), index=True),
    sa.Column("host", Text, nullable=False),
)


class HostPermissions:
    def __init__(self, database: Database, decisions: Decisions, projects: Projects, audit: Audit) -> None:
        self._database = database
        self._decisions = decisions
        self._projects = projects
        self._audit = audit
        decisions.handle(ACTION, self._on_answer)

    async def verdict(self, asker: Asker, destination: Destination) -> Verdict:
        ours = _open_to(asker.stream.id, asker.project_id)
        if destination.is_covered_by(
            host for (host,) in await self._database.all(sa.select(allowed_hosts.c.host).where(ours))
        ):
            return "allowed"
        request = Request(action=ACTION, details={"host": str(destination)})
        return "asked" if await self._decisions.ask(asker, request, unless_refused=True) else "refused"

    async def of_project(self, person: Person, name: str) -> list[str]:
        project = await self._projects.get(person, name, Role.OBSERVER)
        rows = await self._database.all(sa.select(allowed_hosts.c.host).filter_by(project_id=project.id))
        return sorted({host for (host,) in rows})

    async def set_for_project(self, person: Person, name: str, host: str, *, allowed: bool) -> None:
        """The same role as answering a decision about it."""
        project, host = await self._projects.get(person, name, Role.REVIEWER), parse_rule(host)
        rule = {"project_id": project.id, "host": host}
        edit = allowed_hosts.insert().values(rule) if allowed else allowed_hosts.delete().filter_by(**rule)
        action = "host.allow" if allowed else "host.disallow"
        change = Change(person, action, host, project_id=project.id, role=Role.OBSERVER)
        await self._audit.commit(change, lambda transaction: transaction.execute(edit))

    def _on_answer(self, transaction: Transaction, answer: Answer) -> bool:
        if answer.for_project and answer.project_id is None:
            raise Invalid(_("A free chat has no project."))
        if answer.approved:
            holder = (
                {"project_id": answer.project_id} if answer.for_project else {"session_id": answer.session_id}
            )
            transaction.execute(allowed_hosts.insert(), {"host": answer.request.details["host"], **holder})
        # One install often meets several hosts. The agent goes on once, after the last of them.
        return answer.asked_by_agent and not pending_in(transaction, answer.session_id, ACTION, by_agent=True)


def has_network(transaction: Transaction, session_id: str, project_id: int | None) -> bool:
    """Whether the session may reach any host at all."""
    any_host = sa.select(allowed_hosts.c.id).where(_open_to(session_id, project_id)).limit(1)
    return transaction.execute(any_host).first() is not None


def _open_to(session_id: str, project_id: int | None) -> sa.ColumnElement[bool]:
    own = allowed_hosts.c.session_id == session_id
    return own if project_id is None else own | (allowed_hosts.c.project_id == project_id)
