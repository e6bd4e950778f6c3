"""The local model's folder in the home: llama.cpp from conda-forge, and downloaded weights."""

import asyncio
import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from forgeworks.core.children import from_conda_forge
from forgeworks.core.errors import Unavailable
from forgeworks.core.files import bytes_in
from forgeworks.core.translations import _
from forgeworks.models.local.hub import Offer, download

GB = 10**9
ENGINE_BYTES = 2 * GB  # installed, and once more in micromamba's cache
SPARE_BYTES = GB // 2  # the database lives on the same disk
ENGINE_PACKAGE = "llama.cpp=*=cpu*"

Report = Callable[[str, int | None, int | None], None]


class Storage:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._folder = home / "local-model"
        self._downloads = self._folder / "downloads"
        self._engine = self._folder / "llama.cpp"
        self._engine_is_whole = self._engine / "installed"  # a conda prefix cannot be renamed into place

    def find_program(self) -> Path | None:
        if on_path := shutil.which("llama-server"):
            return Path(on_path).absolute()
        return self._engine / "bin" / "llama-server" if self._engine_is_whole.exists() else None

    def check_room(self, offer: Offer | None) -> None:
        weights = offer.size if offer and not self._place_of(offer).exists() else 0
        needed, free = (
            weights + (0 if self.find_program() else ENGINE_BYTES),
            shutil.disk_usage(self._home).free,
        )
        if needed and needed + SPARE_BYTES > free:
            raise Unavailable(
                _(
                    "The local model needs {needed:.1f} GB, and {home} has {free:.1f} GB free.",
                    needed=(needed + SPARE_BYTES) / GB,
                    home=self._home,
                    free=free / GB,
                ),
                _("Make room there, or choose a smaller model."),
            )

    async def install_program(self) -> Path:
        outcome = await from_conda_forge(ENGINE_PACKAGE, self._engine)
        if outcome.exit_code != 0:
            fault = " ".join(outcome.complaint.split()).rstrip(".")
            raise Unavailable(
                _("micromamba could not install llama.cpp: {fault}.", fault=fault),
                _("Try again, or install it yourself so that llama-server is on PATH."),
            )
        self._engine_is_whole.touch()
        return self._engine / "bin" / "llama-server"

    async def weights(self, offer: Offer, report: Report) -> Path:
        place, draft = self._place_of(offer), self._downloads / "partial"
        if not place.exists():
            watching = asyncio.create_task(_report_growth(draft, offer.size, report))
            try:
                await download(offer, draft)
            finally:
                watching.cancel()
            draft.rename(place)
        return place / offer.files[0]

    def sweep(self, keeping: Path | None) -> None:
        """Remove what is half-made, and every download but the one that holds the file `keeping`."""
        unwanted = [
            each for each in self._downloads.glob("*") if not (keeping and keeping.is_relative_to(each))
        ]
        for folder in unwanted if self._engine_is_whole.exists() else [*unwanted, self._engine]:
            shutil.rmtree(folder, ignore_errors=True)

    def clear(self) -> None:
        self._engine_is_whole.unlink(missing_ok=True)
        self.sweep(keeping=None)

    def _place_of(self, offer: Offer) -> Path:
        return self._downloads / hashlib.sha256(repr(offer).encode()).hexdigest()[:16]


async def _report_growth(folder: Path, total: int, report: Report) -> None:
    while True:
        report(_("Downloading the model"), min(bytes_in(folder), total), total)
        await asyncio.sleep(0.2)
