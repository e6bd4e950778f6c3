"""The rules by which a skill changes. Each gives a new skill, or refuses."""

from datetime import UTC, datetime
from enum import StrEnum, auto

from forgeworks.core.errors import Conflict, Invalid
from forgeworks.core.translations import _
from forgeworks.knowledge.skills.reading.bundles import Bundle
from forgeworks.knowledge.skills.skill import TRUSTED, Compatibility, Result, Signature, Skill, State


class Step(StrEnum):
    REVIEW = auto()
    APPROVE = auto()
    DEPRECATE = auto()
    ARCHIVE = auto()
    BLOCK = auto()
    UNBLOCK = auto()


STATE_NAMES = {
    State.DISCOVERED: _("discovered"),
    State.REVIEWED: _("reviewed"),
    State.APPROVED: _("approved"),
    State.ACTIVE: _("active"),
    State.DEPRECATED: _("deprecated"),
    State.ARCHIVED: _("archived"),
    State.BLOCKED: _("blocked"),
}
_UNBLOCKED = frozenset(State) - {State.BLOCKED}
# From where each step may be taken, and where it leads.
_STEPS = {
    Step.REVIEW: (frozenset({State.DISCOVERED, State.ARCHIVED}), State.REVIEWED),
    Step.APPROVE: (frozenset({State.DISCOVERED, State.REVIEWED, State.DEPRECATED}), State.APPROVED),
    Step.DEPRECATE: (frozenset(TRUSTED), State.DEPRECATED),
    Step.ARCHIVE: (_UNBLOCKED - {State.ARCHIVED}, State.ARCHIVED),
    Step.BLOCK: (frozenset(State), State.BLOCKED),
    Step.UNBLOCK: (frozenset({State.BLOCKED}), State.DISCOVERED),
}


def signed(by: str, note: str = "") -> Signature:
    return Signature(by=by, at=datetime.now(UTC), note=note.strip())


def steps_from(state: State) -> list[Step]:
    return [step for step, (origins, _to) in _STEPS.items() if state in origins]


def after(skill: Skill, step: Step, signature: Signature) -> Skill:
    origins, state = _STEPS[step]
    if skill.state not in origins:
        repeated = skill.is_approved if step is Step.APPROVE else skill.state is state
        if repeated and step is not Step.UNBLOCK:
            return skill
        raise Conflict(
            _("{name} is {state}.", name=skill.name, state=STATE_NAMES[skill.state]),
            _("What can be done with it now: {steps}.", steps=", ".join(steps_from(skill.state))),
        )
    approved = skill.digest if step is Step.APPROVE else skill.approved_digest
    return skill.but(state=state, decided=signature, approved_digest=approved)


def described_by(bundle: Bundle) -> dict[str, object]:
    """The fields of a skill that follow from its files."""
    manifest = bundle.manifest
    return {
        "digest": bundle.digest,
        "name": manifest.name,
        "description": manifest.description,
        "triggers": manifest.triggers,
        "declared": manifest.permissions,
        "requires": manifest.requires,
        "remarks": bundle.remarks,
    }


def with_content(skill: Skill, bundle: Bundle, signature: Signature) -> Skill:
    return skill if bundle.digest == skill.digest else untrusted(skill, signature).but(**described_by(bundle))


def untrusted(skill: Skill, signature: Signature) -> Skill:
    # A block is about the skill and survives edits; an approval and its grants were about one text.
    if skill.state is State.BLOCKED:
        return skill.but(granted=())
    return skill.but(state=State.DISCOVERED, decided=signature, granted=())


def used(skill: Skill) -> Skill:
    state = State.ACTIVE if skill.state is State.APPROVED else skill.state
    return skill.but(state=state, uses=skill.uses + 1, last_used_at=datetime.now(UTC))


def with_grant(skill: Skill, permission: str, *, held: bool) -> Skill:
    if permission not in skill.declared:
        raise Invalid(
            _("{name} does not declare {permission}.", name=skill.name, permission=permission),
            _("It declares: {permissions}.", permissions=", ".join(skill.declared) or _("nothing")),
        )
    granted = {*skill.granted, permission} if held else set(skill.granted) - {permission}
    return skill.but(granted=tuple(sorted(granted)))


def with_result(skill: Skill, agent: str, compatibility: Compatibility, signature: Signature) -> Skill:
    result = Result(**dict(signature), compatibility=compatibility, digest=skill.digest)
    return skill.but(results=skill.results | {agent: result})
