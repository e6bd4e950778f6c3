"""The pull request or issue that a session starts from."""

from typing import NamedTuple

from forgeworks.core.errors import Conflict
from forgeworks.core.translations import _
from forgeworks.guards.projects import Projects
from forgeworks.sessions.outputs import shorten
from forgeworks.sessions.work_events import TopicAttached
from forgeworks.workspaces.github import Comment, GitHub, Repository

LONGEST_BODY, LONGEST_COMMENT = 20_000, 4_000


class Topic(NamedTuple):
    event: TopicAttached
    branch: str | None  # a pull request's own


class Topics:
    def __init__(self, projects: Projects, github: GitHub) -> None:
        self._projects = projects
        self._github = github

    async def repository(self, project_id: int | None) -> Repository | None:
        remote = await self._projects.remote(project_id) if project_id else None
        return await self._github.repository(remote) if remote else None

    async def require_repository(self, project_id: int | None) -> Repository:
        repository = await self.repository(project_id)
        if repository is None:
            raise Conflict(
                _("Pull requests, issues and CI need a project whose repository is on GitHub."),
                _(
                    "For GitHub Enterprise, give its address in Settings, under GitHub, or in FORGEWORKS_GITHUB_URL."
                ),
            )
        return repository

    async def read(self, project_id: int | None, *, pr: int | None, issue: int | None) -> Topic | None:
        if not (number := pr or issue):
            return None
        repository = await self.require_repository(project_id)
        pull = await repository.pull_request(number) if pr else None
        subject = pull or await repository.issue(number)
        event = TopicAttached(
            topic="pull_request" if pull else "issue",
            number=number,
            title=subject.title,
            author=subject.author,
            url=subject.url,
            body=shorten(subject.body or "", LONGEST_BODY),
            comments=list(map(comment_text, await repository.comments(number, pull_request=bool(pull)))),
            base_branch=pull.base_branch if pull else None,
        )
        return Topic(event, pull.head_branch if pull else None)


def comment_text(comment: Comment) -> str:
    place = f" on {comment.path}:{comment.line or ''}".rstrip(":") if comment.path else ""
    verdict = f" ({comment.verdict})" if comment.verdict else ""
    return f"{comment.author}{place}{verdict}: {shorten(comment.body, LONGEST_COMMENT)}"
