"""Skills whose only home is the registry: a person's own, and those that the organisation writes or promotes."""

from collections.abc import Sequence
from dataclasses import dataclass

import yaml

from forgeworks.core.errors import Conflict, Forbidden, Invalid, TooMany
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, require_admin
from forgeworks.knowledge.skills import lifecycle
from forgeworks.knowledge.skills.catalogue import Catalogue, Filter
from forgeworks.knowledge.skills.governance import check_digest, unchanged
from forgeworks.knowledge.skills.lifecycle import signed
from forgeworks.knowledge.skills.reading.bundles import MOST_FILES, Bundle, File
from forgeworks.knowledge.skills.reading.manifest import FILE_NAME, NAME, as_text, split
from forgeworks.knowledge.skills.reading.trees import ancestors, is_manifest, is_safe
from forgeworks.knowledge.skills.remarks import printable
from forgeworks.knowledge.skills.skill import Skill, Source, State
from forgeworks.knowledge.skills.store import Action, Address, Store, Writing

LOCATION = "registry"
MOST_PERSONAL = 500


@dataclass(frozen=True)
class Draft:
    """`text` is the instructions, to which a header is added, or a whole SKILL.md."""

    name: str
    text: str
    description: str = ""
    triggers: Sequence[str] = ()
    permissions: Sequence[str] = ()
    files: Sequence[File] = ()


class Authoring:
    def __init__(self, catalogue: Catalogue, store: Store) -> None:
        self._catalogue = catalogue
        self._store = store

    async def create(self, person: Person, draft: Draft, *, for_organisation: bool = False) -> Skill:
        name = draft.name.strip()
        if not NAME.fullmatch(name):
            raise Invalid(_("A skill's name has up to 64 letters, digits and . _ -, as in review.code."))
        bundle = _bundle(name, _manifest(name, draft), draft.files)
        if for_organisation:
            return await self._add_to_organisation(person, bundle, "create")
        own = await self._catalogue.matching(person, Filter(source=Source.PERSONAL))
        own = [skill for skill in own if skill.author_id == person.id]
        _refuse_namesakes(name, own)
        if len(own) >= MOST_PERSONAL:
            raise TooMany(_("You have {count} personal skills.", count=len(own)), _("Delete one first."))
        fields = {"key": f"personal:{person.username}:{name}", "source": Source.PERSONAL, "private": True}
        return await self._put(person, f"{person.id}/{name.casefold()}", fields, bundle, "create")

    async def promote(self, person: Person, original: Skill) -> Skill:
        """A copy for everyone. It keeps the signed results, and needs an approval and grants of its own."""
        if original.state is State.BLOCKED:
            raise Conflict(
                _("{name} is {state}.", name=original.name, state=lifecycle.STATE_NAMES[original.state]),
                _("Lift the block first: {command}", command=f"fwx skills unblock {original.key}"),
            )
        bundle = Bundle(original.name, tuple(await self._catalogue.files(original)))
        return await self._add_to_organisation(person, bundle, "promote", original)

    async def edit(
        self,
        person: Person,
        typed: str,
        text: str,
        files: Sequence[File] | None = None,
        digest: str | None = None,
    ) -> Skill:
        """`files` replaces all the others; with None they stay."""
        seen = await self._editable(person, typed)
        if digest is not None:
            check_digest(seen, digest)
        if split(as_text(_encoded(text)))[0] is None:
            raise Invalid(_("Give the whole SKILL.md, with its header between --- lines."))
        kept = [file for file in await self._catalogue.files(seen) if file.path != FILE_NAME]
        bundle = _bundle(seen.name, text, kept if files is None else files)

        def replace(writing: Writing) -> Skill:
            skill = lifecycle.with_content(unchanged(writing, seen), bundle, signed(person.username))
            if skill.digest != seen.digest:
                writing.save(skill)
                writing.keep_files(skill, bundle)
                writing.record(person, skill, "edit")
            return skill

        return self._catalogue.note_reading(person, await self._store.write(replace))

    async def share(self, person: Person, typed: str, *, shared: bool) -> Skill:
        """Its author's approval held for them alone, and an administrator's only while they could take it back."""
        seen = await self._removable(person, typed)
        if seen.source is not Source.PERSONAL:
            raise Invalid(_("Only a personal skill can be shared or made private."))
        if seen.private != shared:
            return seen
        if shared:
            _refuse_namesakes(seen.name, [each for each in await self._everyones(person) if not each.private])

        def switch(writing: Writing) -> Skill:
            skill = lifecycle.untrusted(unchanged(writing, seen), signed(person.username)).but(
                private=not shared
            )
            writing.save(skill)
            writing.record(person, skill.but(private=False), "share" if shared else "unshare")
            return skill

        return await self._store.write(switch)

    async def delete(self, person: Person, typed: str) -> None:
        seen = await self._removable(person, typed)

        def erase(writing: Writing) -> None:
            skill = lifecycle.untrusted(unchanged(writing, seen), signed(person.username))
            skill = skill.but(original="gone", description="", triggers=(), approved_digest=None)
            writing.save(skill)
            writing.keep_files(skill, None)
            writing.record(person, skill, "delete")

        await self._store.write(erase)

    def may_edit(self, person: Person, skill: Skill) -> bool:
        owns = skill.author_id == person.id if skill.source is Source.PERSONAL else person.is_admin
        return skill.written_here and owns

    async def _editable(self, person: Person, typed: str) -> Skill:
        skill = await self._catalogue.named(person, typed)
        if not skill.written_here:
            raise Conflict(
                _("{name} is read from {path}.", name=skill.name, path=skill.path),
                _("Change it there, or archive it."),
            )
        if not self.may_edit(person, skill):
            raise Forbidden(_("{name} is not yours to change.", name=skill.name))
        return skill

    async def _removable(self, person: Person, typed: str) -> Skill:
        """An author must not get out from under an administrator's block."""
        skill = await self._editable(person, typed)
        return await self._catalogue.governed(person, skill.key) if skill.state is State.BLOCKED else skill

    async def _everyones(self, person: Person) -> list[Skill]:
        return [
            skill for skill in await self._catalogue.within(person, None) if skill.state is not State.ARCHIVED
        ]

    async def _add_to_organisation(
        self, person: Person, bundle: Bundle, action: Action, original: Skill | None = None
    ) -> Skill:
        require_admin(person)
        name = bundle.manifest.name
        others = [each for each in await self._everyones(person) if each.source is Source.ORGANISATION]
        _refuse_namesakes(
            name, [each for each in others if not (original and each.promoted_from == original.key)]
        )
        fields: dict[str, object] = {"key": f"{Source.ORGANISATION}:{name}", "source": Source.ORGANISATION}
        if original:
            fields |= {"promoted_from": original.key, "results": original.results}
        return await self._put(person, name.casefold(), fields, bundle, action)

    async def _put(
        self, person: Person, place: str, fields: dict[str, object], bundle: Bundle, action: Action
    ) -> Skill:
        address, signature = Address(LOCATION, place), signed(person.username)
        by = {"author_id": person.id, "author": person.username, "written_here": True, "decided": signature}
        new = Skill.model_validate(fields | by | lifecycle.described_by(bundle))

        def put(writing: Writing) -> Skill:
            if earlier := writing.at(address):
                skill = _succeeding(earlier, new, bundle)
                writing.save(skill)
                writing.keep_files(skill, bundle)
            else:
                skill = writing.add(address, new, bundle)
            writing.record(person, skill, action, skill.promoted_from or "")
            return skill

        return self._catalogue.note_reading(person, await self._store.write(put))


