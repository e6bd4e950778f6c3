"""Find a model's files on the Hugging Face hub, and download them."""

import sys
from pathlib import Path
from typing import NamedTuple

import httpx2
import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError

from forgeworks.core.children import fetch_with
from forgeworks.core.errors import Invalid, Problem, Unavailable
from forgeworks.core.translations import _
from forgeworks.models.local.sources import Repository

LOOKUP_SECONDS = 15
# In a process of its own, since a thread cannot be stopped in the middle of gigabytes.
DOWNLOAD = """
import sys, huggingface_hub.utils
repository, revision, folder, *files = sys.argv[1:]
huggingface_hub.utils.disable_progress_bars()
try:
    for file in files:
        huggingface_hub.hf_hub_download(repository, file, revision=revision, local_dir=folder)
except Exception as error:
    sys.exit(" ".join(str(error).split()))
"""
CHECK_THE_WAY = _("Check the server's connection to the hub (HF_ENDPOINT names a mirror), and try again.")


class Offer(NamedTuple):
    repository: str
    revision: str
    files: list[str]
    size: int


def look_up(repository: Repository) -> Offer:
    try:
        found = huggingface_hub.model_info(repository.id, timeout=LOOKUP_SECONDS)
        files = repository.choose(file.rfilename for file in found.siblings or ())
        size = sum(_size(repository.id, file) for file in files)
    except (httpx2.HTTPError, OSError, ValueError) as error:
        raise _explained(repository, error) from None
    return Offer(repository.id, found.sha or "main", files, size)


async def download(offer: Offer, folder: Path) -> None:
    command = [sys.executable, "-c", DOWNLOAD, offer.repository, offer.revision, str(folder), *offer.files]
    outcome = await fetch_with(command, "HF_.*|PYTHON.*")
    if outcome.exit_code != 0:
        fault = outcome.complaint.splitlines()[-1].rstrip(".")
        raise Unavailable(_("The download failed: {fault}.", fault=fault), CHECK_THE_WAY)


def _size(repository: str, file: str) -> int:
    address = huggingface_hub.hf_hub_url(repository, file)
    return huggingface_hub.get_hf_file_metadata(address, timeout=LOOKUP_SECONDS).size or 0


def _explained(repository: Repository, error: Exception) -> Problem:
    status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
    if status in (401, 403, 404):
        return Invalid(
            _("The hub does not offer {repository} ({status}).", repository=repository.id, status=status),
            _("Check the name. For a private or gated model, set HF_TOKEN on the server."),
        )
    fault = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
    return Unavailable(_("The hub could not be asked: {fault}.", fault=fault), CHECK_THE_WAY)
