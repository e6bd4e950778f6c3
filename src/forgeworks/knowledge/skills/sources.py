"""What an administrator does about where skills come from: sync, and import."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from forgeworks.core.errors import Conflict, Invalid, NotFound
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, Role, require_admin
from forgeworks.guards.audit import Audit, Change
from forgeworks.knowledge.skills.authoring import Authoring
from forgeworks.knowledge.skills.catalogue import Catalogue
from forgeworks.knowledge.skills.discovery import Discovery, Reading, Referenced
from forgeworks.knowledge.skills.lifecycle import signed
from forgeworks.knowledge.skills.locations import (
    Folder,
    Location,
    Repository,
    outside_home,
    referenced_folder,
)
from forgeworks.knowledge.skills.skill import Adoption, Skill, Source
from forgeworks.knowledge.skills.store import Store, Writing

Mode = Literal["reference", "mirror", "promote"]
FETCHES_AT_ONCE = 4


@dataclass(frozen=True)
class Standing:
    location: Location
    reading: Reading | None  # None for a repository that has not been fetched since the server started
    skills: int


class Sources:
    def __init__(
        self,
        catalogue: Catalogue,
        store: Store,
        discovery: Discovery,
        authoring: Authoring,
        audit: Audit,
        home: Path,
    ) -> None:
        self._catalogue = catalogue
        self._store = store
        self._discovery = discovery
        self._authoring = authoring
        self._audit = audit
        self._home = home

    async def standing(self, person: Person) -> list[Standing]:
        """A folder is looked at now; a repository is reported as it was last fetched."""
        locations = await self._discovery.locations(person)
        for folder in (each for each in locations if isinstance(each, Folder)):
            await self._discovery.look(folder)
        return await self._counted(locations, list(map(self._discovery.last_reading, locations)))

    async def sync(
        self, person: Person, source: str | None = None, project_id: int | None = None
    ) -> list[Standing]:
        """Whoever administers only projects syncs only those."""
        wanted = source and self._catalogue.source_named(source)
        locations = [
            each
            for each in await self._discovery.locations(person)
            if (not wanted or wanted in (each.source, each.runtime)) and _is_for(each, person, project_id)
        ]
        if not locations:
            require_admin(person)
        turns = asyncio.Semaphore(FETCHES_AT_ONCE)

        async def look(location: Location) -> Reading:
            async with turns:
                return await self._discovery.look(location, thorough=True)

        readings = await asyncio.gather(*map(look, locations))
        changed = sum(reading.changes.total() for reading in readings)
        await self._audit.commit(
            Change(person, "skill.sync", wanted or "all", {"changed": changed}, project_id)
        )
        return await self._counted(locations, list(readings))

    async def adopt(self, person: Person, typed: str, mode: Mode) -> list[Skill]:
        """`typed` is a skill, or the absolute path of a folder with any number of them."""
        if mode == "promote":
            require_admin(person)
        if typed.startswith("/"):
            found = await self._add_folder(person, typed)
        else:
            found = [await self._refreshed(person, await self._original(person, typed))]
        return [await self._adopt(person, skill, mode) for skill in found]

    async def forget_folder(self, person: Person, path: str) -> None:
        """Its skills go, except those that were mirrored."""
        require_admin(person)
        path = path.rstrip("/")
        if path not in (await self._discovery.referenced.get()).folders:
            raise NotFound(_("{path} is not a folder that was imported.", path=path))
        await self._list(person, path, listed=False)
        await self._discovery.forget(referenced_folder(path))

    async def _counted(self, locations: list[Location], readings: list[Reading | None]) -> list[Standing]:
        counts = await self._store.counts()
        return [
            Standing(each, reading, counts.get(each.id, 0))
            for each, reading in zip(locations, readings, strict=True)
        ]

    async def _add_folder(self, person: Person, path: str) -> list[Skill]:
        require_admin(person)
        folder = referenced_folder(str(outside_home(path, self._home)))
        for known in await self._discovery.folders():
            real = known.path.resolve()
            if known != folder and (real.is_relative_to(folder.path) or folder.path.is_relative_to(real)):
                raise Conflict(
                    _("The server already looks in {path}.", path=known.path),
                    _("Run fwx skills sync, and import the skill by its name."),
                )
        reading = await self._discovery.look(folder, thorough=True)
        found = [
            each for each in (await self._store.in_location(folder.id)).values() if each.original != "gone"
        ]
        if not found:
            raise Invalid(
                _("No skill could be read in {path}.", path=folder.path),
                reading.reason or _("A skill is a folder with a SKILL.md."),
            )
        await self._list(person, str(folder.path), listed=True)
        return found

    async def _list(self, person: Person, path: str, *, listed: bool) -> None:
        def edit(stored: Referenced) -> None:
            stored.folders = sorted({*stored.folders, path} if listed else {*stored.folders} - {path})

        await self._audit.commit(
            Change(person, "skill.add_folder" if listed else "skill.forget_folder", path),
            lambda transaction: self._discovery.referenced.change_in(transaction, edit),
        )

    async def _original(self, person: Person, typed: str) -> Skill:
        """Once a skill is promoted, its name means the copy; but only the original can be imported."""
        skill = await self._catalogue.named(person, typed)
        return await self._catalogue.governed(person, skill.promoted_from or skill.key)

    async def _refreshed(self, person: Person, skill: Skill) -> Skill:
        await self._discovery.look_again_at(skill, thorough=True)
        return await self._catalogue.named(person, skill.key)

    async def _adopt(self, person: Person, skill: Skill, mode: Mode) -> Skill:
        if skill.source is Source.ORGANISATION or (skill.written_here and mode != "promote"):
            raise Conflict(_("{name} is already kept by the registry.", name=skill.name))
        if mode == "promote":
            return await self._authoring.promote(person, skill)
        if skill.original == "gone" and mode == "reference":
            raise Conflict(
                _("The original of {name} is gone, so only the copy can be kept.", name=skill.name)
            )
        if skill.original == "changed":  # following the original for a moment brings the copy up to date
            await self._store.write(
                lambda writing: writing.save(writing.locked(skill.key).but(adoption=None))
            )
            await self._refreshed(person, skill)
        adoption = Adoption(**dict(signed(person.username)), mode=mode)

        def mark(writing: Writing) -> Skill:
            adopted = writing.locked(skill.key).but(adoption=adoption)
            writing.save(adopted)
            writing.record(person, adopted, mode)
            return adopted

        return await self._store.write(mark)


def _is_for(location: Location, person: Person, project_id: int | None) -> bool:
    if isinstance(location, Repository):
        return location.project.role is Role.ADMIN and project_id in (None, location.project.id)
    return person.is_admin and project_id is None
