"""What folders, repositories and archives have in common: entries, grouped into skills."""

import posixpath
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from forgeworks.knowledge.skills.reading.manifest import FILE_NAME
from forgeworks.knowledge.skills.remarks import Oddity, Remark, remark

# Running a skill in place makes these, and nobody can review them.
IGNORED = frozenset({".git", "__pycache__", ".DS_Store", "__MACOSX"})


class Entry(NamedTuple):
    kind: Literal["file", "link", "other"]
    handle: str  # how its tree finds the content
    size: int = 0
    executable: bool = False
    stamp: str = ""  # differs whenever the content may


Entries = Mapping[str, Entry]
# A file's bytes, or where a link points. It raises OSError for what cannot be read.
Reader = Callable[[Sequence[Entry]], Awaitable[list[bytes]]]


@dataclass(frozen=True)
class Tree:
    read: Reader
    skills: dict[str, Entries] = field(default_factory=dict)  # by folder; "" is the tree's own root
    problems: list[Remark] = field(default_factory=list)


async def _nothing(_entries: Sequence[Entry]) -> list[bytes]:
    return []


EMPTY = Tree(_nothing)


def grouped(entries: Entries, read: Reader, collections: Sequence[str] = ()) -> Tree:
    """A skill is the outermost folder with a SKILL.md. The root is one only when it holds no other.

    The folders named in `collections` hold skills, and never are one.
    """
    kept = {path: entry for path, entry in entries.items() if IGNORED.isdisjoint(path.split("/"))}
    folders = {posixpath.dirname(path) for path in kept if is_manifest(posixpath.basename(path))}
    folders.difference_update(collections)
    if folders == {""}:
        return Tree(read, {"": kept})
    skills: dict[str, dict[str, Entry]] = {}
    problems = []
    for path, entry in kept.items():
        if folder := next((each for each in ancestors(path) if each in folders), None):
            skills.setdefault(folder, {})[path.removeprefix(f"{folder}/")] = entry
        elif entry.kind == "link" and not PurePosixPath(path).suffix:
            problems.append(remark(path, Oddity.FOLDER_LINK))
    return Tree(read, dict(skills), problems)


def is_manifest(name: str) -> bool:
    return name.lower() == FILE_NAME.lower()


def is_safe(path: str) -> bool:
    """Whether it stays inside whichever folder it is written to, and shows as what it is."""
    parts = path.split("/")
    fits = (
        path.isprintable() and len(path.encode()) < 1_000 and all(len(part.encode()) < 256 for part in parts)
    )
    return fits and {"", ".", ".."}.isdisjoint(parts)


def ancestors(path: str) -> Iterable[str]:
    return (path[:index] for index, letter in enumerate(path) if letter == "/" and index)
