"""Files that the server lays out for a session's sandboxes, which can read them and never change them."""

import asyncio
import hashlib
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from forgeworks.guards.sandbox import Mount

SHELF = "/run/skills"


class Shelf:
    def __init__(self, folder: Path) -> None:
        self._shown = folder / "shown"
        self._labels = folder / "labels"

    @property
    def mounts(self) -> list[Mount]:
        return [Mount(self._shown, SHELF)] if self._shown.is_dir() else []

    def set_up(self) -> None:
        """A sandbox that starts after this sees whatever is put here later."""
        self._labels.mkdir(parents=True, exist_ok=True)
        self._make(self._shown)

    async def put(self, label: str, folder: str, files: Iterable[tuple[str, bytes, bool]]) -> None:
        """Each file is a path, its content, and whether it can be run."""
        await asyncio.to_thread(self._put, label, self._shown / folder, files)

    async def empty_unless_among(self, labels: Collection[str]) -> None:
        held = {label.name for label in self._labels.glob("*")}
        if held and not held <= set(map(_file_name, labels)):
            await asyncio.to_thread(self._empty)

    def _put(self, label: str, folder: Path, files: Iterable[tuple[str, bytes, bool]]) -> None:
        self.set_up()
        (self._labels / _file_name(label)).touch()  # first, so that a crash leaves nothing unaccounted for
        for name, content, executable in files:
            path = folder / name
            if path.resolve().is_relative_to(folder.resolve()):
                self._make(path.parent)
                path.write_bytes(content)
                path.chmod(0o755 if executable else 0o644)

    def _empty(self) -> None:
        for folder in self._shown.iterdir():
            shutil.rmtree(folder)
        shutil.rmtree(self._labels)

    def _make(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make(folder.parent)
            folder.mkdir(exist_ok=True)
            folder.chmod(0o755)  # whatever the umask: under root, a sandbox is another user


def _file_name(label: str) -> str:
    return hashlib.sha256(label.encode()).hexdigest()
