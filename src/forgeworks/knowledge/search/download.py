"""A program that downloads the first of the named models that the hub offers, unless another already has."""

import shutil
import sys
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from forgeworks.core.files import locked
from forgeworks.knowledge.search.downloads import FILES, Downloads

LOOKUP_SECONDS = 15
SPARE_BYTES = 500 * 10**6  # the database lives on the same disk


class Refused(Exception):
    """Another model may do."""


def download_one(downloads: Downloads, names: list[str]) -> None:
    refusals = []
    for name in names:
        try:
            return _download(downloads, name)
        except HfHubHTTPError as error:
            if error.response.status_code not in (401, 403, 404):
                raise
            refusals.append(f"the hub does not offer {name} ({error.response.status_code})")
        except Refused as refusal:
            refusals.append(str(refusal))
        finally:
            shutil.rmtree(downloads.draft, ignore_errors=True)
    raise Refused("; ".join(refusals))


def _download(downloads: Downloads, name: str) -> None:
    found = huggingface_hub.model_info(name, timeout=LOOKUP_SECONDS)
    if missing := set(FILES) - {file.rfilename for file in found.siblings or ()}:
        raise Refused(f"{name} has no {min(missing)}")
    size = sum(_size(name, file) for file in FILES)
    if size + SPARE_BYTES > shutil.disk_usage(downloads.root).free:
        raise OSError(f"{downloads.root} has no room for {(size + SPARE_BYTES) // 10**6} MB")
    downloads.begin(size)
    for file in FILES:
        huggingface_hub.hf_hub_download(name, file, revision=found.sha, local_dir=downloads.draft)
    downloads.keep_as(name)


def _size(name: str, file: str) -> int:
    address = huggingface_hub.hf_hub_url(name, file)
    return huggingface_hub.get_hf_file_metadata(address, timeout=LOOKUP_SECONDS).size or 0


def main(root: str, *names: str) -> None:
    downloads = Downloads(Path(root))
    disable_progress_bars()
    try:
        downloads.root.mkdir(exist_ok=True)
        with locked(downloads.lock):
            if not downloads.find(names):
                download_one(downloads, list(names))
    except Exception as error:
        sys.exit(" ".join(str(error).split()) or type(error).__name__)


if __name__ == "__main__":
    main(*sys.argv[1:])
