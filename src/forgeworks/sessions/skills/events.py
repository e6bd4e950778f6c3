"""What happens to a skill in a session."""

import re

from forgeworks.core.events.event import Event

SKILL_TAG = "forgeworks-skill"  # around a skill's text, wherever an agent is given it
OPENING_TAG = re.compile(rf"<{SKILL_TAG} (\S+@[0-9a-f]{{12}})>")
PRIVATE = (
    "[This skill is private to its owner.]"  # in its text, which a project's log must therefore not keep
)
IN_PLACE_OF_PRIVATE = (
    "[A private skill's text is not kept here. It comes before the request; if not, open it again.]"
)
OPENED = "opened "  # before its mark, the key under which a tool's result with a skill counts as a note


class SkillUsed(Event):
    kind = "skill_used"
    turn: int
    agent: str
    skill: str
    name: str
    digest: str
    granted: tuple[str, ...]
