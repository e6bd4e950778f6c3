"""Ask a checkout about its files and its git state. The answers come from a sandbox, and are only text."""

import os
import re
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from forgeworks.core.errors import Invalid, NotFound
from forgeworks.core.processes import Completed
from forgeworks.core.translations import _
from forgeworks.workspaces.host_git import WorkspaceUnavailable
from forgeworks.workspaces.workspace import Workspace, script

LARGEST_FILE = 2**20
MOST_ENTRIES = 10_000
MOST_OWN_COMMITS = 200
MISSING, OUTSIDE = 3, 4

# The checkout's own configuration must not start hooks or daemons. Its filters still run, in the sandbox.
QUIET_GIT = """export GIT_DIR=.git GIT_LITERAL_PATHSPECS=1 GIT_OPTIONAL_LOCKS=0
git() { command git -c core.fsmonitor=false -c core.hooksPath=/dev/null -c core.splitIndex=false \\
    -c core.quotePath=false -c core.bigFileThreshold=16m -c core.attributesFile=/dev/null \\
    -c diff.autoRefreshIndex=true -c log.showSignature=false -c commit.gpgSign=false -c gc.auto=0 "$@"; }
"""
# Arguments: a ref, then commits that the reader already has. Those that the checkout lacks are passed over.
BUNDLE = f"""{QUIET_GIT}ref=$1; shift
for known; do shift; ! git cat-file -e "$known^{{commit}}" 2> /dev/null || set -- "$@" "^$known"; done
git bundle create -q - "$ref" "$@"
"""
# The dot keeps a name's own final newline from being dropped.
RESOLVE = f"""real=$(realpath -e -- "./$1" 2> /dev/null && echo .) || exit {MISSING}
real=${{real%??}}
case $real in /workspace | /workspace/*) ;; *) exit {OUTSIDE};; esac
"""
LIST = f"""{RESOLVE}[ -d "$real" ] || exit {MISSING}
find "$real" -mindepth 1 -maxdepth 1 ! -name .git -printf '%y\\0%s\\0%f\\0%l\\0' | head -zn {4 * MOST_ENTRIES + 4}"""
READ = f"""{RESOLVE}[ -f "$real" ] || exit {MISSING}
stat -c %s "$real" && head -c {LARGEST_FILE} "$real" """
STATUS = f"{QUIET_GIT}git status --porcelain=v2 --branch --no-renames --untracked-files=normal -z"
LOG = f"""{QUIET_GIT}git rev-parse -q --verify HEAD > /dev/null || {{ git rev-parse --git-dir > /dev/null; exit; }}
git log -z --no-color --no-notes --format='%H%x00%an%x00%at%x00%s' "$@" """
HEAD = f"{QUIET_GIT}git rev-parse -q --verify 'HEAD^{{commit}}' || git rev-parse --git-dir > /dev/null"
KINDS: dict[str, Literal["file", "folder", "link"]] = {"d": "folder", "l": "link"}


class FileEntry(BaseModel):
    name: str
    kind: Literal["file", "folder", "link"]
    size: int
    target: str | None


class FileContent(BaseModel):
    path: str
    size: int
    binary: bool
    truncated: bool
    text: str


class FileStatus(BaseModel):
    """git's own letters: M, A, D, U, and ? for untracked. A dot is no change."""

    path: str
    staged: str
    unstaged: str

    @property
    def conflicted(self) -> bool:
        return "U" in self.staged + self.unstaged or self.staged + self.unstaged in ("AA", "DD")


class GitStatus(BaseModel):
    branch: str | None  # None when HEAD is detached
    head: str | None
    files: list[FileStatus]


class Commit(BaseModel):
    id: str
    author: str
    at: datetime
    subject: str


async def list_folder(workspace: Workspace, path: str) -> list[FileEntry]:
    """Folders first. A link is shown as a link."""
    entries = [
        FileEntry(name=name, kind=KINDS.get(kind, "file"), size=int(size), target=target or None)
        for kind, size, name, target in _records(await _inside(workspace, LIST, path), 4)
    ]
    return sorted(entries, key=lambda entry: (entry.kind != "folder", entry.name))


