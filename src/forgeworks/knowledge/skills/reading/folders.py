"""Skills in a folder of the server's."""

import asyncio
import os
import posixpath
import stat
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from forgeworks.core.files import read_unless_link
from forgeworks.knowledge.skills.reading.bundles import MOST_FILES
from forgeworks.knowledge.skills.reading.trees import IGNORED, Entry, Tree, is_manifest
from forgeworks.knowledge.skills.remarks import Oddity, remark

DEEPEST = 16
MOST_FOLDERS = 20_000


async def folder_tree(root: Path, closed: Path) -> Tree:
    """People link whole skills into these folders, so such links are followed, though never into `closed`.

    Raises OSError if the root itself cannot be read.
    """
    return await asyncio.to_thread(_Search(root, closed).run)


class _Search:
    def __init__(self, root: Path, closed: Path) -> None:
        self._root = root
        self._closed = closed
        self._tree = Tree(_read)
        self._seen: set[str] = set()

    def run(self) -> Tree:
        children = _children(str(self._root))
        self._seen.add(os.path.realpath(self._root))
        self._descend("", children)
        if not self._tree.skills and any(map(_is_manifest, children)):
            return Tree(_read, {"": _entries(children)})
        return self._tree

    def _descend(self, path: str, children: list[os.DirEntry[str]]) -> None:
        # Real folders first, so that a skill is not known by the name of a link to it.
        for child in sorted(children, key=lambda each: each.is_symlink()):
            inner = posixpath.join(path, child.name)
            try:
                if oddity := self._visit(inner, child):
                    self._tree.problems.append(remark(inner, oddity))
            except OSError as error:
                self._tree.problems.append(remark(inner, Oddity.UNREADABLE, error.strerror or ""))

    def _visit(self, path: str, child: os.DirEntry[str]) -> Oddity | None:
        if not child.is_dir():
            return Oddity.DANGLING_LINK if child.is_symlink() and not Path(child).exists() else None
        real = os.path.realpath(child)
        if child.is_symlink() and self._meets_closed(Path(real)):
            return Oddity.FOLDER_LINK
        if real in self._seen or child.name == "node_modules" or real == str(self._closed):
            return None
        if path.count("/") >= DEEPEST or len(self._seen) > MOST_FOLDERS:
            return Oddity.TOO_MANY
        self._seen.add(real)
        children = _children(real)
        if any(map(_is_manifest, children)):
            self._tree.skills[path] = _entries(children)
        else:
            self._descend(path, children)
        return None

    def _meets_closed(self, real: Path) -> bool:
        inside = real.is_relative_to(self._closed) and not real.is_relative_to(self._root)
        return inside or self._closed.is_relative_to(real)


def _children(folder: str) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as found:
        return sorted((each for each in found if each.name not in IGNORED), key=lambda each: each.name)


def _is_manifest(child: os.DirEntry[str]) -> bool:
    return is_manifest(child.name) and not child.is_dir(follow_symlinks=False)


def _entries(children: list[os.DirEntry[str]]) -> dict[str, Entry]:
    return dict(islice(_walk("", children), MOST_FILES + 1))


def _walk(path: str, children: list[os.DirEntry[str]]) -> Iterator[tuple[str, Entry]]:
    for child in children:
        inner = posixpath.join(path, child.name)
        if child.is_dir(follow_symlinks=False) and inner.count("/") < DEEPEST:
            yield from _walk(inner, _children(child.path))
        else:
            yield inner, _entry(child)


def _entry(child: os.DirEntry[str]) -> Entry:
    status = child.stat(follow_symlinks=False)
    mode, stamp = status.st_mode, f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    if stat.S_ISREG(mode):
        return Entry("file", child.path, status.st_size, bool(mode & stat.S_IXUSR), stamp)
    return Entry("link" if stat.S_ISLNK(mode) else "other", child.path, stamp=stamp)


async def _read(entries: Sequence[Entry]) -> list[bytes]:
    return await asyncio.to_thread(lambda: list(map(_content, entries)))


def _content(entry: Entry) -> bytes:
    path = Path(entry.handle)
    return os.fsencode(path.readlink()) if entry.kind == "link" else read_unless_link(path, entry.size)
