"""Changed files, arranged by folder."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from forgeworks.workspaces.changes import Change

DEEPEST = 12


@dataclass
class Folder:
    path: str = ""
    folders: dict[str, "Folder"] = field(default_factory=dict)
    files: dict[str, Change] = field(default_factory=dict)


def tree_of(changes: Iterable[Change]) -> Folder:
    root = Folder()
    for change in changes:
        *folders, name = change.path.split("/", DEEPEST)
        folder = root
        for step in folders:
            folder = folder.folders.setdefault(step, Folder(f"{folder.path}{step}/"))
        folder.files[name] = change
    return _compact(root)


def _compact(folder: Folder) -> Folder:
    """A folder that holds nothing but one other shares its line."""
    joined = {}
    for inner in map(_compact, folder.folders.values()):
        shown = next(iter(inner.folders.values())) if len(inner.folders) == 1 and not inner.files else inner
        joined[shown.path.removeprefix(folder.path).removesuffix("/")] = shown
    return Folder(folder.path, joined, folder.files)
