"""A bare copy of each project's repository, which no sandbox can write."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from forgeworks.core.processes import Completed
from forgeworks.guards.projects import Projects
from forgeworks.guards.remotes import Remote
from forgeworks.workspaces.github import GitHub
from forgeworks.workspaces.host_git import HostGit

REFS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")


@dataclass(frozen=True)
class Mirror:
    git: HostGit
    remote: Remote  # with the credential that fetches it
    default_branch: str | None  # None while the repository has no commit
    with_credential: Callable[[str], Awaitable[Remote]]  # for another address on the same origin
    home: Path

    @property
    def path(self) -> Path:
        return self.git.path

    async def tip_of(self, ref: str) -> str | None:
        return await self.git.answer(
            "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"
        )

    async def leads_to(self, ancestor: str, commit: str) -> bool:
        return await self.git.answer("merge-base", "--is-ancestor", ancestor, commit) is not None


class Mirrors:
    def __init__(self, home: Path, projects: Projects, github: GitHub) -> None:
        self._home = home
        self._projects = projects
        self._github = github
        self.when_fetched: list[Callable[[int, Mirror], None]] = []

    def git_of(self, project_id: int) -> HostGit:
        return HostGit(self._home / "mirrors" / f"{project_id}.git", self._home / "known_hosts")

    @asynccontextmanager
    async def fresh(
        self, project_id: int | None, pull_request: int | None = None
    ) -> AsyncIterator[Mirror | None]:
        """Fetch the remote, and hold the mirror still while the caller uses it. None if there is no remote."""
        if project_id is None or not (configured := await self._projects.remote(project_id)):
            yield None
            return
        git = self.git_of(project_id)
        async with git.lock():
            remote = await self._github.for_git(configured)
            await git.initialise()
            source = (*source_options(remote), "--", remote.url)
            advertised = await git.run(
                "ls-remote", "--symref", *source, "HEAD", "refs/heads/*", remote=remote
            )
            if branch := _default_branch(advertised):
                # The base repository has a pull request's head even when its fork is private or gone.
                refs = (
                    [*REFS, f"+{pull_ref(pull_request)}:{pull_ref(pull_request)}"] if pull_request else REFS
                )
                await git.run(
                    "fetch", "--quiet", "--prune", "--update-shallow", *source, *refs, remote=remote
                )
            mirror = Mirror(
                git,
                remote,
                branch,
                lambda url: self._github.for_git(replace(configured, url=url)),
                self._home,
            )
            for announce in self.when_fetched:
                announce(project_id, mirror)
            yield mirror

    async def knock(self, configured: Remote) -> Completed:
        """Ask a remote for its HEAD, and fetch nothing."""
        remote = await self._github.for_git(configured)
        git = HostGit(self._home / "mirrors" / "none.git", self._home / "known_hosts")
        return await git.attempt(
            "ls-remote", *source_options(remote), "--", remote.url, "HEAD", remote=remote
        )

    async def forget(self, project_id: int, session_id: str) -> None:
        """Drop what a session proposed for publishing: every later checkout would get a copy."""
        git = self.git_of(project_id)
        if listed := await git.answer("for-each-ref", "--format=delete %(refname)", session_refs(session_id)):
            async with git.lock():
                await git.attempt("update-ref", "--stdin", stdin=f"{listed}\n".encode())
                await git.attempt("gc", "--quiet", "--prune=now")


def session_refs(session_id: str) -> str:
    return f"refs/forgeworks/{session_id}/"


def pull_ref(number: int | None) -> str:
    return f"refs/pull/{number}/head"


def source_options(remote: Remote) -> list[str]:
    # An administrator named this folder, so it may belong to anyone: upload-pack runs none of its hooks.
    return ["--upload-pack=git -c safe.directory='*' upload-pack"] if remote.url.startswith("/") else []


def _default_branch(advertised: str) -> str | None:
    """What the remote's HEAD names or, where that is detached or dangling, the likeliest branch."""
    branches = re.findall(r"\trefs/heads/(.+)", advertised)
    head = re.findall(r"^ref: refs/heads/(.+)\tHEAD$", advertised, re.MULTILINE)
    return next((name for name in (*head, "main", "master", *branches) if name in branches), None)