def _succeeding(earlier: Skill, new: Skill, bundle: Bundle) -> Skill:
    """What stands where a skill was deleted, archived, or promoted before."""
    if earlier.is_present and earlier.state is not State.ARCHIVED:
        results = new.results | earlier.results
        return lifecycle.with_content(earlier, bundle, new.decided).but(results=results)
    block = {"state": earlier.state, "decided": earlier.decided} if earlier.state is State.BLOCKED else {}
    return new.but(key=earlier.key, **block)


def _refuse_namesakes(name: str, others: Sequence[Skill]) -> None:
    for other in others:
        if other.name.casefold() == name.casefold():
            raise Conflict(
                _("There is already a skill named {name}: {key}.", name=name, key=other.key),
                _("Change that one, or choose another name."),
            )


def _manifest(name: str, draft: Draft) -> str:
    lists = {"triggers": list(draft.triggers), "permissions": list(draft.permissions)}
    given = {
        field: value for field, value in {"description": draft.description.strip(), **lists}.items() if value
    }
    own_header, instructions = split(as_text(_encoded(draft.text)))
    if own_header is not None:
        if given:
            raise Invalid(
                _("The text has a header of its own."), _("Put the description and permissions there.")
            )
        return draft.text
    if "description" not in given:
        raise Invalid(_("A skill needs a description: an agent chooses it by that."))
    header = yaml.safe_dump({"name": name, **given}, allow_unicode=True, sort_keys=False, width=2**16)
    return f"---\n{header}---\n\n{instructions.strip()}\n"


def _bundle(name: str, manifest: str, others: Sequence[File]) -> Bundle:
    paths = [FILE_NAME, *(file.path for file in others)]
    if len(paths) > MOST_FILES:
        raise Invalid(_("A skill has up to {count} files.", count=MOST_FILES))
    for path in paths[1:]:
        if (
            not is_safe(path)
            or is_manifest(path)
            or paths.count(path) > 1
            or set(ancestors(path)) & set(paths)
        ):
            raise Invalid(_("{path} cannot be the path of a file in this skill.", path=printable(path)))
    bundle = Bundle(name, (File(FILE_NAME, _encoded(manifest)), *others))
    if bundle.manifest.name != name:
        raise Invalid(
            _("The header names the skill {given}, not {name}.", given=bundle.manifest.name, name=name)
        )
    return bundle


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
