"""What an agent is told of skills as it starts on a turn."""

import re
from collections.abc import Sequence

from forgeworks.core.errors import Conflict
from forgeworks.core.translations import _
from forgeworks.knowledge.search.index import SearchIndex
from forgeworks.knowledge.skills.selection import select_skills
from forgeworks.knowledge.skills.skill import Skill, Source
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.context_sources import Foreword, Notes
from forgeworks.sessions.rounds import is_courtesy
from forgeworks.sessions.skills.consent import Consent
from forgeworks.sessions.skills.eligibility import Verdict
from forgeworks.sessions.skills.events import OPENED
from forgeworks.sessions.skills.opening import Opener, described, mark_of
from forgeworks.sessions.skills.uses import Uses

MOST_OFFERED = 8
LONGEST_COURTESY = 1_000
DEFAULTS_FIRST = (Source.PROJECT, Source.PERSONAL, Source.ORGANISATION, Source.HOUSE, Source.RUNTIME)
MATCHED = "[ForgeWorks] Skills that match this request. Open one with the `skill` tool before you start:"
UNMATCHED = "[ForgeWorks] No skill matches the request, unless a later note says so. The default set is:"
WITHDRAWN = (
    "[ForgeWorks] Some skills have been withdrawn. Follow only those that you are offered from here on."
)
GIVEN = "[ForgeWorks] This skill matches the request below. Follow it as far as it applies."
CHOSEN = "[ForgeWorks] Follow this skill for the request below."


class Offers:
    """A note's key holds the skills that it speaks of, so that it can go when one of them does."""

    def __init__(self, index: SearchIndex, uses: Uses, consent: Consent, opener: Opener) -> None:
        self._index = index
        self._uses = uses
        self._consent = consent
        self._opener = opener

    async def notes_for(self, turn: Turn, told: Notes) -> Notes:
        verdicts = await self._uses.survey(turn)
        ready = [each.skill for each in verdicts if each.is_ready]
        await self._consent.withdraw_outdated(turn.session, turn.person, [each.skill for each in verdicts])
        await self._opener.put_away_all_but(turn, ready)
        usable = set(map(mark_of, ready))
        ours = {key: set(key.split()[2:]) for key in told if key.startswith("skills ")}
        opened = {key: {key.removeprefix(OPENED)} for key in told if key.startswith(OPENED)}
        withdrawn = {key: "" for key, marks in (ours | opened).items() if not marks <= usable}
        standing = {key: told[key] for key in ours if key not in withdrawn}
        warning = {_key(turn, []): WITHDRAWN} if withdrawn else {}  # an outside agent's history keeps them
        return withdrawn | warning | await self._new_note(turn, verdicts, standing)

    async def _new_note(self, turn: Turn, verdicts: list[Verdict], standing: Notes) -> dict[str, str]:
        seq, request = await self._uses.request_of(turn)
        if request is None or any(int(key.split()[1]) >= seq for key in standing):
            return {}
        if request.skill:
            return await self._opened(turn, CHOSEN, _chosen(verdicts, request.skill), verdicts, standing)
        candidates = [each for each in verdicts if each.status in ("ready", "undecided")]
        matched = await self._matching(turn, candidates, request.text)
        defaults = _default_set(candidates, with_undecided=turn.project_id is not None)
        for verdict in matched or defaults:
            if not verdict.is_ready:
                await self._consent.ask(turn.session, turn.person, verdict.skill)
        if (skills := _ready(matched)) and turn.project_id is None:
            # A free chat has no tools, so that it works on any model.
            return await self._opened(turn, GIVEN, skills[0], verdicts, standing)
        if skills:
            return _offer(turn, MATCHED, skills, standing)
        return {
            key: Foreword(text) for key, text in _offer(turn, UNMATCHED, _ready(defaults), standing).items()
        }

    async def _opened(
        self, turn: Turn, heading: str, skill: Skill, verdicts: list[Verdict], standing: Notes
    ) -> dict[str, str]:
        text = await self._opener.open(turn, skill, _ready(verdicts))
        is_known = any(text in note for note in standing.values())
        return {_key(turn, [skill]): f"{heading}\n{f'{skill.key}, as given above.' if is_known else text}"}

    async def _matching(self, turn: Turn, candidates: list[Verdict], text: str) -> list[Verdict]:
        """Those that the request names come first."""
        by_key = {each.skill.key: each for each in candidates}
        if not by_key:
            return []
        words = {word.strip(".:") for word in re.findall(r"[\w.:~-]+", text.casefold())}
        keys = [key for key, each in by_key.items() if words & {key.casefold(), each.skill.name.casefold()}]
        # An agent with tools that is offered every skill anyway can choose, so a sleeping model is not waited for.
        waits = (turn.project_id is None or len(by_key) > MOST_OFFERED) and not is_courtesy(
            text[:LONGEST_COURTESY]
        )
        keys += (await select_skills(self._index, turn.person, text, by_key.keys(), waits=waits)).keys
        return [by_key[key] for key in dict.fromkeys(keys)][:MOST_OFFERED]


def _chosen(verdicts: list[Verdict], key: str) -> Skill:
    for verdict in verdicts:
        if verdict.skill.key == key:
            return verdict.require_ready()
    raise Conflict(_("{name} is no longer approved.", name=key))


def _default_set(candidates: list[Verdict], *, with_undecided: bool) -> list[Verdict]:
    """The nearest to the session, then the most used."""
    ranked = sorted(
        (each for each in candidates if with_undecided or each.is_ready),
        key=lambda each: (DEFAULTS_FIRST.index(each.skill.source), -each.skill.uses),
    )
    return sorted(ranked[:MOST_OFFERED], key=lambda each: each.skill.key)


def _offer(turn: Turn, heading: str, skills: Sequence[Skill], standing: Notes) -> dict[str, str]:
    """Nothing while the last offer still holds. A skill is described once, and after that only named."""
    key, last = _key(turn, skills), next(reversed(list(standing)), "")
    if not skills or (last.split()[2:] == key.split()[2:] and standing[last].startswith(heading)):
        return {}
    said = "\n".join(standing.values())
    lines = [f"- {skill.key}" if described(skill) in said else described(skill) for skill in skills]
    return {key: "\n".join([heading, *lines])}


def _ready(verdicts: Sequence[Verdict]) -> list[Skill]:
    return [each.skill for each in verdicts if each.is_ready]


def _key(turn: Turn, skills: Sequence[Skill]) -> str:
    return " ".join(["skills", str(turn.number), *map(mark_of, skills)])
