"""Third parties' packs: audited, installed in the house's folder as discovered, and approved together."""

import asyncio
import hashlib
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from forgeworks.core.errors import Conflict, Invalid, NotFound, TooLarge
from forgeworks.core.settings import Settings
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, require_admin
from forgeworks.guards.audit import Audit, Change
from forgeworks.knowledge.skills.catalogue import Catalogue, Filter
from forgeworks.knowledge.skills.discovery import Discovery
from forgeworks.knowledge.skills.governance import DangerousSigns, Governance
from forgeworks.knowledge.skills.lifecycle import Step, signed
from forgeworks.knowledge.skills.locations import INSTALLED, PACK_MARK, installed_folder
from forgeworks.knowledge.skills.pack_origins import Origin, opened
from forgeworks.knowledge.skills.reading.bundles import MIB, Bundle, NotASkill, bundle_of
from forgeworks.knowledge.skills.reading.manifest import NAME, as_name
from forgeworks.knowledge.skills.reading.trees import Tree
from forgeworks.knowledge.skills.remarks import Remark
from forgeworks.knowledge.skills.signs import Sign, audit
from forgeworks.knowledge.skills.skill import Compatibility, Signature, Skill, State
from forgeworks.knowledge.skills.store import Store

LARGEST_PACK, MOST_SKILLS = 256 * MIB, 2_000


class Mark(Signature, frozen=True):
    address: str
    ref: str | None = None
    folder: str | None = None
    left_out: tuple[Remark, ...] = ()


@dataclass(frozen=True)
class Pack:
    name: str
    mark: Mark
    skills: list[Skill]

    @property
    def digest(self) -> str:
        return hashlib.sha256(" ".join(sorted(each.digest for each in self.skills)).encode()).hexdigest()

    @property
    def waiting(self) -> list[Skill]:
        return [each for each in self.skills if each.state in (State.DISCOVERED, State.REVIEWED)]


@dataclass
class Audited:
    name: str
    signs: list[Sign]
    remarks: Sequence[Remark]
    skill: Skill | None = None  # once it is installed


@dataclass
class Report:
    name: str
    skills: dict[str, Audited] = field(default_factory=dict)  # by their folder in the pack, or their key
    problems: list[Remark] = field(default_factory=list)  # all that was left out


