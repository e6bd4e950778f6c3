"""What happens to a skill in a session."""

from forgeworks.core.events.event import Event

SKILL_TAG = "forgeworks-skill"  # around a skill's text, wherever an agent is given it


class SkillUsed(Event):
    kind = "skill_used"
    turn: int
    agent: str
    skill: str
    name: str
    digest: str
    granted: tuple[str, ...]
