"""Skills in a commit, read from git's objects: there is no checkout, so no link, hook or filter to trust."""

import errno
import io
import os
from collections.abc import Sequence
from functools import partial

from forgeworks.knowledge.skills.reading.trees import Entry, Tree, grouped
from forgeworks.workspaces.host_git import HostGit

LINK, SUBMODULE, EXECUTABLE = "120000", "160000", "100755"
LONGEST_LINK = 4_096


async def commit_tree(git: HostGit, commit: str, folders: Sequence[str] = ()) -> Tree:
    listed = await _output(git, "ls-tree", "-r", "-l", "-z", "--end-of-options", commit, *folders)
    return grouped(dict(map(_entry, listed.split(b"\0")[:-1])), partial(_read, git), folders)


def _entry(line: bytes) -> tuple[str, Entry]:
    facts, path = os.fsdecode(line).split("\t", 1)
    mode, _type, name, size = facts.split()
    if mode == SUBMODULE or not size.isdigit() or (mode == LINK and int(size) > LONGEST_LINK):
        return path, Entry("other", name, stamp=name)
    return path, Entry("link" if mode == LINK else "file", name, int(size), mode == EXECUTABLE, name)


async def _read(git: HostGit, entries: Sequence[Entry]) -> list[bytes]:
    names = "".join(f"{entry.handle}\n" for entry in entries)
    output = io.BytesIO(await _output(git, "cat-file", "--batch=", stdin=names.encode()))
    return [output.read(entry.size + 2)[1:-1] for entry in entries]  # a line end stands on each side


async def _output(git: HostGit, *arguments: str, stdin: bytes = b"") -> bytes:
    outcome = await git.attempt(*arguments, stdin=stdin)
    if outcome.exit_code != 0 or outcome.stopped_by:
        raise OSError(errno.EIO, outcome.complaint)
    return outcome.stdout