class Packs:
    def __init__(
        self,
        settings: Settings,
        catalogue: Catalogue,
        store: Store,
        discovery: Discovery,
        governance: Governance,
        audit: Audit,
    ) -> None:
        self._home = settings.home
        self._folder = installed_folder(settings)
        self._catalogue = catalogue
        self._store = store
        self._discovery = discovery
        self._governance = governance
        self._audit = audit

    async def installed(self, person: Person) -> list[Pack]:
        skills = await self._catalogue.matching(person, Filter())
        marks = {path.name: self._mark(path.name) for path in sorted(self._folder.path.glob("*"))}
        return [
            Pack(name, mark, [each for each in skills if each.pack == name])
            for name, mark in marks.items()
            if mark
        ]

    async def install(
        self, person: Person, origin: Origin, name: str | None = None, *, dry_run: bool = False
    ) -> Report:
        """Installing again replaces the pack. Only the skills that changed go back to discovered."""
        require_admin(person)
        report = Report(self._name_for(origin, name))
        with TemporaryDirectory(dir=self._home, prefix="pack-") as scratch:
            staged = Path(scratch, "new")
            async with opened(origin, self._home) as tree:
                await _stage(tree, report, staged)
            if not report.skills:
                raise _no_skills(origin, report.problems)
            if not dry_run:
                await self._put_in_place(person, origin, report, staged)
        return report

    async def audited(self, person: Person, name: str) -> tuple[Pack, Report]:
        """The audit of a pack as it is installed."""
        pack = await self._named(person, name)
        report = Report(pack.name, problems=list(pack.mark.left_out))
        for skill in pack.skills:
            signs = await self._catalogue.signs(skill)
            report.skills[skill.key] = Audited(skill.name, signs, skill.remarks, skill)
        return pack, report

    async def remove(self, person: Person, name: str) -> None:
        pack = await self._governed(person, name)
        await self._audit.commit(Change(person, "skill.uninstall", pack.name))
        await asyncio.to_thread(shutil.rmtree, self._folder.path / pack.name)
        await self._discovery.look(self._folder)

    async def approve(self, person: Person, name: str, digest: str | None, note: str = "") -> Pack:
        """Those with dangerous signs stay waiting: each has to be read and accepted on its own."""
        digest = digest or (await self._governed(person, name)).digest
        await self._discovery.look(self._folder)
        pack = await self._governed(person, name)
        if digest != pack.digest:
            raise Conflict(_("{name} has just changed.", name=pack.name), _("Look at its skills again."))
        for skill in pack.waiting:
            with suppress(DangerousSigns):
                await self._governance.take_as_found(person, skill, Step.APPROVE, note)
        return await self._governed(person, name)

    async def sign(
        self, person: Person, name: str, agent: str, result: Compatibility, note: str = ""
    ) -> Pack:
        for skill in (await self._governed(person, name)).skills:
            await self._governance.sign(person, skill.key, agent, result, note)
        return await self._governed(person, name)

    async def _governed(self, person: Person, name: str) -> Pack:
        require_admin(person)
        return await self._named(person, name)

    async def _named(self, person: Person, name: str) -> Pack:
        for pack in await self.installed(person):
            if pack.name == name:
                return pack
        raise NotFound(_("There is no pack named {name}.", name=name), _("List them with: fwx skills packs"))

    def _mark(self, name: str) -> Mark | None:
        with suppress(OSError, ValidationError):
            return Mark.model_validate_json((self._folder.path / name / PACK_MARK).read_bytes())
        return None

    def _name_for(self, origin: Origin, given: str | None) -> str:
        name = (given or "").strip() or origin.name or "pack"
        if not NAME.fullmatch(name):
            raise Invalid(_("A pack's name has up to 64 letters, digits and . _ -, as in gws."))
        mark = self._mark(name)
        if (self._folder.path / name).exists() and not (mark and (given or mark.address == origin.shown)):
            raise Conflict(
                _("Something else is already installed as {name}.", name=name),
                _("Give the pack another name."),
            )
        return name

    async def _put_in_place(self, person: Person, origin: Origin, report: Report, staged: Path) -> None:
        mark = Mark(
            **dict(signed(person.username)),
            address=origin.shown,
            ref=origin.ref,
            folder=origin.folder,
            left_out=tuple(report.problems[:200]),
        )
        dangers = sum(sign.is_danger for each in report.skills.values() for sign in each.signs)
        details = {"address": origin.shown, "skills": len(report.skills), "dangerous_signs": dangers}
        await self._audit.commit(Change(person, "skill.install", report.name, details))
        _swap(staged, self._folder.path / report.name, mark)
        await self._discovery.look(self._folder)
        found = await self._store.in_location(INSTALLED)
        for folder, audited in report.skills.items():
            audited.skill = found.get(f"{report.name}/{folder}")


async def _stage(tree: Tree, report: Report, staged: Path) -> None:
    """Side by side, whatever their depth was, since a pack's skills refer to `../sibling`."""
    report.problems += tree.problems
    size = 0
    for place in sorted(tree.skills):
        try:
            bundle = await bundle_of(tree, place, report.name)
        except NotASkill as refusal:
            report.problems.append(refusal.why)
            continue
        size += sum(len(file.content) for file in bundle.files)
        if size > LARGEST_PACK or len(tree.skills) > MOST_SKILLS:
            raise TooLarge(_("The pack holds too much."), _("Install one of its folders."))
        folder = _free(as_name(bundle.folder) or "skill", report.skills)
        report.skills[folder] = Audited(
            bundle.manifest.name, await audit(bundle.files), bundle.manifest.remarks
        )
        report.problems += (each.remark.within(folder) for each in bundle.omitted)
        await asyncio.to_thread(_write, bundle, staged / folder)


def _free(name: str, taken: Collection[str]) -> str:
    names = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return next(each for each in names if each not in taken)


def _write(bundle: Bundle, folder: Path) -> None:
    for file in bundle.files:
        path = folder / file.path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content)
        path.chmod(0o755 if file.executable else 0o644)


def _swap(staged: Path, target: Path, mark: Mark) -> None:
    (staged / PACK_MARK).write_text(mark.model_dump_json())
    target.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError):
        target.rename(staged.with_name("old"))
    staged.rename(target)


def _no_skills(origin: Origin, problems: list[Remark]) -> Invalid:
    hint = _("A skill is a folder with a SKILL.md.")
    if problems:
        hint = _("{path}: {remark}", path=problems[0].path, remark=problems[0].text)
    return Invalid(_("No skill could be read in {path}.", path=origin.shown), hint)
