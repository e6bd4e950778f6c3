"""Start, rename and delete sessions."""

import secrets
from collections.abc import Callable

from forgeworks.core.database import Database, Transaction
from forgeworks.core.errors import Invalid
from forgeworks.core.events.log import EventLog
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, Role
from forgeworks.guards.access.scopes import Scope, require_scope
from forgeworks.guards.audit import Audit, Change
from forgeworks.guards.projects import FREE_CHAT, Projects
from forgeworks.knowledge.evidence.check import SESSION_DELETED
from forgeworks.sessions import events
from forgeworks.sessions.agents.roster import Roster
from forgeworks.sessions.checkouts import Checkouts
from forgeworks.sessions.choice import Chooser
from forgeworks.sessions.directory import Directory, Session, add_session, canonical_id
from forgeworks.sessions.scheduler import Scheduler
from forgeworks.sessions.topics import Topics

ID_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"  # nothing that is misread as something else
ID_LENGTH = 8


class Lifecycle:
    def __init__(
        self,
        database: Database,
        log: EventLog,
        directory: Directory,
        projects: Projects,
        checkouts: Checkouts,
        scheduler: Scheduler,
        roster: Roster,
        chooser: Chooser,
        topics: Topics,
        audit: Audit,
        worker: str,
    ) -> None:
        self._database = database
        self._log = log
        self._directory = directory
        self._projects = projects
        self._checkouts = checkouts
        self._scheduler = scheduler
        self._roster = roster
        self._chooser = chooser
        self._topics = topics
        self._audit = audit
        self._worker = worker
        self.on_deletion: list[Callable[[Transaction, str], None]] = []

    async def start(
        self,
        person: Person,
        project_name: str,
        objective: str,
        agent: str | None,
        *,
        shared: bool = False,
        pr: int | None = None,
        issue: int | None = None,
    ) -> Session:
        free = project_name.strip().lower() == FREE_CHAT
        project = None if free else await self._projects.get(person, project_name, Role.DEVELOPER)
        if project:
            require_scope(person.scopes, Scope.ADMIN)
        if pr and issue:
            raise Invalid(_("Start from a pull request or from an issue, not both."))
        topic = await self._topics.read(project.id if project else None, pr=pr, issue=issue)
        code = "".join(secrets.choice(ID_ALPHABET) for _place in range(ID_LENGTH))
        session_id = f"FWX-{code}"
        own_branch = f"fwx/issue-{issue}-{code}" if issue else f"fwx/{code}"
        started = events.SessionStarted(
            author=person.username,
            project=project.name if project else FREE_CHAT,
            objective=objective,
            agent=await self._chooser.named_or_default(agent, person),
            shared=shared,
            branch=((topic and topic.branch) or own_branch) if project else None,
        )

        def store(transaction: Transaction) -> None:
            stream = self._log.create(transaction, session_id, self._worker)
            add_session(
                transaction,
                session_id,
                project.id if project else None,
                person,
                self._log.clean(session_id, objective),
            )
            self._log.append_in(transaction, stream, started, *[topic.event] if topic else [])

        await self._database.write(store)
        session = await self._directory.get(person, session_id)
        if project:
            self._checkouts.prepare(session, person.language)
        return session

    async def rename(self, person: Person, session_id: str, title: str) -> Session:
        session = await self._directory.get(person, session_id, Role.DEVELOPER)
        await self._log.append(session.stream, events.SessionRenamed(author=person.username, title=title))
        return await self._directory.get(person, session_id)

    async def delete(self, person: Person, session_id: str) -> None:
        """For its author, or an administrator of its project: the log and the checkout go for good."""
        found = await self._directory.load(canonical_id(session_id))
        needed = Role.DEVELOPER if found and found.author == person.username else Role.ADMIN
        session = await self._directory.get(person, session_id, needed)

        def erase(transaction: Transaction) -> None:
            for drop in (*self.on_deletion, self._log.delete_in):
                drop(transaction, session.id)

        owner_id = None if session.project_id else person.id
        deletion = Change(
            person, SESSION_DELETED, session.id, {}, session.project_id, owner_id, Role.OBSERVER
        )
        await self._audit.commit(deletion, erase)
        await self._scheduler.stop(session.id)
        await self._roster.release(session.id)
        await self._checkouts.discard(session)
        await self._database.drop_old_pages()
