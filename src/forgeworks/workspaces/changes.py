"""What a session changed since its starting commit: commits, edits and untracked files alike."""

import re
from collections.abc import Awaitable, Callable
from itertools import groupby
from typing import Literal

from pydantic import BaseModel

from forgeworks.core.errors import NotFound
from forgeworks.core.processes import Completed
from forgeworks.core.translations import _
from forgeworks.workspaces.inspection import QUIET_GIT, checked, unescaped
from forgeworks.workspaces.workspace import Workspace, script

MOST_FILES = 2_000
LARGEST_PATCH_BYTES = 512 * 1024
LONGEST_PATCH_LINES = 10_000
CONTEXT_LINES = 3

Status = Literal["added", "modified", "deleted", "renamed"]
STATUSES: dict[str, Status] = {"A": "added", "D": "deleted", "R": "renamed"}

DIFF_OPTIONS = (
    "--no-color --no-ext-diff --no-textconv --submodule=short --src-prefix=a/ --dst-prefix=b/ "
    "--find-renames --raw --numstat -z"
)

# Untracked files are marked "to be added" in a throw-away index, so that one diff covers them too while the
# person's own index and object store stay as they are. git cannot so mark a nested repository that has no
# commit, so each nested one is also printed as "?path". Arguments: base, diff options, then paths.
DIFF = rf"""{QUIET_GIT}base=$1 options=$2; shift 2
git ls-files -z --others --exclude-standard -- "$@" > /tmp/others || exit
if [ $# != 0 ]; then  # git is slow to pass over the rest of a large index
    git ls-files -z --stage -- "$@" | GIT_INDEX_FILE=/tmp/index git update-index -z --index-info || exit
    export GIT_INDEX_FILE=/tmp/index
fi
if [ -s /tmp/others ]; then
    head -zn {MOST_FILES + 1} /tmp/others > /tmp/untracked
    LC_ALL=C sed -zn 's|\(.*\)/$|?\1|p' /tmp/untracked
    mkdir /tmp/objects
    [ $# != 0 ] || [ ! -e .git/index ] || cp -p .git/index /tmp/index
    export GIT_INDEX_FILE=/tmp/index GIT_OBJECT_DIRECTORY=/tmp/objects
    export GIT_ALTERNATE_OBJECT_DIRECTORIES=/workspace/.git/objects
    git add --intent-to-add --ignore-errors --pathspec-from-file=/tmp/untracked --pathspec-file-nul 2>/dev/null
fi
git diff {DIFF_OPTIONS} $options "$base" -- "$@"
"""
DIFF_OF_COMMITS = f"""{QUIET_GIT}old=$1 new=$2 options=$3; shift 3
git diff {DIFF_OPTIONS} --no-renames $options "$old" "$new" -- "$@" """
# Only those files' lines are counted, however many more have changed.
FIRST_CHANGES = f"""{QUIET_GIT}git diff-tree -r -z --name-only "$1" "$2" | head -zn "$3" |
    xargs -0r git -c core.bigFileThreshold=16m diff-tree -r {DIFF_OPTIONS} --no-renames "$1" "$2" --"""

Patcher = Callable[[list[str], str], Awaitable[Completed]]  # from paths and git's option for context


class Change(BaseModel):
    path: str
    status: Status
    old_path: str | None = None
    added: int | None = None  # None for a binary file
    removed: int | None = None


class Diff(Change):
    patch: str
    too_large: bool = False


async def list_changes(workspace: Workspace, base: str) -> tuple[list[Change], bool]:
    return changes_in(await workspace.inspect(script(DIFF, base, "")))


async def first_changes(workspace: Workspace, old: str, new: str, count: int) -> list[Change]:
    return changes_in(await workspace.inspect(script(FIRST_CHANGES, old, new, str(count))))[0][:count]


