"""What a reviewer is asked to approve: one commit, and where it would go."""

from pydantic import BaseModel

from forgeworks.core.errors import Conflict
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person
from forgeworks.sessions.checkouts import Checkouts
from forgeworks.sessions.directory import Session
from forgeworks.sessions.topics import Topics
from forgeworks.workspaces import inspection, lfs, outgoing
from forgeworks.workspaces.github import PullRequest, Repository
from forgeworks.workspaces.mirrors import Mirror, Mirrors, pull_ref, session_refs

ACTION = "publish"


class Proposal(BaseModel, frozen=True):
    commit: str
    since: str  # what the remote already has; the reviewed diff starts here
    tip: str | None  # where the remote's branch must still be
    commits: list[str]  # the newest hundred
    commit_count: int
    files: int
    only_in_history: list[str]  # added and removed again: pushed, but not in the diff
    uncommitted: int  # changed files that are in no commit, and will stay behind
    remote: str
    branch: str
    fork: str | None
    base_branch: str | None
    pull_request: int | None  # the one that it updates
    title: str
    body: str
    lfs_objects: list[str] = []  # uploaded before the commit is pushed


class Proposer:
    def __init__(self, checkouts: Checkouts, mirrors: Mirrors, topics: Topics) -> None:
        self._checkouts = checkouts
        self._mirrors = mirrors
        self._topics = topics

    async def propose(self, person: Person, session: Session, title: str, body: str) -> Proposal:
        """Everything in it that a reviewer relies on is read from the mirror, not from the sandbox."""
        workspace, _base = await self._checkouts.ready(session, person.language)
        status, standing = await inspection.status_of(workspace), session.standing
        pull = await self._pull_to_update(session)
        branch = pull.head_branch if pull else _own_branch(session)
        async with self._mirrors.fresh(session.project_id, standing.pull_request) as mirror:
            if mirror is None:
                raise Conflict(_("This project has no repository."))
            if status.head is None:
                raise _nothing_new()
            commit = inspection.object_id(status.head)
            base_branch = pull.base_branch if pull else standing.base_branch or mirror.default_branch
            tip = await mirror.tip_of(pull_ref(pull.number) if pull else f"refs/heads/{branch}")
            base_tip = await mirror.tip_of(f"refs/heads/{base_branch}")
            published = [each for each in (tip, base_tip) if each]
            known = [*published, *filter(None, [await mirror.tip_of(standing.base or "")])]
            await outgoing.bring_in(
                workspace, mirror.git, commit, known, f"{session_refs(session.id)}{commit}"
            )
            since = await _starting_point(mirror, commit, tip, base_tip)
            if await _brings_back_dropped(mirror, commit, standing.remote_tip, tip):
                raise outgoing.remote_rewritten(
                    branch,
                    _(
                        "Update in the Git tab, or `fwx update {session}`, says how to go on.",
                        session=session.id,
                    ),
                )
            if since is None:
                raise outgoing.remote_moved(branch, session.id)
            # The same commit again is how a pull request that failed to open is retried.
            if since == commit and (
                pull or tip != commit or not await self._topics.repository(session.project_id)
            ):
                raise _nothing_new()
            commits = await outgoing.subjects(mirror.git, since, commit)
            changes, _truncated = await outgoing.changes_between(mirror.git, since, commit)
            count, only_in_history = await outgoing.history_between(mirror.git, since, commit, published)
        lfs_objects = await lfs.Store(mirror.git, mirror.remote).bring_in(workspace, commit, published)
        return Proposal(
            commit=commit,
            since=since,
            tip=tip,
            commits=commits,
            commit_count=count,
            only_in_history=only_in_history,
            files=len(changes),
            uncommitted=len(status.files),
            remote=mirror.remote.url,
            branch=branch,
            fork=pull.head_repository if pull and pull.from_fork else None,
            base_branch=base_branch if pull or base_branch != branch else None,
            pull_request=pull.number if pull else None,
            title=title.strip() or standing.title or branch,
            body=body.strip() or (f"Closes #{standing.issue}" if standing.issue else ""),
            lfs_objects=lfs_objects,
        )

    async def _pull_to_update(self, session: Session) -> PullRequest | None:
        """None where a new one is needed: it is closed, or its author does not let us push to their fork."""
        if not session.standing.pull_request:
            return None
        repository: Repository = await self._topics.require_repository(session.project_id)
        pull = await repository.pull_request(session.standing.pull_request)
        reachable = not pull.from_fork or await repository.for_pushing_to_fork(pull)
        return pull if pull.state == "open" and reachable else None


def _own_branch(session: Session) -> str:
    """A pull request's branch name is its author's choice, and may be `main`."""
    standing = session.standing
    if standing.branch and not standing.started_from_pull:
        return standing.branch
    return f"fwx/{session.id.removeprefix('FWX-')}"


async def _starting_point(mirror: Mirror, commit: str, tip: str | None, base_tip: str | None) -> str | None:
    """None if the push would not be a fast-forward."""
    if tip:
        return tip if await mirror.leads_to(tip, commit) else None
    return (base_tip and await mirror.git.answer("merge-base", base_tip, commit)) or outgoing.EMPTY_TREE


async def _brings_back_dropped(mirror: Mirror, commit: str, seen: str | None, tip: str | None) -> bool:
    return bool(seen and tip and not await mirror.leads_to(seen, tip) and await mirror.leads_to(seen, commit))


def _nothing_new() -> Conflict:
    return Conflict(
        _("There is no new commit to publish."), _("Commit the changes first, or ask the agent to.")
    )
