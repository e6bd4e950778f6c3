"""Hand a skill to an agent: its instructions as text, and its approved files, read-only, in the sandbox."""

import posixpath
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from forgeworks.core.errors import NotFound
from forgeworks.guards.capabilities import Capability, Outcome, Risk
from forgeworks.knowledge.skills.catalogue import Catalogue
from forgeworks.knowledge.skills.reading.manifest import FILE_NAME, as_text, split
from forgeworks.knowledge.skills.skill import Skill
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.checkouts import Checkouts
from forgeworks.sessions.outputs import shorten
from forgeworks.sessions.skills.consent import Consent
from forgeworks.sessions.skills.eligibility import named
from forgeworks.sessions.skills.events import OPENED, PRIVATE, SKILL_TAG
from forgeworks.sessions.skills.uses import Uses, allows
from forgeworks.sessions.transcript import Transcripts
from forgeworks.workspaces.shelf import SHELF

LONGEST_TEXT = 24_000
LONGEST_DESCRIPTION = 400
MOST_FILES_NAMED = 30
DESCRIPTION = "Open a skill, the team's procedure for a kind of task, and follow it. With no name, list them."


class Opening(BaseModel):
    name: str = ""


class Opener:
    def __init__(
        self,
        catalogue: Catalogue,
        uses: Uses,
        consent: Consent,
        checkouts: Checkouts,
        transcripts: Transcripts,
    ) -> None:
        self._catalogue = catalogue
        self._uses = uses
        self._consent = consent
        self._checkouts = checkouts
        self._transcripts = transcripts

    def capability(self) -> Capability[Turn, Any]:
        return Capability("skill", DESCRIPTION, Risk.READS, Opening, self._call, needs_checkout=True)

    async def open(self, turn: Turn, skill: Skill, ready: Sequence[Skill]) -> str:
        files = {file.path: file.content for file in await self._catalogue.files(skill)}
        await self._uses.record(turn, skill)
        lines = [
            *[PRIVATE] * skill.private,
            shorten(split(as_text(files[FILE_NAME]))[1].strip(), LONGEST_TEXT),
        ]
        if turn.project_id or turn.session.standing.base:
            await self._shelve(turn, [skill, *_referred_to(skill, ready)])
            lines.append(f"[Its files are in {SHELF}/{_folder(skill)}: {_some(list(files))}]")
        if lacking := [each for each in skill.declared if not allows(skill, each)]:
            lines.append(f"[It has not been granted, and must do without: {', '.join(lacking)}]")
        return "\n\n".join([f"<{SKILL_TAG} {mark_of(skill)}>", *lines, f"</{SKILL_TAG}>"])

    async def put_away_all_but(self, turn: Turn, ready: Sequence[Skill]) -> None:
        if turn.session.standing.base:
            shelf = self._checkouts.shelf_of(turn.session)
            await shelf.empty_unless_among({_label(skill) for skill in ready})

    async def _call(self, turn: Turn, asked: Opening) -> Outcome:
        verdicts = await self._uses.survey(turn)
        ready = [each.skill for each in verdicts if each.is_ready]
        if not asked.name.strip():
            listed = (f"- {each.key}" if each.private else described(each) for each in ready)
            return Outcome("\n".join(listed) or "There is no skill to use.")
        try:
            verdict = named(verdicts, asked.name)
        except NotFound:
            return Outcome(f"There is no skill {asked.name!r} to use. Give no name for a list.", "refused")
        if verdict.status == "undecided":
            await self._consent.ask(turn.session, turn.person, verdict.skill)
        if verdict.is_for_a_reviewer:
            return Outcome(f"{verdict.obstacles[0].cause} Go on without it, or end your turn.", "refused")
        skill = verdict.require_ready()
        text = await self.open(turn, skill, ready)
        if skill.private:  # the built-in agent reads results from the log, which will not have this one
            (await self._transcripts.of(turn.session.id)).annotate({OPENED + mark_of(skill): text})
        return Outcome(text)

    async def _shelve(self, turn: Turn, skills: Sequence[Skill]) -> None:
        shelf = (await self._checkouts.ready(turn.session, turn.person.language)).workspace.shelf
        for skill in skills:
            await shelf.put(_label(skill), _folder(skill), await self._catalogue.files(skill))


def described(skill: Skill) -> str:
    return f"- {skill.key}: {' '.join(skill.description.split())[:LONGEST_DESCRIPTION]}"


def mark_of(skill: Skill) -> str:
    return f"{skill.key}@{skill.digest[:12]}"


def _some(paths: list[str]) -> str:
    return ", ".join(paths[:MOST_FILES_NAMED]) + ", …" * bool(paths[MOST_FILES_NAMED:])


def _referred_to(skill: Skill, ready: Sequence[Skill]) -> list[Skill]:
    siblings = (each for each in ready if _family(each) == _family(skill))
    return [each for each in siblings if {each.name, _own_folder(each)} & {*skill.requires.skills}]


def _folder(skill: Skill) -> str:
    """Beside the others from its source, since the skills of a pack refer to each other as ../folder."""
    return f"{_family(skill)}/{_own_folder(skill)}"


def _family(skill: Skill) -> str:
    return f"pack+{skill.pack}" if skill.pack else skill.key.rpartition(":")[0].replace(":", "+")


def _own_folder(skill: Skill) -> str:
    """Unique in its family, which a name is not: two skills' files would be mixed into one that nobody approved."""
    return posixpath.basename(skill.path) if skill.pack else skill.key.rpartition(":")[2]


def _label(skill: Skill) -> str:
    return f"{skill.key} {skill.digest}"