async def read_file(workspace: Workspace, path: str) -> FileContent:
    size, _newline, content = (await _inside(workspace, READ, path)).partition(b"\n")
    binary = b"\0" in content[:8_000]  # git's own test
    text = "" if binary else content.decode("utf-8-sig", errors="backslashreplace")
    return FileContent(
        path=path, size=int(size), binary=binary, truncated=int(size) > len(content), text=text
    )


async def status_of(workspace: Workspace) -> GitStatus:
    lines = [line for (line,) in _records(checked(await workspace.inspect(script(STATUS))), 1)]
    heading = dict(line[2:].partition(" ")[::2] for line in lines if line.startswith("# "))
    branch, head = heading.get("branch.head"), heading.get("branch.oid")
    return GitStatus(
        branch=None if branch == "(detached)" else branch,
        head=None if head == "(initial)" else head,
        files=[_file_status(line) for line in lines if line[:1] in ("1", "u", "?")][:MOST_ENTRIES],
    )


async def history_of(workspace: Workspace, skip: int, limit: int) -> list[Commit]:
    return await _log(workspace, f"--skip={min(skip, 2**30)}", f"--max-count={limit}")


async def own_commits(workspace: Workspace, base: str) -> list[Commit]:
    """Oldest first: those on any of its branches that it neither started with nor took from the remote."""
    reach = ("--first-parent", "HEAD", "--branches", "--not", base, "--remotes", "--")
    return await _log(workspace, "--reverse", f"--max-count={MOST_OWN_COMMITS}", *reach)


async def _log(workspace: Workspace, *options: str) -> list[Commit]:
    output = checked(await workspace.inspect(script(LOG, *options)))
    return [
        Commit.model_validate(
            {
                "id": commit,
                "author": author,
                "at": int(at) if at.isdecimal() and len(at) < 11 else 0,
                "subject": subject,
            }
        )
        for commit, author, at, subject in _records(output, 4)
    ]


async def head_of(workspace: Workspace) -> str | None:
    head = checked(await workspace.inspect(script(HEAD))).decode(errors="replace").strip()
    return object_id(head) if head else None


def checked(outcome: Completed) -> bytes:
    if outcome.exit_code != 0 and outcome.stopped_by != "output":
        raise _unreadable(outcome.complaint)
    return outcome.stdout


def object_id(text: str) -> str:
    """Before a sandbox's word goes into the log or into one of the server's own commands."""
    if not re.fullmatch("[0-9a-f]{40}", text):
        raise _unreadable(f"{text[:80]!r} is not an object's name")
    return text


def unescaped(path: str) -> str:
    """A byte that is not UTF-8 is listed as an escape, and comes back as one."""
    return os.fsdecode(
        re.sub(rb"\\x([89a-f][0-9a-f])", lambda escape: bytes([int(escape[1], 16)]), path.encode())
    )


async def _inside(workspace: Workspace, shell: str, path: str) -> bytes:
    missing = NotFound(_("The checkout has no such file or folder: {path}", path=path))
    if "\0" in path:
        raise missing
    outcome = await workspace.inspect(script(shell, unescaped(path)))
    if outcome.exit_code == MISSING:
        raise missing
    if outcome.exit_code == OUTSIDE:
        raise Invalid(_("{path} leads outside the checkout.", path=path))
    return checked(outcome)


def _records(output: bytes, width: int) -> list[tuple[str, ...]]:
    fields = output.decode(errors="backslashreplace").split("\0")[:-1]
    return list(zip(*[iter(fields)] * width, strict=False))


def _file_status(line: str) -> FileStatus:
    if line.startswith("?"):
        return FileStatus(path=line[2:], staged=".", unstaged="?")
    return FileStatus(
        path=line.split(" ", 8 if line.startswith("1") else 10)[-1], staged=line[2:3], unstaged=line[3:4]
    )


def _unreadable(complaint: str) -> WorkspaceUnavailable:
    return WorkspaceUnavailable(
        _("git cannot read the checkout: {complaint}", complaint=complaint),
        _("The files are still there: repair .git with a command, or start a new session."),
    )
