"""The GitHub client against its stand-in, on a real home."""

import random
import subprocess
import time
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import pytest

from forgeworks.core.settings import Settings
from forgeworks.guards.access.roles import Person
from forgeworks.guards.remotes import Remote
from forgeworks.operations.home import open_home
from forgeworks.workspaces.github import GitHub, GitHubFailure
from tests.support.github import GitHubStandIn
from tests.support.github_access import EVERYTHING
from tests.support.repositories import ENVIRONMENT, commit, git

pytestmark = pytest.mark.anyio

ADMIN = Person(1, "admin", "", "", is_admin=True)
FIX = {"calc.py": "def add(a, b):\n    return a + b\n"}


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def home(tmp_path_factory):
    async with open_home(Settings(home=tmp_path_factory.mktemp("home"), database_url=None)) as home:
        yield home


@pytest.fixture
def hub():
    with GitHubStandIn() as hub:
        yield hub


@pytest.fixture
def portal(hub):
    return hub.add_repository("acme/portal")


@pytest.fixture
async def github(home, hub):
    settings = Settings(github_url=hub.url, github_api_url=None, github_token=hub.token)
    github = GitHub(settings, home.database, home.vault, home.redactor, home.audit)
    yield github
    await github.connections.remove(ADMIN)


@pytest.fixture
async def client(github, portal):
    return await github.repository(Remote(portal.url))


@pytest.fixture
async def app(github, hub, portal):
    app = hub.add_app(portal)
    await github.connections.store(ADMIN, app_id=app.id, private_key=app.private_key)
    return app


@pytest.fixture
async def app_client(github, portal, app):
    return await github.repository(Remote(portal.url))


def open_fix(repo, **options):
    (options.get("fork") or repo).commit("fix", FIX)
    return repo.open_pull("fix", "Fix add", **options)


def publish(client, **changes):
    wanted = {"head_branch": "fix", "base_branch": "main", "title": "Fix add", "body": "Adds."}
    return client.open_pull_request(**wanted | changes)


async def failure_of(call):
    with pytest.raises(GitHubFailure) as caught:
        await call
    return caught.value


def address(remote):
    return (
        remote.url.replace("://", f"://{remote.username}:{remote.secret}@") if remote.secret else remote.url
    )