def patcher(workspace: Workspace, base: str, until: str | None = None) -> Patcher:
    """Compares `base` with the files as they are, or with the commit `until`."""
    text, *commits = (DIFF_OF_COMMITS, base, until) if until else (DIFF, base)
    return lambda paths, context: workspace.inspect(
        script(text, *commits, context, *paths), output_limit=LARGEST_PATCH_BYTES
    )


def changes_in(outcome: Completed) -> tuple[list[Change], bool]:
    """The changed files by path, and whether there were more than MOST_FILES."""
    changes, _patch = _parse(outcome)
    # Past the cap, generated files must not push out the edits that someone came to see.
    kept = sorted(changes.values(), key=lambda change: change.status == "added")[:MOST_FILES]
    return sorted(kept, key=lambda change: change.path), len(changes) > MOST_FILES


async def diff_in(patch_of: Patcher, path: str, old_path: str | None, *, whole: bool) -> Diff:
    """`whole` keeps every unchanged line too, unless that makes it too large."""
    if whole and not (diff := await _diff(patch_of, path, old_path, LONGEST_PATCH_LINES)).too_large:
        return diff
    return await _diff(patch_of, path, old_path, CONTEXT_LINES)


async def _diff(patch_of: Patcher, path: str, old_path: str | None, context: int) -> Diff:
    """With `old_path`, a renamed file is compared with its former self instead of shown as new."""
    paths = [name for name in (path, old_path) if name is not None]
    unchanged = NotFound(_("{path} has no changes in this session.", path=path))
    if any(name.startswith("/") or "\0" in name or ".." in name.split("/") or not name for name in paths):
        raise unchanged
    outcome = await patch_of([*paths, *map(unescaped, paths)], f"--unified={context}")
    changes, patches = _parse(outcome)
    if path not in changes:
        raise unchanged
    # A folder that has taken a file's name brings its own files along.
    patch = dict(zip(changes, _by_file(patches), strict=False)).get(path, "")
    too_large = outcome.stopped_by == "output" or patch.count("\n") > LONGEST_PATCH_LINES
    return Diff(**changes[path].model_dump(), patch="" if too_large else patch, too_large=too_large)


def line_in(patch: str, number: int, side: Literal["new", "old"]) -> str | None:
    """The text of a file's line, if the patch shows it."""
    current, other_side = None, "-" if side == "new" else "+"
    for line in patch.split("\n"):
        if hunk := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            current = int(hunk[2 if side == "new" else 1])
        elif current is not None and line[:1] in (" ", "+", "-") and line[0] != other_side:
            if current == number:
                return line[1:].removesuffix("\r")
            current += 1
    return None


def _by_file(patches: str) -> list[str]:
    """A file that became a link has two parts under the same heading."""
    parts = re.split(r"^(?=diff --git )", patches, flags=re.MULTILINE)[1:]
    return ["".join(same) for _heading, same in groupby(parts, lambda part: part.partition("\n")[0])]


def _parse(outcome: Completed) -> tuple[dict[str, Change], str]:
    """Read `git diff --raw --numstat -z [--patch]`. The checkout is not trusted, so it may end anywhere."""
    summary, separator, patch = checked(outcome).decode(errors="backslashreplace").partition("\0\0")
    fields = iter(summary.split("\0") if separator else summary.split("\0")[:-1])
    changes: dict[str, Change] = {}
    nested = []
    for field in fields:
        if field.startswith("?"):
            nested.append(field[1:])
        elif field.startswith(":"):
            status = STATUSES.get(field.rpartition(" ")[2][:1], "modified")
            old_path = next(fields, "") if status == "renamed" else None
            if path := next(fields, ""):
                changes[path] = Change(path=path, status=status, old_path=old_path)
        elif field.count("\t") >= 2:
            added, removed, path = field.split("\t", 2)
            if not path:
                _old_path, path = next(fields, ""), next(fields, "")
            if path in changes and added.isdecimal() and removed.isdecimal():
                changes[path].added, changes[path].removed = int(added), int(removed)
    return changes | {
        path: Change(path=path, status="added") for path in nested if path not in changes
    }, patch
