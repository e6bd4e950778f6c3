"""The model that FORGEWORKS_EMBEDDER names: where it is, how to get it, and what last went wrong."""

import hashlib
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

from forgeworks.core.children import fetch_with
from forgeworks.core.errors import Conflict, Unavailable
from forgeworks.core.settings import Settings
from forgeworks.core.translations import _
from forgeworks.knowledge.search.downloads import FILES, Downloads

# Raise it when the same model would give a passage other vectors, and all are made again.
RECIPE = 1
SAMPLE_BYTES = 4 * 2**20

Stage = Literal["download", "run"]


class ModelFailed(Unavailable):
    def __init__(self, stage: Stage, fault: str) -> None:
        self.stage, self.fault = stage, fault.strip().rstrip(".")[-400:]
        if stage == "download":
            super().__init__(
                _("The search model could not be downloaded: {fault}.", fault=self.fault),
                _(
                    "Check FORGEWORKS_EMBEDDER and the server's connection to the hub (HF_ENDPOINT names a mirror)."
                ),
            )
        else:
            super().__init__(
                _("The search model could not be run: {fault}.", fault=self.fault),
                _("FORGEWORKS_EMBEDDER must name a whole sentence-transformers model: BERT or XLM-RoBERTa."),
            )


class Model:
    def __init__(self, settings: Settings) -> None:
        self.is_off = settings.embedder == "off"
        self.downloads = Downloads(settings.home / "embedder")
        self._setting = settings.embedder
        self._own_folder = Path(self._setting).expanduser() if self._setting.startswith(("/", "~")) else None
        self._hub_names = [name.strip() for name in self._setting.split(",")]
        # On disk, so that `forgeworks doctor` sees what the server met.
        self._failure = (
            self.downloads.root / f"failure-{hashlib.sha256(self._setting.encode()).hexdigest()[:8]}"
        )

    @property
    def folder(self) -> Path | None:
        return self._own_folder or self.downloads.find(self._hub_names)

    @property
    def name(self) -> str:
        if self._own_folder:
            return str(self._own_folder)
        return next((name for name in self._hub_names if self.downloads.find([name])), self._hub_names[0])

    @property
    def failure(self) -> ModelFailed | None:
        with suppress(OSError):
            stage, _space, fault = self._failure.read_text().partition(" ")
            return ModelFailed("download" if stage == "download" else "run", fault)
        return None

    def require_on(self) -> None:
        if self.is_off:
            raise Conflict(
                _("Search by meaning is turned off."), _("Unset FORGEWORKS_EMBEDDER on the server.")
            )

    def record(self, failure: ModelFailed | None) -> None:
        with suppress(OSError):  # a full disk may be the failure
            self._failure.unlink(missing_ok=True)
            if failure:
                self.downloads.root.mkdir(exist_ok=True)
                self._failure.write_text(f"{failure.stage} {failure.fault}")

    async def obtain(self) -> Path:
        if self.folder is None:
            program = ["nice", sys.executable, "-m", "forgeworks.knowledge.search.download"]
            outcome = await fetch_with(
                [*program, str(self.downloads.root), *self._hub_names], "HF_.*|PYTHON.*"
            )
        if (folder := self.folder) is None:
            raise ModelFailed("download", outcome.complaint.splitlines()[-1])
        return folder


def identify(folder: Path) -> str:
    """The same for the same files, wherever they are. The last megabytes tell two trainings of one model apart."""
    digest = hashlib.sha256()
    try:
        for path in (folder / name for name in FILES):
            with path.open("rb") as file:
                file.seek(max(0, path.stat().st_size - SAMPLE_BYTES))
                digest.update(hashlib.file_digest(file, "sha256").digest())
    except OSError as error:
        raise ModelFailed("run", f"{error.filename}: {error.strerror}") from None
    return f"{digest.hexdigest()[:16]}.{RECIPE}"
