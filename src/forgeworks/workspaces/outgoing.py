"""Commits on their way out: as a bundle from the sandbox into the mirror, and from there to the remote."""

from forgeworks.core.errors import Conflict, TooLarge
from forgeworks.core.translations import _
from forgeworks.guards.remotes import Remote
from forgeworks.workspaces.changes import DIFF_OPTIONS, LARGEST_PATCH_BYTES, Change, Patcher, changes_in
from forgeworks.workspaces.host_git import HostGit
from forgeworks.workspaces.inspection import BUNDLE, checked, object_id
from forgeworks.workspaces.workspace import Workspace, script

LARGEST_BUNDLE = 256 * 2**20
EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"


class PushRefused(Conflict):
    code = "push_refused"


async def bring_in(workspace: Workspace, git: HostGit, commit: str, known: list[str], keep_as: str) -> None:
    """Copy `commit` into the mirror. Its bytes come from a sandbox, so git checks every object."""
    if not await _is_whole(git, commit):
        outcome = await workspace.inspect(
            script(BUNDLE, "HEAD", *known), output_limit=LARGEST_BUNDLE, timeout=600
        )
        if outcome.stopped_by == "output":
            raise TooLarge(_("The new commits come to more than {limit} MiB.", limit=LARGEST_BUNDLE // 2**20))
        _header, _blank, pack = checked(outcome).partition(b"\n\n")
        indexed = await git.attempt("index-pack", "--strict", "--fix-thin", "--stdin", stdin=pack)
        if indexed.exit_code != 0:
            raise Conflict(_("git refuses these commits: {complaint}", complaint=indexed.complaint))
        if not await _is_whole(git, commit):
            raise Conflict(_("The branch moved while it was being read."), _("Try again."))
    await git.run("update-ref", keep_as, object_id(commit))


async def subjects(git: HostGit, since: str, commit: str) -> list[str]:
    """Newest first."""
    excluded = [] if since == EMPTY_TREE else [f"^{since}"]
    return (await git.run("log", "--max-count=100", "--format=%h %s", commit, *excluded)).splitlines()


async def history_between(
    git: HostGit, since: str, commit: str, published: list[str]
) -> tuple[int, list[str]]:
    """How many commits are new to the remote, and the files that they add but the last of them lacks."""
    new = [commit, *(f"^{each}" for each in published)]
    added = ("-z", "--name-only", "--no-renames", "--diff-filter=A")
    ever = await git.run("log", "--format=", "--diff-merges=combined", *added, *new)
    still = await git.run("diff", *added, since, commit)
    gone = set(ever.split("\0")) - {*still.split("\0"), ""}
    return int(await git.run("rev-list", "--count", *new)), sorted(gone)[:100]


async def changes_between(git: HostGit, since: str, commit: str) -> tuple[list[Change], bool]:
    return changes_in(await git.attempt("diff", *DIFF_OPTIONS.split(), since, commit))


def patcher(git: HostGit, since: str, commit: str) -> Patcher:
    return lambda paths, context: git.attempt(
        "diff", *DIFF_OPTIONS.split(), context, since, commit, "--", *paths, output_limit=LARGEST_PATCH_BYTES
    )


async def push(
    git: HostGit, remote: Remote, commit: str, branch: str, tip: str | None, session_id: str
) -> None:
    """Exactly that commit, onto exactly the `tip` that it was reviewed against and descends from.

    A plain push would also go onto a branch that has been wound back, and so publish what nobody reviewed.
    """
    ref = f"refs/heads/{branch}"
    unmoved = f"--force-with-lease={ref}:{tip or ''}"
    outcome = await git.attempt(
        "push", "--porcelain", unmoved, "--", remote.url, f"{commit}:{ref}", remote=remote
    )
    if outcome.exit_code == 0:
        return
    if b"[rejected]" in outcome.stdout:
        raise remote_moved(branch, session_id)
    reason = outcome.stdout.decode(errors="replace").partition("[remote rejected]")[2].partition("\n")[0]
    raise PushRefused(
        _("The push was refused: {complaint}", complaint=f"{reason} {outcome.complaint}".strip()),
        _("Check that the project's credential may write to {branch}, then publish again.", branch=branch),
    )


def remote_moved(branch: str, session_id: str) -> PushRefused:
    return PushRefused(
        _(
            "The remote's {branch} has changed, and a push is never forced.",
            branch=branch,
        ),
        _(
            "Bring the change in with Update in the Git tab, or `fwx update {session}`, then publish again.",
            session=session_id,
        ),
    )


def remote_rewritten(branch: str, next_step: str) -> PushRefused:
    return PushRefused(
        _(
            "The remote's {branch} was rewritten, and this session holds commits that it dropped.",
            branch=branch,
        ),
        next_step,
    )


async def _is_whole(git: HostGit, commit: str) -> bool:
    return (
        await git.answer(
            "rev-list", "--quiet", "--objects", f"{object_id(commit)}^{{commit}}", "--not", "--all"
        )
        is not None
    )
