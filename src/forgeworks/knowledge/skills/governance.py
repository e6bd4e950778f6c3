"""What those who govern a skill decide about it. Each change records who made it."""

from collections.abc import Callable
from contextlib import suppress

from forgeworks.core.errors import Conflict, Forbidden, Invalid, NotFound
from forgeworks.core.translations import _
from forgeworks.guards.access.roles import Person, require_admin
from forgeworks.knowledge.skills import lifecycle
from forgeworks.knowledge.skills.catalogue import Catalogue, changed_meanwhile
from forgeworks.knowledge.skills.discovery import Discovery
from forgeworks.knowledge.skills.lifecycle import Step, signed
from forgeworks.knowledge.skills.skill import HIGH_RISK, Compatibility, Skill
from forgeworks.knowledge.skills.store import Action, Store, Writing

SHORTEST_DIGEST = 16
SIGNS_NAMED = 5


class DangerousSigns(Conflict):
    code = "dangerous_signs"


class Governance:
    def __init__(self, catalogue: Catalogue, store: Store, discovery: Discovery) -> None:
        self._catalogue = catalogue
        self._store = store
        self._discovery = discovery

    async def take(
        self,
        person: Person,
        typed: str,
        step: Step,
        *,
        note: str = "",
        digest: str | None = None,
        accept_signs: bool = False,
    ) -> Skill:
        """`digest` names the content that the person read. Without it, the last that they were shown is meant."""
        skill = await self._catalogue.governed(person, typed)
        if step is Step.BLOCK and not note.strip():
            raise Invalid(_("A block needs a reason."))
        if step in (Step.REVIEW, Step.APPROVE):
            check_digest(skill, self._catalogue.digest_read_by(person, skill) if digest is None else digest)
            await self._discovery.look_again_at(skill)
        if step is Step.BLOCK and skill.promoted_from:
            with suppress(NotFound):  # or an agent would go on getting the original, under the same name
                await self.take(person, skill.promoted_from, step, note=note)
        return await self.take_as_found(person, skill, step, note, accept_signs=accept_signs)

    async def take_as_found(
        self, person: Person, skill: Skill, step: Step, note: str = "", *, accept_signs: bool = False
    ) -> Skill:
        """For a caller that has checked that the person governs the skill."""
        signature, accepted = signed(person.username, note), ""
        if lifecycle.after(skill, step, signature) is not skill and step is Step.APPROVE:
            accepted = await self._dangers_accepted(skill, accept_signs)
        return await self._change(
            person, skill, step, lambda now: lifecycle.after(now, step, signature), accepted, note
        )

    async def grant(self, person: Person, typed: str, permission: str, *, held: bool) -> Skill:
        skill, permission = await self._catalogue.governed(person, typed), permission.strip()
        if held:
            _require_grantor(person, skill, permission)
            check_digest(skill, self._catalogue.digest_read_by(person, skill))
        action: Action = "grant" if held else "revoke"
        return await self._change(
            person, skill, action, lambda now: lifecycle.with_grant(now, permission, held=held), permission
        )

    async def sign(
        self, person: Person, typed: str, agent: str, result: Compatibility, note: str = ""
    ) -> Skill:
        skill, agent = await self._catalogue.governed(person, typed), self._catalogue.agent_named(agent)
        signature = signed(person.username, note)
        return await self._change(
            person,
            skill,
            "compat",
            lambda now: lifecycle.with_result(now, agent, result, signature),
            f"{agent}: {result}",
            note,
        )

    async def _dangers_accepted(self, skill: Skill, accept: bool) -> str:
        """Where they are, for the record."""
        dangers = [sign for sign in await self._catalogue.signs(skill) if sign.is_danger]
        places = ", ".join(f"{sign.path}:{sign.line} ({sign.rule.name})" for sign in dangers[:SIGNS_NAMED])
        if dangers and not accept:
            raise DangerousSigns(
                _("The audit of {name} found dangerous signs: {places}.", name=skill.name, places=places),
                _("Read them with fwx skills show. To approve it all the same, add --accept-signs."),
            )
        return places

    async def _change(
        self,
        person: Person,
        seen: Skill,
        action: Action,
        rule: Callable[[Skill], Skill],
        detail: str,
        note: str = "",
    ) -> Skill:
        def apply(writing: Writing) -> Skill:
            # Taking trust away must never lose a race with an edit.
            now = writing.locked(seen.key) if action in (Step.BLOCK, "revoke") else unchanged(writing, seen)
            if (skill := rule(now)) != now:
                writing.save(skill)
                writing.record(person, skill, action, detail, note)
            return skill

        return await self._store.write(apply)


def _require_grantor(person: Person, skill: Skill, permission: str) -> None:
    if skill.private and not person.is_admin:
        raise Forbidden(
            _("Only an administrator grants a permission, and none can see a private skill."),
            _("Share it first: {command}", command=f"fwx skills share {skill.key}"),
        )
    if skill.project_id is None or permission in HIGH_RISK:
        require_admin(person)


def unchanged(writing: Writing, seen: Skill) -> Skill:
    """The skill as it is now, provided that it still has the content and the audience that were checked."""
    now = writing.locked(seen.key)
    if (now.digest, now.private, now.is_present) != (seen.digest, seen.private, True):
        raise changed_meanwhile(seen)
    return now


def check_digest(skill: Skill, digest: str) -> None:
    if len(digest) < SHORTEST_DIGEST:
        raise Invalid(_("Give at least the first {count} characters of the digest.", count=SHORTEST_DIGEST))
    if not skill.digest.startswith(digest):
        raise changed_meanwhile(skill)
