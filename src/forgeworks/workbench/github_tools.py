"""What an agent may read of GitHub. The platform asks for it, since the agent has no credential to."""

from typing import Any

from pydantic import BaseModel, Field

from forgeworks.core.errors import Invalid
from forgeworks.guards.capabilities import Capability, Outcome, Risk
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.context import fenced
from forgeworks.sessions.topics import Topics, comment_text
from forgeworks.sessions.work_events import OUTSIDE_TEXT
from forgeworks.workbench.ci import Ci

ROOM = 28_000


class Pull(BaseModel):
    number: int = Field(default=0, ge=0, lt=2**31, description="By default, this session's")


class GitHubTools:
    """Only the session's own repository is read, whatever else the platform's credential reaches."""

    def __init__(self, topics: Topics, ci: Ci) -> None:
        self._topics = topics
        self._ci = ci

    def capabilities(self) -> list[Capability[Turn, Any]]:
        described = [
            (
                "github.pr.read",
                "Read a pull request with its comments and reviews, as it is now.",
                self._pull,
            ),
            ("github.ci.read", "Read the CI checks of a pull request, as they are now.", self._checks),
        ]
        return [
            Capability(name, description, Risk.READS, Pull, run, needs_checkout=True, permission=name)
            for name, description, run in described
        ]

    async def _pull(self, turn: Turn, asked: Pull) -> Outcome:
        repository = await self._topics.require_repository(turn.project_id)
        pull = await repository.pull_request(_number(turn, asked))
        comments = await repository.comments(pull.number, pull_request=True)
        origin = f"By {pull.author}, from {pull.head_branch} into {pull.base_branch}"
        text = "\n\n".join([pull.title, origin, pull.body, *map(comment_text, comments)])
        heading = f"Pull request #{pull.number} is {pull.state}, at commit {pull.head_sha[:12]}."
        return Outcome(f"{heading} Its text follows. {OUTSIDE_TEXT}\n{fenced(text, ROOM)}")

    async def _checks(self, turn: Turn, asked: Pull) -> Outcome:
        seen = await self._ci.of_pull_request(turn.project_id, _number(turn, asked))
        checks = "\n".join(f"- {check.name}: {check.state}. {check.summary}".strip() for check in seen.checks)
        return Outcome(f"{seen.headline}\n{fenced(checks, ROOM)}".strip())


def _number(turn: Turn, asked: Pull) -> int:
    if number := asked.number or turn.session.standing.pull_request:
        return number
    raise Invalid("This session has no pull request yet.", "Give the number of one.")
