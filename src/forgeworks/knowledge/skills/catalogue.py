"""The skills that a person may see, and the files that were kept of each."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from forgeworks.core.database import Database
from forgeworks.core.errors import Conflict, Forbidden, Invalid, NotFound
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, Role, role_over, viewer
from forgeworks.knowledge.search.index import SearchIndex
from forgeworks.knowledge.skills import lifecycle
from forgeworks.knowledge.skills.reading.bundles import File
from forgeworks.knowledge.skills.selection import SKILLS
from forgeworks.knowledge.skills.signs import Sign, audit
from forgeworks.knowledge.skills.skill import TRUSTED, Skill, Source, State
from forgeworks.knowledge.skills.store import Happening, Store, parsed
from forgeworks.knowledge.skills.tables import skill_files, skill_history, skills

LATEST_HAPPENINGS = 200
AUDITS_KEPT = 2_000

_NEAREST_FIRST = {source: position for position, source in enumerate(Source)}
_SHARED = skills.c.project_id.is_(None) & skills.c.owner_id.is_(None)
_ROLE = role_over(skills.c.project_id, skills.c.owner_id)
_VISIBLE = (
    sa.select(skills.c.document)
    .where(skills.c.present, _SHARED | _ROLE.is_not(None))
    .order_by(skills.c.name, skills.c.key)
)
_IN_PROJECT = _VISIBLE.where(skills.c.project_id.is_(None) | (skills.c.project_id == sa.bindparam("project")))
_APPROVED = _IN_PROJECT.where(sa.or_(*(skills.c.state == state.value for state in TRUSTED)))


@dataclass(frozen=True)
class Filter:
    source: str | None = None  # a source, or one agent's runtime
    compatible: str | None = None
    state: State | None = None
    pack: str | None = None


class Catalogue:
    def __init__(self, database: Database, store: Store, index: SearchIndex, agents: Collection[str]) -> None:
        self._database = database
        self._store = store
        self._index = index
        self.agents = agents
        self._audited: dict[str, list[Sign]] = {}
        self._digests_read: dict[tuple[int, str], str] = {}  # by person and skill

    async def within(
        self, person: Person, project_id: int | None, *, approved_only: bool = False
    ) -> list[Skill]:
        """The shared skills, the person's own, and this project's."""
        query = _APPROVED if approved_only else _IN_PROJECT
        return await self._load(query, {**viewer(person), "project": project_id})

    async def matching(self, person: Person, wanted: Filter, project_id: int | None = None) -> list[Skill]:
        """With no project, those of every project in which the person has a role."""
        found = await (
            self.within(person, project_id) if project_id else self._load(_VISIBLE, viewer(person))
        )
        if wanted.source:
            source = self.source_named(wanted.source)
            found = [skill for skill in found if source in (skill.source, skill.runtime)]
        if wanted.compatible:
            agent = self.agent_named(wanted.compatible)
            found = [skill for skill in found if skill.runs_on(agent)]
        found = [
            each for each in found if wanted.state in (None, each.state) and wanted.pack in (None, each.pack)
        ]
        return sorted(found, key=lambda skill: _NEAREST_FIRST[skill.source])

    async def about(self, person: Person, words: str, among: list[Skill]) -> tuple[list[Skill], str]:
        """Those that hold the words or, failing that, their meaning; and what limited that search."""
        if (literal := _mentioning(among, words)) or not among:
            return literal, ""
        by_key = {skill.key: skill for skill in among}
        found = await self._index.search(person, SKILLS, words, among=by_key, relevant_only=True)
        return [by_key[hit.key] for hit in found.hits], found.notice

    async def named(self, person: Person, typed: str) -> Skill:
        """By its key or its name. A name passes over what was promoted or archived, where another has it."""
        typed = typed.strip()
        query = _VISIBLE.where((skills.c.key == typed) | (skills.c.name == typed.casefold()))
        found = await self._load(query, viewer(person))
        promoted = {skill.promoted_from for skill in found}
        found = [each for each in found if each.key not in promoted and each.state is not State.ARCHIVED] or [
            each for each in found if each.key not in promoted
        ]
        if not found:
            raise NotFound(_("There is no skill named {name}.", name=typed), _("List them with: fwx skills"))
        if len(found) > 1:
            raise Conflict(
                _("Several skills are named {name}.", name=typed),
                _("Give one of these keys: {keys}", keys=", ".join(skill.key for skill in found)),
            )
        return found[0]

    async def governed(self, person: Person, typed: str) -> Skill:
        skill = await self.named(person, typed)
        if not await self.may_govern(person, skill):
            raise Forbidden(_("Only an administrator can change {name}.", name=skill.name))
        return skill

    async def may_govern(self, person: Person, skill: Skill) -> bool:
        """Whether they administer the server or its project, or it is private to them."""
        role = await self._database.scalar(sa.select(_ROLE).where(skills.c.key == skill.key), viewer(person))
        return person.is_admin or role == Role.ADMIN

    def note_reading(self, person: Person, skill: Skill) -> Skill:
        self._digests_read[person.id, skill.key] = skill.digest
        return skill

    def digest_read_by(self, person: Person, skill: Skill) -> str:
        """What they last saw or wrote of it. Someone who has done neither means its present content."""
        return self._digests_read.get((person.id, skill.key), skill.digest)

    async def files(self, skill: Skill, digest: str | None = None) -> list[File]:
        """The very bytes that have the skill's digest, whatever has happened to its source since."""
        columns = (skill_files.c.path, skill_files.c.content, skill_files.c.executable)
        query = sa.select(*columns).filter_by(skill_key=skill.key, digest=digest or skill.digest)
        if not (rows := await self._database.all(query)):
            raise changed_meanwhile(skill)
        return sorted(File(*row) for row in rows)

    async def signs(self, skill: Skill) -> list[Sign]:
        """Never stored, so that a newer release's rules apply to what is already here."""
        if (signs := self._audited.pop(skill.digest, None)) is None:
            signs = await audit(await self.files(skill))
        self._audited[skill.digest] = signs
        if len(self._audited) > AUDITS_KEPT:
            del self._audited[next(iter(self._audited))]
        return signs

    async def history(self, skill: Skill) -> list[Happening]:
        """Newest first."""
        query = sa.select(skill_history.c.document).filter_by(skill_key=skill.key)
        rows = await self._database.all(query.order_by(skill_history.c.id.desc()).limit(LATEST_HAPPENINGS))
        return [Happening.model_validate_json(document) for (document,) in rows]

    async def record_use(self, key: str) -> None:
        """The first use of an approved skill makes it active."""
        await self._store.write(lambda writing: writing.save(lifecycle.used(writing.locked(key))))

    def agent_named(self, typed: str) -> str:
        return _one_of(typed, self.agents, _("There is no agent named {name}.", name=typed))

    def source_named(self, typed: str) -> str:
        return _one_of(typed, [*Source, *self.agents], _("There is no source named {name}.", name=typed))

    async def _load(self, query: sa.Executable, parameters: dict[str, object]) -> list[Skill]:
        return [parsed(document) for (document,) in await self._database.all(query, parameters)]


def changed_meanwhile(skill: Skill) -> Conflict:
    return Conflict(
        _("{name} has just changed.", name=skill.name),
        _("Read it again with: fwx skills show {key} --body", key=skill.key),
    )


def _one_of(typed: str, names: Collection[str], complaint: str) -> str:
    if (name := typed.strip().lower()) not in names:
        raise Invalid(complaint, _("Choose one of: {names}.", names=", ".join(names)))
    return name


def _mentioning(found: list[Skill], words: str) -> list[Skill]:
    """Those that hold every word, in any case and with or without accents; a match in the name first."""
    wanted = _plain(words).split()

    def holds(*texts: str) -> bool:
        text = _plain(" ".join(texts))
        return all(word in text for word in wanted)

    if not wanted:
        return found
    found = [skill for skill in found if holds(skill.key, skill.name, skill.description, *skill.triggers)]
    return sorted(found, key=lambda skill: not holds(skill.name))


def _plain(text: str) -> str:
    if text.isascii():
        return text.lower()
    return "".join(
        letter
        for letter in unicodedata.normalize("NFKD", text.casefold())
        if not unicodedata.combining(letter)
    )
