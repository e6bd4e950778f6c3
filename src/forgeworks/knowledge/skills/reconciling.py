"""Bring the record of one skill in line with what a sync found at its place."""

from forgeworks.knowledge.skills import lifecycle
from forgeworks.knowledge.skills.lifecycle import Step, signed
from forgeworks.knowledge.skills.locations import HOUSE_AGENT, SHIPPED, Location
from forgeworks.knowledge.skills.reading.bundles import Bundle
from forgeworks.knowledge.skills.skill import HIGH_RISK, RELEASE, SYNC, Compatibility, Skill
from forgeworks.knowledge.skills.store import Action, Address, Writing

# Those that the release's tests hand a shipped skill to. Cursor's agent cannot be run against a stand-in.
SHIPPED_FOR = {
    HOUSE_AGENT: Compatibility.NATIVE,
    "claude-code": Compatibility.PORTABLE,
    "codex-cli": Compatibility.PORTABLE,
    "gemini": Compatibility.PORTABLE,
}


def is_current(skill: Skill | None, bundle: Bundle | None) -> bool:
    if skill is None:
        return bundle is None
    original = _compare(skill, bundle)
    return original == skill.original and (original != "changed" or skill.is_mirrored)


def reconcile(writing: Writing, location: Location, place: str, bundle: Bundle | None) -> Action | None:
    """`bundle` is None where the skill is no longer there. Its record stays, so that a block outlives it."""
    skill = writing.at(Address(location.id, place))
    if is_current(skill, bundle):
        return None
    if skill is None:
        assert bundle
        _discover(writing, location, place, bundle)
        return "discover"
    if skill.is_mirrored:
        writing.save(skill.but(original=_compare(skill, bundle)))
        return None
    if bundle and bundle.digest != skill.digest:
        _change(writing, location, skill.but(original="same", path=location.identify(place)["path"]), bundle)
        return "change"
    action: Action = "return" if bundle else "vanish"
    writing.save(skill.but(original=_compare(skill, bundle)))
    writing.note(skill, action, signed(SYNC))
    return action


def _compare(skill: Skill, bundle: Bundle | None) -> str:
    return "gone" if bundle is None else "same" if bundle.digest == skill.digest else "changed"


def _discover(writing: Writing, location: Location, place: str, bundle: Bundle) -> None:
    found = signed(SYNC)
    skill = Skill.model_validate(
        {**location.identify(place), **lifecycle.described_by(bundle), "decided": found}
    )
    skill = writing.add(Address(location.id, place), _native_where_found(skill, location), bundle)
    writing.note(skill, "discover", found)
    if location is SHIPPED:
        _vouch(writing, skill, {*skill.declared} - HIGH_RISK)


def _change(writing: Writing, location: Location, before: Skill, bundle: Bundle) -> None:
    skill = _native_where_found(lifecycle.with_content(before, bundle, signed(SYNC)), location)
    writing.save(skill)
    writing.keep_files(skill, bundle)
    writing.note(skill, "change", signed(SYNC))
    if location is SHIPPED and before.is_approved:
        _vouch(writing, skill, {*skill.declared} & {*before.granted} - HIGH_RISK)


def _native_where_found(skill: Skill, location: Location) -> Skill:
    agent = skill.runtime or location.native_to
    return _with_default(skill, agent, Compatibility.NATIVE, SYNC) if agent else skill


def _with_default(skill: Skill, agent: str, compatibility: Compatibility, by: str) -> Skill:
    """Never over a result that a person signed."""
    if agent in skill.results and skill.results[agent].by != by:
        return skill
    return lifecycle.with_result(skill, agent, compatibility, signed(by))


def _vouch(writing: Writing, skill: Skill, granted: set[str]) -> None:
    """A shipped skill is as trusted as the code that it comes with. What a person decided of it stands."""
    release = signed(RELEASE)
    skill = lifecycle.after(skill, Step.APPROVE, release).but(granted=tuple(sorted(granted)))
    for agent, compatibility in SHIPPED_FOR.items():
        skill = _with_default(skill, agent, compatibility, RELEASE)
    writing.save(skill)
    writing.note(skill, Step.APPROVE, release)