def git_complaint(folder, *arguments):
    environment = ENVIRONMENT | {"GIT_TERMINAL_PROMPT": "0"}
    done = subprocess.run(["git", *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode != 0
    return done.stderr


def mints(hub):
    return [request.body for request in hub.requests if request.path.endswith("/access_tokens")]


async def test_a_pull_request_is_read(hub, portal, client):
    pull = await client.pull_request(open_fix(portal))
    assert pull.model_dump() == {
        "number": 1,
        "title": "Fix add",
        "body": "",
        "author": "contributor",
        "state": "open",
        "url": f"{hub.url}/acme/portal/pull/1",
        "head_branch": "fix",
        "head_sha": portal.sha("fix"),
        "head_repository": "acme/portal",
        "base_branch": "main",
        "base_repository": "acme/portal",
        "maintainer_can_modify": False,
    }
    assert not pull.from_fork
    assert await client.for_pushing_to_fork(pull) is None


async def test_a_pull_request_outlives_its_fork(github, portal, client, tmp_path):
    fork = portal.fork("someone")
    number = open_fix(portal, fork=fork)
    fork.delete()
    pull = await client.pull_request(number)
    assert (pull.from_fork, pull.head_repository) == (True, None)
    assert await client.for_pushing_to_fork(pull) is None
    remote = await github.for_git(Remote(portal.url))
    assert git(tmp_path, "ls-remote", address(remote), "refs/pull/1/head").startswith(pull.head_sha)


async def test_a_maintainer_pushes_to_the_branch_of_a_fork_and_nowhere_else(github, portal, client, tmp_path):
    number = open_fix(portal, fork=portal.fork("someone"))
    fork = address(await client.for_pushing_to_fork(await client.pull_request(number)))
    git(tmp_path, "clone", "--branch", "fix", fork, ".")
    sha = commit(tmp_path, {"large.bin": random.Random(0).randbytes(2_000_000)})
    git(tmp_path, "push", fork, "HEAD:fix")
    assert (
        (await client.pull_request(number)).head_sha == git(portal.folder, "rev-parse", "pull/1/head") == sha
    )
    assert "rejected" in git_complaint(tmp_path, "push", fork, "HEAD:main")
    base = address(await github.for_git(Remote(portal.url), write=True))
    assert "hidden ref" in git_complaint(tmp_path, "push", base, "+origin/main:refs/pull/1/head")


@pytest.mark.parametrize(
    ("consent", "token"),
    [(False, {}), (True, {"prefix": "github_pat_"}), (True, {"permissions": {"pull_requests": "read"}})],
)
async def test_a_fork_is_not_offered_where_the_push_would_fail(github, hub, portal, consent, token):
    number = open_fix(portal, fork=portal.fork("someone"), maintainer_can_modify=consent)
    client = await github.repository(Remote(portal.url, "x-access-token", hub.add_token(**token)))
    assert await client.for_pushing_to_fork(await client.pull_request(number)) is None


async def test_an_app_pushes_to_a_fork_only_where_it_is_installed(hub, portal, app, app_client):
    fork = portal.fork("someone")
    pull = await app_client.pull_request(open_fix(portal, fork=fork))
    assert await app_client.for_pushing_to_fork(pull) is None
    app.installed_on.append(fork)
    remote = await app_client.for_pushing_to_fork(pull)
    assert (remote.url, hub.grants[remote.secret].repositories) == (fork.url, [fork])


async def test_an_issue_is_read_and_a_pull_request_is_not_taken_for_one(hub, portal, app_client):
    issue = await app_client.issue(portal.open_issue("Soma errada", "2 + 2 dá 0", author=None))
    assert (issue.title, issue.body, issue.author) == ("Soma errada", "2 + 2 dá 0", "ghost")
    assert issue.url == f"{hub.url}/acme/portal/issues/1"
    assert (await failure_of(app_client.issue(open_fix(portal)))).next_step == "Use --pr 2."
    assert "PR acme/portal#1 is not on GitHub" in str(await failure_of(app_client.pull_request(1)))


async def test_deleted_and_transferred_issues_say_so(hub, portal, client):
    other = hub.add_repository("acme/other")
    portal.thread(portal.open_issue("Moved"))["transferred_to"] = (other, other.open_issue("Moved"))
    portal.thread(portal.open_issue("Gone"))["deleted"] = True
    assert f"transferred to {hub.url}/acme/other/issues/1" in str(await failure_of(client.issue(1)))
    assert "was deleted" in str(await failure_of(client.issue(2)))


async def test_a_renamed_repository_is_followed(portal, client):
    portal.open_issue("Still here")
    portal.commit("fix", FIX)
    portal.rename("newco/site")
    assert (await client.issue(1)).title == "Still here"
    assert (await publish(client)).number == (await publish(client)).number == 2


async def test_all_kinds_of_comment_come_in_time_order(portal, app_client):
    number = open_fix(portal)
    portal.comment(number, "reviewer", "Off by one", "calc.py", 2, outdated=True)
    portal.comment(number, None, "Agreed")
    portal.review(number, "reviewer", "CHANGES_REQUESTED")
    portal.review(number, "reviewer", "PENDING", "A draft")
    portal.comment(number, "reviewer", "Rename this", "calc.py", 1)
    comments = await app_client.comments(number, pull_request=True)
    assert [(each.author, each.body, each.path, each.line, each.verdict) for each in comments] == [
        ("reviewer", "Off by one", "calc.py", 2, None),
        ("ghost", "Agreed", None, None, None),
        ("reviewer", "", None, None, "changes_requested"),
        ("reviewer", "Rename this", "calc.py", 1, None),
    ]


async def test_a_long_thread_gives_its_newest_comments(portal, client):
    number = portal.open_issue("Busy")
    for index in range(450):
        portal.comment(number, "reporter", str(index))
    comments = await client.comments(number, pull_request=False)
    assert [int(comment.body) for comment in comments] == list(range(150, 450))


@pytest.mark.parametrize(
    ("runs", "statuses", "verdict"),
    [
        ([], [], "none"),
        (["skipped", "neutral"], [], "none"),
        (["success", "skipped"], [], "passed"),
        ([], ["success"], "passed"),
        (["success", None], ["success"], "pending"),
        (["success"], ["pending"], "pending"),
        (["success", None], ["error"], "failed"),
        (["cancelled"], ["success"], "failed"),
        (["success", "newly_invented"], [], "failed"),
        (["success"] * 100 + ["failure"], [], "failed"),
        ([], ["success"] * 100 + ["failure"], "failed"),
    ],
)
async def test_check_runs_and_statuses_make_one_verdict(portal, client, runs, statuses, verdict):
    sha = portal.sha("main")
    for index, conclusion in enumerate(runs):
        portal.add_check(sha, f"run {index}", "completed" if conclusion else "queued", conclusion)
    for index, state in enumerate(statuses):
        portal.add_status(sha, f"status {index}", state)
    ci = await client.ci(sha)
    assert (ci.verdict, len(ci.checks), ci.note) == (verdict, len(runs + statuses), "")


async def test_half_of_ci_can_fail_a_commit_but_not_pass_it(portal, app, app_client):
    app.permissions = {"checks": "read"}
    sha = portal.sha("main")
    portal.add_check(sha, "lint")
    ci = await app_client.ci(sha)
    assert ci.verdict == "unreadable"
    assert "statuses (read)" in ci.note
    portal.add_check(sha, "tests", conclusion="failure", summary="test_add failed")
    ci = await app_client.ci(sha)
    assert (ci.verdict, ci.checks[1].summary) == ("failed", "test_add failed")


async def test_ci_of_a_commit_that_was_never_pushed_is_unreadable(client):
    ci = await client.ci("a" * 40)
    assert ci.verdict == "unreadable"
    assert "No commit found" in ci.note


async def test_a_pull_request_is_opened_once(portal, app_client):
    branch = "fix/a+b&c#é"
    portal.commit(branch, FIX)
    portal.open_pull(branch, "A namesake in a fork", fork=portal.fork("someone"))
    first = await publish(app_client, head_branch=branch)
    assert (await publish(app_client, head_branch=branch)).number == first.number == 2
    portal.pulls[1]["state"] = "closed"
    assert (await publish(app_client, head_branch=branch)).number == 3


@pytest.mark.parametrize("status", [None, 502])
async def test_a_pull_request_whose_answer_was_lost_is_found(hub, portal, client, status):
    portal.commit("fix", FIX)
    hub.fail_next(status, when="POST", done=True)
    assert (await publish(client)).number == len(portal.pulls) == 1


async def test_a_pull_request_that_someone_opened_meanwhile_is_found(hub, portal, client):
    number = open_fix(portal)
    hub.fail_next(200, "[]", when="/pulls")
    assert (await publish(client)).number == number
    assert [request.method for request in hub.requests].count("POST") == 1


async def test_a_refused_pull_request_gives_the_reason(portal, client):
    git(portal.folder, "branch", "fix")
    assert "No commits between main and fix" in str(await failure_of(publish(client)))


@pytest.mark.parametrize(
    ("answer", "words", "wait"),
    [
        ((401, {"message": "Bad credentials"}), "does not accept the credential", None),
        ((403, {"message": "Resource not accessible"}), "denies access to acme/portal#1", None),
        ((403, {"message": "You have exceeded a secondary rate limit"}), "rate limit", 60),
        ((429, None, {"Retry-After": "7"}), "rate limit", 7),
        ((503, "<html>Unicorn</html>"), "HTTP 503", None),
        ((200, "<html>Sign in</html>"), "not the JSON of its API", None),
        ((200, {"unexpected": 1}), "not the JSON of its API", None),
        ((None,), "no usable answer", None),
    ],
)
async def test_failures_name_their_cause(hub, client, answer, words, wait):
    for call in (client.issue, partial(client.comments, pull_request=False)):
        hub.fail_next(*answer)
        failure = await failure_of(call(1))
        assert words in failure.cause
        assert failure.next_step
        assert failure.retry_after == wait
        assert failure.status != 401


async def test_a_rate_limit_gives_its_reset(hub, client):
    reset = int(time.time()) + 1800
    hub.fail_next(403, headers={"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset})
    assert f"{datetime.fromtimestamp(reset, UTC):%H:%M:%S} UTC" in str(await failure_of(client.issue(1)))


async def test_nothing_is_sent_along_a_redirect_or_link_to_another_origin(hub, client):
    with GitHubStandIn() as other:
        there = f"{other.api_url}/repos/acme/portal/issues/1/comments"
        for answer in ((301, None, {"Location": there}), (200, "[]", {"Link": f'<{there}>; rel="next"'})):
            hub.fail_next(*answer)
            assert other.url in str(await failure_of(client.comments(1, pull_request=False)))
        assert other.requests == []


async def test_a_projects_token_is_preferred_and_its_deploy_key_is_never_sent(github, hub, portal):
    portal.open_issue("Hello")
    own = Remote(portal.url, "x-access-token", hub.add_token())
    keyed = Remote("git@127.0.0.1:acme/portal.git", secret="a deploy key")
    for remote in (own, keyed):
        await (await github.repository(remote)).issue(1)
        assert await github.for_git(remote, write=True) == remote
    assert [request.token for request in hub.requests] == [own.secret, hub.token]


async def test_only_remotes_on_github_get_the_servers_token(github, hub, portal):
    over_ssh = Remote("git@127.0.0.1:acme/portal")
    assert await github.for_git(over_ssh) == Remote(portal.url, "x-access-token", hub.token)
    with GitHubStandIn() as other:
        elsewhere = Remote(f"{other.url}/acme/portal.git")
        assert await github.for_git(elsewhere) == elsewhere
        assert await github.repository(elsewhere) is None


async def test_the_environments_token_does_not_go_to_a_stored_address(github):
    with GitHubStandIn() as other:
        public, private = other.add_repository("acme/open", private=False), other.add_repository("acme/shut")
        await github.connections.store(ADMIN, url=other.url)
        client = await github.repository(Remote(public.url))
        assert (await client.issue(public.open_issue("Hello"))).title == "Hello"
        client = await github.repository(Remote(private.url))
        assert "needs a token" in str(await failure_of(client.issue(private.open_issue("Hidden"))))
        assert await github.for_git(Remote(public.url)) == Remote(public.url)
        assert {request.token for request in other.requests} == {None}


async def test_an_apps_tokens_are_narrowed_and_reused(github, hub, portal, app, tmp_path):
    app.installed_on.append(other := hub.add_repository("acme/other"))
    reader = await github.for_git(Remote(portal.url))
    writer = await github.for_git(Remote(portal.url), write=True)
    assert await github.for_git(Remote(portal.url)) == reader
    assert mints(hub) == [
        {"repositories": ["portal"], "permissions": {"contents": level}} for level in ("read", "write")
    ]
    git(tmp_path, "clone", address(reader), ".")
    sha = commit(tmp_path, FIX)
    assert "403" in git_complaint(tmp_path, "push", address(reader), "HEAD:main")
    assert "not found" in git_complaint(tmp_path, "fetch", address(replace(writer, url=other.url)))
    git(tmp_path, "push", address(writer), "HEAD:main")
    assert portal.sha("main") == sha
    hub.grants[reader.secret].expires_at = 0
    assert "Authentication failed" in git_complaint(tmp_path, "fetch", address(reader))


async def test_a_token_near_its_end_is_replaced_and_masked_until_it_expires(home, github, portal, app):
    tokens = []
    for app.token_seconds in (-3600, 120, 3600):
        tokens.append((await github.for_git(Remote(portal.url))).secret)
    assert len(set(tokens)) == 3
    assert [home.redactor.redact(token) for token in tokens] == [tokens[0], "[redacted]", "[redacted]"]


async def test_an_app_can_be_named_by_its_client_id(github, hub, portal, app):
    await github.connections.store(ADMIN, app_id=f" {app.client_id}\n", private_key=app.private_key)
    assert (await github.for_git(Remote(portal.url))).secret in hub.grants


async def test_a_revoked_token_is_replaced(hub, portal, app_client):
    await app_client.issue(portal.open_issue("Hello"))
    del hub.grants[hub.requests[-1].token]
    assert (await app_client.issue(1)).title == "Hello"
    assert len(mints(hub)) == 2


async def test_where_an_app_is_not_installed_it_reads_what_is_public(github, hub, app):
    public = hub.add_repository("others/open", private=False)
    remote = Remote(public.url)
    assert (await (await github.repository(remote)).issue(public.open_issue("Hello"))).title == "Hello"
    assert await github.for_git(remote) == remote
    assert "not installed on others/open" in str(await failure_of(github.for_git(remote, write=True)))


async def test_an_apps_missing_permission_and_wrong_key_are_named(github, portal, app):
    app.permissions = EVERYTHING | {"contents": "read"}
    assert "contents (write)" in str(await failure_of(github.for_git(Remote(portal.url), write=True)))
    await github.connections.store(ADMIN, app_id=app.id, private_key=replace(app, id=7).private_key)
    assert "does not accept the credential" in str(await failure_of(github.for_git(Remote(portal.url))))
