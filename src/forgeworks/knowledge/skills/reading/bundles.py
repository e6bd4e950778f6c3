"""All of one skill's files, and the digest that an approval is bound to."""

import hashlib
import json
import os
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from forgeworks.knowledge.skills.reading.manifest import FILE_NAME, Manifest, read_manifest
from forgeworks.knowledge.skills.reading.trees import Entries, Entry, Tree, ancestors, is_manifest, is_safe
from forgeworks.knowledge.skills.remarks import Oddity, Remark, remark

MIB = 2**20
LARGEST_MANIFEST, LARGEST_FILE, LARGEST_SKILL = MIB, 5 * MIB, 20 * MIB
MOST_FILES = 1_000
MOST_HOPS = 8


class File(NamedTuple):
    path: str
    content: bytes
    executable: bool = False


class Omission(NamedTuple):
    remark: Remark
    stamp: str


class NotASkill(Exception):
    def __init__(self, why: Remark) -> None:
        self.why = why


@dataclass(frozen=True)
class Bundle:
    """Ordinary files only: a link inside the skill has become a copy."""

    folder: str
    files: tuple[File, ...]
    omitted: tuple[Omission, ...] = ()

    @cached_property
    def digest(self) -> str:
        kept = [(path, hashlib.sha256(content).hexdigest(), runs) for path, content, runs in self.files]
        omitted = [(each.remark.path, each.stamp) for each in self.omitted]
        return hashlib.sha256(json.dumps([sorted(kept), sorted(omitted)]).encode()).hexdigest()

    @cached_property
    def manifest(self) -> Manifest:
        return read_manifest(next(file.content for file in self.files if file.path == FILE_NAME), self.folder)

    @property
    def remarks(self) -> tuple[Remark, ...]:
        return (*self.manifest.remarks, *(each.remark for each in self.omitted))


async def bundle_of(tree: Tree, place: str, root_name: str = "") -> Bundle:
    entries, read = tree.skills[place], tree.read
    if len(entries) > MOST_FILES:
        raise NotASkill(remark(place, Oddity.TOO_MANY))
    if place and not is_safe(place):
        raise NotASkill(remark(place, Oddity.BAD_NAME))
    links = [entry for entry in entries.values() if entry.kind == "link"]
    try:
        targets = dict(zip(links, map(os.fsdecode, await read(links) if links else []), strict=True))
        kept, omitted = _sift(place, entries, targets)
        contents = await read(list(kept.values()))
    except OSError as error:
        raise NotASkill(remark(place, Oddity.UNREADABLE, error.strerror or str(error))) from None
    files = (
        File(path, data, entry.executable) for (path, entry), data in zip(kept.items(), contents, strict=True)
    )
    return Bundle(posixpath.basename(place) or root_name, tuple(files), tuple(omitted))


def _sift(
    place: str, entries: Entries, targets: Mapping[Entry, str]
) -> tuple[dict[str, Entry], list[Omission]]:
    manifest = min(filter(is_manifest, entries))  # capitals sort first
    kept: dict[str, Entry] = {}
    omitted, room = [], LARGEST_SKILL
    for path in (manifest, *sorted(entries.keys() - {manifest})):
        largest = min(room, LARGEST_MANIFEST if path == manifest else LARGEST_FILE)
        found = _file_at(path, entries, targets, largest)
        if isinstance(found, Entry):
            kept[FILE_NAME if path == manifest else path] = found
            room -= found.size
        elif path == manifest:
            raise NotASkill(remark(posixpath.join(place, path), found))
        else:
            target = targets.get(entries[path], "")
            omitted.append(Omission(remark(path, found, target), target or entries[path].stamp))
    return kept, omitted


def _file_at(path: str, entries: Entries, targets: Mapping[Entry, str], largest: int) -> Entry | Oddity:
    """Links are followed among the skill's own entries, never on a disk."""
    if not is_safe(path) or any(parent in entries or parent == FILE_NAME for parent in ancestors(path)):
        return Oddity.BAD_NAME
    for _hop in range(MOST_HOPS):
        entry = entries[path]
        if entry.kind != "link":
            return (
                Oddity.NOT_A_FILE
                if entry.kind == "other"
                else Oddity.TOO_LARGE
                if entry.size > largest
                else entry
            )
        path = posixpath.normpath(posixpath.join(posixpath.dirname(path), targets[entry]))
        if path.startswith("/") or path.split("/")[0] == "..":
            return Oddity.OUTSIDE_LINK
        if path not in entries:
            is_folder = path == "." or any(each.startswith(f"{path}/") for each in entries)
            return Oddity.FOLDER_LINK if is_folder else Oddity.DANGLING_LINK
    return Oddity.DANGLING_LINK
