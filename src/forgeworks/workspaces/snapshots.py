"""A checkout's files as commits on a ref of their own. The person's index and branch are never touched."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from forgeworks.guards.access.roles import Person
from forgeworks.workspaces.changes import Change, first_changes
from forgeworks.workspaces.inspection import BUNDLE, QUIET_GIT, checked, object_id
from forgeworks.workspaces.workspace import Workspace, script

LARGEST_BUNDLE = 64 * 2**20
REF = "refs/forgeworks/checkpoints"
SECONDS = 300
MOST_LISTED = 30

# A copy of the index saves reading the files that have not changed. A nested repository with no commit
# cannot be added, which is exit code 1.
OWN_INDEX = f"""{QUIET_GIT}set -e
scratch=$(mktemp -d -p /dev/shm); trap 'rm -rf "$scratch"' EXIT
[ ! -e .git/index ] || cp -p .git/index "$scratch/index"
export GIT_INDEX_FILE=$scratch/index
has() {{ git cat-file -e "$1^{{commit}}" 2> /dev/null; }}
# Ignored files that taking commit `$1` would overwrite: at one of its files, or a file at one of its folders.
keep_what_is_in_the_way() {{
    added() {{ git diff-tree -r -z --name-only --diff-filter=A "$@"; }}
    now=$(git write-tree)
    {{
        added "$now" "$1"
        added -t "$now" "$1" | xargs -0r sh -c 'for path; do [ -d "$path" ] || printf "%s\\0" "$path"; done' sh
    }} | xargs -0r git ls-files -z --others --ignored --exclude-standard -- | xargs -0r git add --force --
}}
"""
# Each has the one before it as a parent, so that one ref keeps them all and a bundle holds only what is new.
# Arguments: the previous one, "always" or nothing, then the commits that are about to be restored or merged.
# Prints the commit, the tree before it and how many files differ, then the paths that git cannot hold.
TAKE = f"""{OWN_INDEX}previous=$1 always=$2; shift 2
git -c core.safecrlf=false -c advice.addEmbeddedRepo=false add --all --ignore-errors || {{
    [ $? = 1 ]
    git ls-files -z --others --exclude-standard > "$scratch/left"
}}
for coming; do keep_what_is_in_the_way "$coming"; done
tree=$(git write-tree) before=$(git rev-parse -q --verify "$previous^{{tree}}" || git hash-object -t tree /dev/null)
[ "$tree" != "$before" ] || [ -n "$always" ] || exit 0
parents="$(! has "$previous" || echo -p "$previous") $(! has HEAD || echo -p HEAD)"
commit=$(git commit-tree -m Checkpoint "$tree" $parents)
git update-ref {REF} "$commit"
printf '%s\\0' "$commit" "$before" "$(git diff-tree -r --name-only "$before" "$tree" | wc -l)"
git ls-files -z --stage | LC_ALL=C sed -zn 's/^160000[^\\t]*\\t//p'
[ ! -e "$scratch/left" ] || cat "$scratch/left"
"""
# Arguments: the snapshot of how things are, and the one to go to. git refuses if a file has changed since.
RESTORE = f"""{OWN_INDEX}git read-tree --reset "$1"
git update-index -q --refresh || true
git read-tree -m -u "$1" "$2"
# A file that is ignored again is missing from that snapshot only because it was ignored then.
git read-tree "$1"; unset GIT_LITERAL_PATHSPECS
git diff-tree -r -z --name-only --diff-filter=D "$1" "$2" |
    git check-ignore --no-index -z --stdin | git checkout-index -q -z --stdin || true
"""
HOLDS = f'{QUIET_GIT}git rev-list --quiet --objects --no-walk "$1" 2> /dev/null'
UNPACK = f"{QUIET_GIT}git index-pack --stdin --fix-thin > /dev/null"


@dataclass(frozen=True)
class Snapshot:
    commit: str
    files: int
    first_changes: list[Change]
    not_covered: list[str]
    bundle: bytes | None


async def take(
    workspace: Workspace,
    person: Person,
    previous: str,
    base: str,
    *,
    always: bool,
    coming: Sequence[str] = (),
) -> Snapshot | None:
    """None when nothing differs from `previous`, unless `always`."""
    argv = script(TAKE, previous, "always" if always else "", *coming)
    printed = checked(await workspace.run(argv, person, timeout=SECONDS))
    if not printed:
        return None
    commit, before, files, *left = printed.decode(errors="backslashreplace").split("\0")[:-1]
    packed, changes = await asyncio.gather(
        workspace.inspect(script(BUNDLE, REF, previous, base), output_limit=LARGEST_BUNDLE, timeout=SECONDS),
        first_changes(workspace, object_id(before), object_id(commit), MOST_LISTED),
    )
    bundle = packed.stdout if packed.exit_code == 0 and not packed.stopped_by else None
    return Snapshot(commit, int(files), changes, sorted(path.rstrip("/") for path in left)[:200], bundle)


async def restore(workspace: Workspace, person: Person, current: str, wanted: str) -> None:
    checked(await workspace.run(script(RESTORE, current, wanted), person, timeout=SECONDS))


async def holds(workspace: Workspace, commit: str) -> bool:
    return (await workspace.inspect(script(HOLDS, commit))).exit_code == 0


async def unbundle(workspace: Workspace, person: Person, bundle: bytes) -> None:
    _header, _blank, pack = bundle.partition(b"\n\n")
    checked(await workspace.run(script(UNPACK), person, stdin=pack, timeout=SECONDS))
