"""Choose the few skills that a request is about, in either language, or none."""

from collections.abc import Collection
from dataclasses import dataclass

from forgeworks.guards.access.roles import Person
from forgeworks.knowledge.search.entries import Audience, Entry
from forgeworks.knowledge.search.index import SearchIndex
from forgeworks.knowledge.search.words import WORD

SKILLS = "skills"
MOST_SKILLS = 3
# The first request after a break is the likeliest to need a skill, so a sleeping model gets a moment to load.
LOAD_SECONDS = 3


@dataclass(frozen=True)
class Selection:
    keys: list[str]  # the best first; none when nothing matched
    by_meaning: bool
    notice: str


def skill_entry(key: str, name: str, description: str, audience: Audience) -> Entry:
    return Entry(key, description, audience, title=" ".join(WORD.findall(name)))


async def select_skills(
    index: SearchIndex, person: Person, request: str, among: Collection[str], *, waits: bool = True
) -> Selection:
    found = await index.search(
        person,
        SKILLS,
        request,
        among=among,
        limit=MOST_SKILLS,
        patience=LOAD_SECONDS * waits,
        relevant_only=True,
    )
    return Selection([hit.key for hit in found.hits], found.by_meaning, found.notice)
