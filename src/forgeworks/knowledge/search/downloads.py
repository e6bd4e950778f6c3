"""The folder where models are downloaded. Any process can tell from it how a download stands."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from forgeworks.core.files import locked

FILES = ("config.json", "1_Pooling/config.json", "tokenizer.json", "model.safetensors")


class Progress(NamedTuple):
    done_bytes: int = 0
    total_bytes: int = 0  # until the hub has said

    @property
    def percent(self) -> int:
        return 100 * self.done_bytes // (self.total_bytes or 1)


class Downloads:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.lock = root / "lock"
        self.draft = root / "partial"
        self._size = self.draft / "size"
        self._models = root / "models"

    def find(self, names: Iterable[str]) -> Path | None:
        return next((self._models / name for name in names if (self._models / name).is_dir()), None)

    def begin(self, size: int) -> None:
        shutil.rmtree(self.draft, ignore_errors=True)
        self.draft.mkdir()
        self._size.write_text(str(size))

    def keep_as(self, name: str) -> None:
        """In place of any earlier model, and whole even after a power cut."""
        for file in FILES:
            with (self.draft / file).open("rb") as content:
                os.fsync(content.fileno())
        shutil.rmtree(self._models, ignore_errors=True)
        (self._models / name).parent.mkdir(parents=True)
        self.draft.rename(self._models / name)

    def progress(self) -> Progress | None:
        """None unless a download is under way."""
        if not self._is_busy():
            return None
        with suppress(FileNotFoundError, ValueError):  # it has not begun, or a finished file is being renamed
            total = int(self._size.read_text())
            done = sum(file.stat().st_size for file in self.draft.rglob("*") if file.is_file())
            return Progress(min(done, total), total)
        return Progress()

    def _is_busy(self) -> bool:
        try:
            with locked(self.lock, wait=False):
                return False
        except OSError as error:
            return isinstance(error, BlockingIOError)
