"""All that someone needs in order to judge a skill."""

import asyncio
from dataclasses import dataclass, replace
from typing import Literal

from forgeworks.core.errors import Forbidden, NotFound
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person
from forgeworks.knowledge.skills.authoring import Authoring
from forgeworks.knowledge.skills.catalogue import Catalogue
from forgeworks.knowledge.skills.discovery import Discovery
from forgeworks.knowledge.skills.reading.bundles import File
from forgeworks.knowledge.skills.reading.manifest import FILE_NAME, as_text, is_text
from forgeworks.knowledge.skills.requirements import Availability
from forgeworks.knowledge.skills.signs import Sign
from forgeworks.knowledge.skills.skill import Skill, Source
from forgeworks.knowledge.skills.store import Happening

MOST_LINES_COMPARED = 3_000  # comparing takes time by the square


@dataclass(frozen=True)
class Difference:
    path: str
    status: Literal["added", "modified", "deleted"]
    patch: str | None  # None where it is not text, or too long


@dataclass(frozen=True)
class Dossier:
    skill: Skill
    files: list[File]
    withheld: bool  # whether `files` leaves some out
    signs: list[Sign]
    unmet: list[str]
    since_approval: list[Difference]
    history: list[Happening]
    may_govern: bool
    may_edit: bool

    def file(self, path: str) -> File:
        for file in self.files:
            if file.path == path:
                return file
        if self.withheld:
            raise Forbidden(_("Until it is approved, only an administrator sees its other files."))
        raise NotFound(_("The skill has no file {path}.", path=path))


class Dossiers:
    def __init__(
        self, catalogue: Catalogue, discovery: Discovery, availability: Availability, authoring: Authoring
    ) -> None:
        self._catalogue = catalogue
        self._discovery = discovery
        self._availability = availability
        self._authoring = authoring

    async def of(self, person: Person, typed: str, project_id: int | None = None) -> Dossier:
        skill = await self._catalogue.named(person, typed)
        await self._discovery.look_again_at(skill)
        skill = await self._catalogue.named(person, skill.key)
        governs = await self._catalogue.may_govern(person, skill)
        if governs:
            self._catalogue.note_reading(person, skill)
        files, signs = await self._catalogue.files(skill), await self._catalogue.signs(skill)
        withheld = _is_withheld(skill) and not governs
        return Dossier(
            skill,
            [file for file in files if file.path == FILE_NAME or not withheld],
            withheld and len(files) > 1,
            [sign if sign.path == FILE_NAME or not withheld else replace(sign, excerpt="") for sign in signs],
            (await self._availability.unmet([skill], project_id)).get(skill.key, []),
            [] if withheld else await self._since_approval(skill, files),
            await self._catalogue.history(skill),
            governs,
            self._authoring.may_edit(person, skill),
        )

    async def _since_approval(self, skill: Skill, files: list[File]) -> list[Difference]:
        if skill.approved_digest in (None, skill.digest):
            return []
        return await asyncio.to_thread(
            _differences, await self._catalogue.files(skill, skill.approved_digest), files
        )


def _is_withheld(skill: Skill) -> bool:
    """People keep keys beside their skills, and finding one on the server must not show them to everyone."""
    was_found = skill.source in (Source.HOUSE, Source.RUNTIME) or skill.promoted_from is not None
    return was_found and not skill.is_approved


def _differences(approved: list[File], present: list[File]) -> list[Difference]:
    old, new = ({file.path: file for file in files} for files in (approved, present))
    return [
        Difference(
            path,
            "added" if path not in old else "modified" if path in new else "deleted",
            _patch(*(side[path].content if path in side else b"" for side in (old, new))),
        )
        for path in sorted(old | new)
        if old.get(path) != new.get(path)
    ]


def _patch(*contents: bytes) -> str | None:
    from difflib import unified_diff

    old, new = (as_text(each).removesuffix("\n").split("\n") if each else [] for each in contents)
    if not all(map(is_text, contents)) or max(len(old), len(new)) > MOST_LINES_COMPARED:
        return None
    return "".join(f"{line}\n" for line in list(unified_diff(old, new, lineterm=""))[2:])
