"""Look for skills, on demand and by itself. One bad file or source never stops the rest."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Literal

from pydantic import BaseModel

from forgeworks.core.configuration import Stored
from forgeworks.core.database import Database
from forgeworks.core.errors import Problem
from forgeworks.core.settings import Settings
from forgeworks.core.tasks import Background
from forgeworks.guards.access.roles import OPERATOR, Person
from forgeworks.guards.projects import Projects
from forgeworks.knowledge.skills import locations
from forgeworks.knowledge.skills.locations import PROJECT_FOLDERS, SHIPPED, Folder, Location, Repository
from forgeworks.knowledge.skills.reading.bundles import Bundle, NotASkill, bundle_of
from forgeworks.knowledge.skills.reading.folders import folder_tree
from forgeworks.knowledge.skills.reading.repositories import commit_tree
from forgeworks.knowledge.skills.reading.trees import EMPTY, Tree
from forgeworks.knowledge.skills.reconciling import is_current, reconcile
from forgeworks.knowledge.skills.remarks import Remark
from forgeworks.knowledge.skills.skill import Skill
from forgeworks.knowledge.skills.store import Action, Store
from forgeworks.workspaces.mirrors import Mirror, Mirrors

WATCH_SECONDS = 60
AT_ONCE = 16  # skills held in memory, and sharing a commit


class Referenced(BaseModel):
    folders: list[str] = []


@dataclass
class Reading:
    """How the last look at a location went."""

    state: Literal["readable", "missing", "unreadable"] = "readable"
    reason: str = ""
    problems: list[Remark] = field(default_factory=list)
    changes: Counter[Action] = field(default_factory=Counter)
    at: datetime = field(default_factory=lambda: datetime.now(UTC))


@dataclass
class _Watch:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    stamps: dict[str, int] = field(default_factory=dict)  # of the skills that were read, by place
    last: Reading | None = None


class Discovery:
    def __init__(
        self, settings: Settings, database: Database, store: Store, projects: Projects, mirrors: Mirrors
    ) -> None:
        self._settings = settings
        self._store = store
        self._projects = projects
        self._mirrors = mirrors
        self._watches: defaultdict[str, _Watch] = defaultdict(_Watch)
        self._background = Background()
        self.referenced = Stored(database, "skill_folders", Referenced)
        mirrors.when_fetched.append(self._on_fetch)

    async def open(self) -> None:
        """Only the shipped skills are waited for, so that a first session has them."""
        await self.look(SHIPPED)
        self._background.start(self._keep_watch())

    async def close(self) -> None:
        await self._background.cancel()

    async def folders(self) -> list[Folder]:
        referenced = map(locations.referenced_folder, (await self.referenced.get()).folders)
        return [*locations.standard_folders(self._settings), *referenced]

    async def locations(self, person: Person) -> list[Location]:
        projects = await self._projects.visible_to(person)
        return [*await self.folders(), *(Repository(each) for each in projects if each.git_url)]

    def last_reading(self, location: Location) -> Reading | None:
        return self._watches[location.id].last

    async def look(self, location: Location, *, thorough: bool = False) -> Reading:
        """Unless `thorough`, a skill whose files have the same sizes and dates as last time is not read."""
        return await self._sync(location, partial(self._tree, location), thorough)

    async def look_again_at(self, skill: Skill, *, thorough: bool = False) -> None:
        """Only a thorough look fetches a repository."""
        address = await self._store.address_of(skill)
        for location in await (self.locations(OPERATOR) if thorough else self.folders()):
            if location.id == address.location:
                await self.look(location, thorough=thorough)

    async def forget(self, location: Location) -> None:
        async with self._watches[location.id].lock:
            await self._take_in(location, EMPTY, Reading())

    async def _keep_watch(self) -> None:
        while True:
            for folder in await self.folders():
                if folder is not SHIPPED:  # as a task of its own, a failure is logged and the watch goes on
                    await asyncio.wait([self._background.start(self.look(folder))])
            await asyncio.sleep(WATCH_SECONDS)

    def _on_fetch(self, project_id: int, mirror: Mirror) -> None:
        async def catch_up() -> None:
            for project in await self._projects.visible_to(OPERATOR):
                if project.id == project_id:
                    await self._sync(Repository(project), partial(_default_branch, mirror), thorough=False)

        self._background.start(catch_up())

    async def _tree(self, location: Location) -> Tree:
        if isinstance(location, Folder):
            return await folder_tree(location.path, closed=self._settings.home)
        async with self._mirrors.fresh(location.project.id) as mirror:
            return await _default_branch(mirror)

    async def _sync(
        self, location: Location, listing: Callable[[], Awaitable[Tree]], thorough: bool
    ) -> Reading:
        watch, reading = self._watches[location.id], Reading()
        async with watch.lock:
            if thorough:
                watch.stamps.clear()
            try:
                tree = await listing()
            except FileNotFoundError:
                tree, reading.state = EMPTY, "missing"
            except (OSError, Problem) as error:
                # Its skills stay as they were: a session gets the kept files anyway.
                watch.last = Reading("unreadable", _reason(error))
                return watch.last
            await self._take_in(location, tree, reading)
            watch.last = reading
        return reading

    async def _take_in(self, location: Location, tree: Tree, reading: Reading) -> None:
        known, stamps = await self._store.in_location(location.id), self._watches[location.id].stamps
        now = {place: hash(frozenset(entries.items())) for place, entries in tree.skills.items()}
        as_before = {place for place in now.keys() & known.keys() if stamps.get(place) == now[place]}
        places = sorted((now.keys() | known.keys()) - as_before)

        async def take(place: str) -> None:
            bundle = None
            try:
                bundle = await _bundle(location, tree, place) if place in now else None
            except NotASkill as refusal:
                reading.problems.append(refusal.why)
            if not is_current(known.get(place), bundle):
                await asyncio.to_thread(lambda: bundle and bundle.manifest)  # no other write waits for YAML
                action = await self._store.write(lambda writing: reconcile(writing, location, place, bundle))
                reading.changes.update([action] if action else [])
            stamps[place] = now[place] if bundle else 0

        reading.problems += tree.problems
        for start in range(0, len(places), AT_ONCE):
            await asyncio.gather(*map(take, places[start : start + AT_ONCE]))
        reading.problems.sort(key=lambda problem: problem.path)


async def _bundle(location: Location, tree: Tree, place: str) -> Bundle:
    return await bundle_of(tree, place, location.path.name if isinstance(location, Folder) else "")


async def _default_branch(mirror: Mirror | None) -> Tree:
    """Never a pull request's branch, which a stranger may have written."""
    if mirror is None or mirror.default_branch is None:
        return EMPTY
    return await commit_tree(mirror.git, f"refs/heads/{mirror.default_branch}", PROJECT_FOLDERS)


def _reason(error: OSError | Problem) -> str:
    return error.cause if isinstance(error, Problem) else error.strerror or str(error)
