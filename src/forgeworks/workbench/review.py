"""A session's changes, for anyone who may read it: in its checkout, or as proposed for publishing."""

from forgeworks.core.errors import NotFound
from forgeworks.core.paging import Page, slice_of
from forgeworks.core.redaction import Redactor
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, Role
from forgeworks.guards.decisions import Decisions
from forgeworks.sessions.checkouts import Checkouts
from forgeworks.sessions.directory import Directory, Session
from forgeworks.workbench.checkpoints import Checkpoints
from forgeworks.workbench.publishing.proposal import ACTION, Proposal
from forgeworks.workspaces import outgoing
from forgeworks.workspaces.changes import Change, Diff, diff_in, list_changes, patcher
from forgeworks.workspaces.host_git import HostGit
from forgeworks.workspaces.mirrors import Mirrors
from forgeworks.workspaces.workspace import Workspace


class Changes(Page[Change]):
    truncated: bool = False


class Review:
    """With `decision`, the answer comes from the mirror, where nothing in a sandbox can colour it."""

    def __init__(
        self,
        directory: Directory,
        checkouts: Checkouts,
        decisions: Decisions,
        mirrors: Mirrors,
        checkpoints: Checkpoints,
        redactor: Redactor,
    ) -> None:
        self._directory = directory
        self._checkouts = checkouts
        self._decisions = decisions
        self._mirrors = mirrors
        self._checkpoints = checkpoints
        self._redactor = redactor

    async def changes(
        self,
        person: Person,
        session_id: str,
        limit: int,
        cursor: str | None = None,
        decision: str | None = None,
    ) -> Changes:
        session = await self._directory.get(person, session_id)
        if decision:
            changes, truncated = await outgoing.changes_between(
                *await self._proposed(person, session, decision)
            )
        elif session.standing.checkout == "none":
            return Changes(items=[])
        else:
            changes, truncated = await list_changes(*await self._compared(person, session))
        page = slice_of(changes, limit, cursor)
        return Changes(items=page.items, next=page.next, truncated=truncated)

    async def diff(
        self,
        person: Person,
        session_id: str,
        path: str,
        old_path: str | None = None,
        *,
        decision: str | None = None,
        checkpoint: int | None = None,
        whole: bool = False,
    ) -> Diff:
        session = await self._directory.get(person, session_id)
        if decision:
            patch_of = outgoing.patcher(*await self._proposed(person, session, decision))
        elif session.standing.checkout == "none":
            raise NotFound(_("A free chat has no checkout."))
        elif checkpoint is not None:
            patch_of = patcher(*await self._checkpoints.step_to(person, session, checkpoint))
        else:
            patch_of = patcher(*await self._compared(person, session))
        diff = await diff_in(patch_of, path, old_path, whole=whole)
        return diff.model_copy(update={"patch": self._redactor.redact(diff.patch, session.id)})

    async def _compared(self, person: Person, session: Session) -> tuple[Workspace, str]:
        checkout = await self._checkouts.to_look_at(session, person.language)
        return checkout.workspace, await self._checkouts.baseline(session, checkout)

    async def _proposed(self, person: Person, session: Session, decision_id: str) -> tuple[HostGit, str, str]:
        decision = await self._decisions.get(person, decision_id, Role.OBSERVER)
        if (decision.session_id, decision.action) != (session.id, ACTION) or session.project_id is None:
            raise NotFound(_("That decision is not about publishing this session."))
        proposal = Proposal.model_validate(decision.details)
        return self._mirrors.git_of(session.project_id), proposal.since, proposal.commit
