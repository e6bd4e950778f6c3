"""Skills in a zip or tar archive. Nothing is unpacked onto a disk, so no member's name or link can reach one."""

import asyncio
import io
import lzma
import os
import posixpath
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from forgeworks.core.errors import Invalid, TooLarge
from forgeworks.core.translations import _
from forgeworks.knowledge.skills.reading.bundles import LARGEST_FILE, MIB
from forgeworks.knowledge.skills.reading.trees import Entry, Tree, grouped

LARGEST_UNPACKED = 128 * MIB
MOST_MEMBERS = 50_000
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
)

Member = tuple[Entry, Callable[[], bytes]]


async def archive_tree(archive: bytes) -> Tree:
    try:
        entries, contents = await asyncio.to_thread(_unpacked, archive)
    except _DAMAGE:
        raise Invalid(_("That is not a zip or tar archive that can be read.")) from None

    async def read(wanted: Sequence[Entry]) -> list[bytes]:
        return [contents.get(entry.handle, b"") for entry in wanted]

    return grouped(entries, read)


def _unpacked(archive: bytes) -> tuple[dict[str, Entry], dict[str, bytes]]:
    entries, contents, size = {}, {}, 0
    members = _zipped if archive.startswith(b"PK") else _tarred
    for number, (entry, content) in enumerate(members(io.BytesIO(archive))):
        size += entry.size
        if size > LARGEST_UNPACKED or number > MOST_MEMBERS:
            raise TooLarge(_("The archive holds too much."), _("Pack only the folder with the skills."))
        entries[posixpath.normpath(entry.handle)] = entry
        if entry.kind != "other" and entry.size <= LARGEST_FILE:
            contents[entry.handle] = content()
    return entries, contents


def _zipped(source: io.BytesIO) -> Iterator[Member]:
    with zipfile.ZipFile(source) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                mode, name = member.external_attr >> 16, member.filename
                entry = Entry("link" if stat.S_ISLNK(mode) else "file", name, member.file_size, _runs(mode))
                # By its declared size: a whole read would inflate all that a lying member really holds.
                yield entry, partial(archive.open(member).read, member.file_size)


def _tarred(source: io.BytesIO) -> Iterator[Member]:
    with tarfile.open(fileobj=source) as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                yield Entry("file", member.name, member.size, _runs(member.mode)), file.read
            elif member.issym():
                yield Entry("link", member.name), partial(os.fsencode, member.linkname)
            elif not member.isdir():
                yield Entry("other", member.name), bytes


def _runs(mode: int) -> bool:
    return bool(mode & stat.S_IXUSR)
