"""Open what a pack is installed from: a git address, a folder or an archive on the server, or an upload."""

import asyncio
import posixpath
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from forgeworks.core.errors import Invalid, TooLarge
from forgeworks.core.translations import _
from forgeworks.guards.audit import bare_address
from forgeworks.guards.remotes import parse_remote
from forgeworks.knowledge.skills.locations import outside_home
from forgeworks.knowledge.skills.reading.bundles import MIB
from forgeworks.knowledge.skills.reading.folders import folder_tree
from forgeworks.knowledge.skills.reading.manifest import as_name
from forgeworks.knowledge.skills.reading.repositories import commit_tree
from forgeworks.knowledge.skills.reading.trees import Tree
from forgeworks.workspaces.host_git import HostGit
from forgeworks.workspaces.mirrors import source_options

LARGEST_ARCHIVE = 32 * MIB
_REF = re.compile(r"\w[\w./-]{0,199}")
_ENDING = re.compile(r"(\.(git|zip|skill|tar|tgz|gz|bz2|xz))*/*$")


@dataclass(frozen=True)
class Origin:
    address: str  # of an upload, the name of its file
    ref: str | None = None
    folder: str | None = None  # the only one in it to take skills from
    upload: bytes | None = field(default=None, repr=False)

    @property
    def shown(self) -> str:
        return bare_address(self.address)

    @property
    def name(self) -> str:
        """With a repository's owner, since so many of them are called `skills`."""
        parts = re.split(r"[/:]", _ENDING.sub("", self.shown))
        is_remote = self.upload is None and not self.address.startswith(("/", "file:"))
        return as_name("-".join(parts[-2:]) if is_remote else parts[-1])


@asynccontextmanager
async def opened(origin: Origin, home: Path) -> AsyncIterator[Tree]:
    with TemporaryDirectory(dir=home, prefix="pack-") as scratch:
        try:
            tree = await _tree(origin, home, Path(scratch))
        except OSError as error:
            complaint = error.strerror or str(error)
            raise Invalid(
                _("{path} could not be read: {complaint}", path=origin.shown, complaint=complaint)
            ) from None
        yield _narrowed(tree, origin.folder)


async def _tree(origin: Origin, home: Path, scratch: Path) -> Tree:
    from forgeworks.knowledge.skills.reading.archives import archive_tree

    if origin.upload is not None:
        return await archive_tree(origin.upload)
    if not origin.address.startswith("/") or origin.ref or origin.address.rstrip("/").endswith(".git"):
        return await _fetched(origin, home, scratch)
    path = outside_home(origin.address, home)
    if not path.is_file():
        return await folder_tree(path, closed=home)
    if path.stat().st_size > LARGEST_ARCHIVE:
        raise TooLarge(_("The archive holds too much."), _("Pack only the folder with the skills."))
    return await archive_tree(await asyncio.to_thread(path.read_bytes))


async def _fetched(origin: Origin, home: Path, scratch: Path) -> Tree:
    remote, ref = parse_remote(origin.address, home), origin.ref or "HEAD"
    if not _REF.fullmatch(ref):
        raise Invalid(_("{ref} is not a branch, a tag or a commit.", ref=repr(ref)))
    git = HostGit(scratch, home / "known_hosts")
    await git.initialise()
    fetch = ("fetch", "--quiet", "--depth=1", "--no-tags", *source_options(remote), "--", remote.url, ref)
    outcome = await git.attempt(*fetch, remote=remote)
    if outcome.exit_code != 0:
        raise Invalid(
            _("The repository could not be fetched: {complaint}", complaint=outcome.complaint),
            _("Check its address, or upload it as an archive."),
        )
    return await commit_tree(git, "FETCH_HEAD")


def _narrowed(tree: Tree, folder: str | None) -> Tree:
    if (wanted := posixpath.normpath(folder or ".").strip("/")) in ("", "."):
        return tree

    def is_inside(path: str) -> bool:
        return f"{path}/".startswith(f"{wanted}/")

    skills = {place: entries for place, entries in tree.skills.items() if is_inside(place)}
    return replace(tree, skills=skills, problems=[each for each in tree.problems if is_inside(each.path)])
