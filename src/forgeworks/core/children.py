"""Programs that must not outlive this process, however it ends."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from forgeworks.core.processes import Completed, Process

LONGEST_STEP_SECONDS = 24 * 3600


def environment(names: str) -> dict[str, str]:
    """The usual variables and those that match `names`: never a provider's key or the database's address."""
    wanted = re.compile(f"PATH|HOME|LANG|TMPDIR|LD_LIBRARY_PATH|XDG_.*|{names}", re.IGNORECASE)
    return {name: value for name, value in os.environ.items() if wanted.fullmatch(name)}


async def start(argv: Sequence[str], env: Mapping[str, str]) -> Process:
    return await Process.start(["setpriv", "--pdeathsig", "KILL", "--", *argv], env)


async def fetch_with(argv: Sequence[str], names: str) -> Completed:
    """Run a program that downloads. Even when this is cancelled, it has stopped writing by the end."""
    process = await start(argv, environment(f".*_PROXY|SSL_.*|.*_CA_BUNDLE|{names}"))
    try:
        return await process.finish(timeout=LONGEST_STEP_SECONDS, output_limit=64 * 2**20)
    finally:
        await process.wait()


async def from_conda_forge(package: str, prefix: Path) -> Completed:
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix", str(prefix)]
    return await fetch_with(["micromamba", "create", *options, package], "(MAMBA|CONDA).*")
