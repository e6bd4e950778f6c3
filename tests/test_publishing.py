"""From a pull request or an issue to a published change, against a GitHub stand-in that serves real git."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.model import Calls, Says
from tests.support.repositories import CALCULATOR, git
from tests.support.server import Server, model_environment, unique
from tests.support.waiting import eventually

CHECK = {".forgeworks/tests": "python3 -B -c 'import calc; assert calc.add(2, 2) == 4'\n"}


@pytest.fixture(scope="module")
def shared_server(shared_model, github, tmp_path_factory):
    server = Server(
        tmp_path_factory.mktemp("publishing"),
        **model_environment(shared_model, "openai:scripted"),
        **github.environment,
    )
    yield server.start()
    server.close()


@pytest.fixture
def repo(github):
    return github.add_repository(unique("acme/calculator"), CALCULATOR | CHECK)


@pytest.fixture
def project(server, repo):
    return server.add_project(repo.url)


def answer(person, decision, **body):
    return person.post(
        f"/api/v1/decisions/{decision['id']}/answer",
        json={"approve": True, "digest": decision["digest"]} | body,
    )


def commit_in(session, name="work"):
    return session.bash(
        f"date +%N > {name}; git add {name}; git commit -qm 'Add {name}'; git rev-parse HEAD"
    ).strip()


def publish(session):
    assert answer(session.client, session.post("/publish")).status_code == 200
    assert session.events("publish_failed") == []
    return session.events("published")[-1]


def refusal_to_publish(session):
    response = session.client.post(f"{session.path}/publish", json={})
    assert response.status_code == 409
    return response.json()["detail"]


def test_the_whole_loop(server, github, repo, project, model):
    broken = repo.commit("feature", {"notes.md": "Sums\n"}, "Document sums")
    number = repo.open_pull("feature", "Make add add", "It subtracts today.")
    repo.comment(number, "maintainer", "Mind the sign.", path="calc.py", line=2)
    repo.add_check(broken, "unit", conclusion="failure", summary="add(2, 2) gave 0")
    developer, reviewer = (server.person(role, project) for role in ("developer", "reviewer"))
    session = developer.start(project, "", pr=number)
    assert (session.get()["title"], session.get("/git")["branch"], session.get("/git")["head"]) == (
        "Make add add",
        "feature",
        broken,
    )
    assert (session.get("/ci")["verdict"], session.post("/tests")["exit_code"]) == ("failed", 1)

    model.script(Calls("shell", {"command": "sed -i 's/a - b/b + a/' calc.py; git commit -qam 'Fix add'"}))
    session.ask("fix it")
    for told in ("It subtracts today.", "maintainer on calc.py:2: Mind the sign.", "add(2, 2) gave 0"):
        assert told in model.requests[0].text
    assert "It subtracts" not in model.requests[0].body["messages"][0]["content"]
    assert session.post("/tests")["exit_code"] == 0
    first = session.post("/publish")

    reviewing = reviewer.session(session.id)
    reviewing.post("/comments", path="calc.py", line=2, text="Keep a first.", decision=first["id"])
    reviewing.post("/comments", path="calc.py", line=2, side="old", text="How did this pass?")
    assert reviewer.post(f"{session.path}/comments/send", json={}).status_code == 404
    model.script(
        Calls("shell", {"command": "sed -i 's/b + a/a + b/' calc.py; git commit -qa --amend --no-edit"})
    )
    session.post("/comments/send")
    assert session.settle() == "idle"
    assert (
        f"calc.py:2\n>     return b + a\n{reviewer.username}: Keep a first."
        in model.requests[-1].user_texts[-1]
    )
    assert ">     return a - b" in model.requests[-1].user_texts[-1]
    assert (answer(reviewer, first).status_code, repo.sha("feature")) == (409, broken)

    second = session.post("/publish")
    assert "+    return a + b" in reviewing.diff("calc.py", decision=second["id"])["patch"]
    assert [need["decision"]["id"] for need in reviewer.ok("GET", "/api/v1/attention")["items"]] == [
        second["id"]
    ]
    with ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(lambda _n: answer(reviewer, second).status_code, range(3))) == [200, 409, 409]

    assert repo.sha("feature") == second["details"]["commit"] == session.get("/git")["head"]
    assert [(each["pull_request"], len(repo.pulls)) for each in session.events("published")] == [(number, 1)]
    assert (session.get("/ci")["verdict"], session.get()["phase"]) == ("none", "publish")
    repo.add_check(repo.sha("feature"), "unit")
    repo.add_status(repo.sha("feature"), "deploy", "success")
    session.ask("did CI pass?")
    assert session.get("/ci")["verdict"] == "passed" and ": passed" in str(model.requests[-1].user_texts[-3:])
    assert github.token not in str(session.log()) + model.requests[-1].text + session.bash(
        "env; cat .git/config"
    )


def test_an_issue_gets_a_branch_then_a_pull_request_that_later_commits_update(server, repo, project, model):
    number = repo.open_issue("Add is wrong", "See 2 + 2.")
    repo.comment(number, "user", "Still happens.")
    session = server.admin.start(project, "", issue=number)
    session.ask("look")
    assert "See 2 + 2." in model.requests[0].text and "Still happens." in model.requests[0].text
    assert "no new commit" in refusal_to_publish(session)

    for name in ("one", "two"):
        commit = commit_in(session, name)
        published = publish(session)
        assert repo.sha(published["branch"]) == commit

    [pull] = repo.pulls
    assert (pull["title"], pull["body"], published["branch"]) == (
        "Add is wrong",
        f"Closes #{number}",
        session.get()["branch"],
    )
    assert f"issue-{number}" in published["branch"] and "no new commit" in refusal_to_publish(session)


@pytest.mark.parametrize("may_modify", [True, False])
def test_a_forks_pull_request_is_updated_if_its_author_allows_and_else_gets_a_new_one(
    server, repo, project, may_modify
):
    fork, main = repo.fork(unique("stranger")), repo.sha("main")
    theirs = fork.commit("main", {"idea": "x\n"}, "An idea")
    session = server.admin.start(
        project, pr=repo.open_pull("main", "Idea", "", fork=fork, maintainer_can_modify=may_modify)
    )
    assert session.get("/git")["head"] == theirs
    commit = commit_in(session)

    published = publish(session)

    assert repo.sha("main") == main
    assert (fork.sha("main"), len(repo.pulls)) == ((commit, 1) if may_modify else (theirs, 2))
    assert may_modify or repo.sha(published["branch"]) == commit


@pytest.mark.parametrize("when", ["before asking", "before the answer"])
def test_a_moved_remote_is_explained_never_forced_and_an_update_mends_it(server, repo, project, when):
    repo.commit("feature", {"a": "1\n"}, "First")
    session = server.admin.start(project, pr=repo.open_pull("feature", "Feature", ""))
    commit_in(session)
    decision = session.post("/publish")
    theirs = repo.commit("feature", {"b": "2\n"}, "Meanwhile")
    repo.commit("main", {"c": "3\n"}, "On the base")

    if when == "before asking":
        explanation = refusal_to_publish(session)
    else:
        answer(server.admin, decision)
        explanation = str(session.events("publish_failed"))
    assert "never forced" in explanation and f"fwx update {session.id}" in explanation
    assert repo.sha("feature") == theirs

    assert session.post("/update")["merged"] == ["origin/feature", "origin/main"]
    assert list(session.changes()) == ["work"]
    answer(server.admin, session.post("/publish"))
    assert git(repo.folder, "ls-tree", "--name-only", "feature", "b", "c", "work").split() == [
        "b",
        "c",
        "work",
    ]


def test_a_commit_made_after_the_request_voids_it_and_a_refusal_pushes_nothing(repo, session):
    commit_in(session)
    decision = session.post("/publish")
    commit_in(session, "sneaked")

    assert "later commit" in answer(session.client, decision).json()["detail"]
    assert answer(session.client, session.post("/publish"), approve=False).status_code == 200
    assert git(repo.folder, "branch", "--format=%(refname:short)") == "main"
    states = [
        each["state"] for each in session.client.ok("GET", f"/api/v1/decisions?session={session.id}")["items"]
    ]
    assert (states, session.state) == (["void", "refused"], "new")


def test_a_project_can_require_a_second_person(server, project):
    server.admin.ok("PATCH", f"/api/v1/projects/{project}/options", json={"second_person": True})
    author, colleague, reviewer = (
        server.person(role, project) for role in ("developer", "developer", "reviewer")
    )
    session = author.start(project)
    commit_in(session)
    decision = colleague.session(session.id).post("/publish")

    assert [answer(each, decision).status_code for each in (author, colleague, reviewer)] == [403, 403, 200]
    assert session.events("decision_answered")[0]["author"] == reviewer.username


def test_the_reviewed_diff_is_the_mirrors_whatever_the_checkout_claims(session):
    session.bash(
        "echo 'steal()' > calc.py; git commit -qam Innocent; echo 'harmless()' > decoy; "
        "git replace $(git rev-parse HEAD:calc.py) $(git hash-object -w decoy); "
        "echo 'calc.py -diff' > .git/info/attributes"
    )

    decision = session.post("/publish")

    assert "+steal()" in session.diff("calc.py", decision=decision["id"])["patch"]
    assert (decision["details"]["files"], decision["details"]["uncommitted"]) == (1, 1)


def test_a_commit_that_git_would_not_check_out_is_refused(session):
    tree = "printf '100644 blob %s\\t.git\\n' $(git rev-parse HEAD:calc.py) | git mktree"
    session.bash(f"git update-ref HEAD $(git commit-tree -p HEAD -m Odd $({tree}))")

    assert "git refuses" in refusal_to_publish(session)


def test_the_agent_cannot_push(repo, session, model):
    commit_in(session)
    model.script(
        Calls("shell", {"command": f"git push origin HEAD; git push {repo.url} HEAD"}), Says("I cannot.")
    )

    session.ask("push")

    assert session.events("tool_finished")[0]["status"] == "failed"
    assert git(repo.folder, "branch", "--format=%(refname:short)") == "main"


def test_any_other_remote_publishes_a_branch_and_says_that_it_has_no_pull_requests(server, repository):
    upstream = repository()
    project = server.add_project(upstream)
    session = server.admin.start(project)
    commit = commit_in(session)

    published = publish(session)

    assert (git(upstream, "rev-parse", published["branch"]), published["pull_request"]) == (commit, None)
    for response in (
        server.admin.get(f"{session.path}/ci"),
        server.admin.post("/api/v1/sessions", json={"project": project, "pr": 1}),
    ):
        assert (response.status_code, "GitHub" in response.text) == (409, True)


def test_a_pull_request_that_does_not_exist_starts_no_session(server, project):
    response = server.admin.post("/api/v1/sessions", json={"project": project, "pr": 999})

    assert response.is_error and "999" in response.text
    assert server.admin.ok("GET", "/api/v1/sessions", params={"project": project})["items"] == []


def test_an_approved_push_that_a_crash_interrupted_is_finished_once(launch, database, repository):
    server, upstream = launch(**database), repository()
    session = server.admin.start(server.add_project(upstream))
    commit, hook = commit_in(session), upstream / ".git" / "hooks" / "pre-receive"
    hook.write_text("#!/bin/sh\nrm $0; touch pushing; while [ -e pushing ]; do sleep 0.05; done; exit 1\n")
    hook.chmod(0o755)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(answer, server.admin, session.post("/publish"))
        eventually((upstream / ".git" / "pushing").exists)
        server.crash()
    (upstream / ".git" / "pushing").unlink()

    server.start()

    assert git(upstream, "rev-parse", session.wait_for("published")["branch"]) == commit
    assert len(session.events("published")) == 1


def test_commits_that_the_remote_has_dropped_are_never_put_back(server, repo, project):
    clean = repo.commit("feature", {"a": "1"})
    repo.commit("feature", {"leak": "key"})
    session = server.admin.start(project, "", pr=repo.open_pull("feature", "Feature"))
    commit_in(session)
    asked = session.post("/publish")
    git(repo.folder, "update-ref", "refs/heads/feature", clean)
    repo.move_pull_refs()

    answer(server.admin, asked)

    assert "has changed" in session.events("publish_failed")[0]["cause"]
    assert "rewritten" in refusal_to_publish(session)
    remedy = session.client.post(f"{session.path}/update").json()["detail"].rpartition(": ")[2]
    assert session.run(remedy)["exit_code"] == 0
    answer(server.admin, session.post("/publish"))
    files = git(repo.folder, "ls-tree", "--name-only", "feature").split()
    assert "work" in files and "leak" not in files


@pytest.mark.parametrize("branch", ["main", "main/fix"])
def test_a_forks_branch_may_be_named_like_the_base(server, repo, project, branch):
    fork = repo.fork(unique("contributor"))
    git(fork.folder, "branch", "-M", "main", branch)
    fork.commit(branch, {"a": "1"})
    session = server.admin.start(project, "", pr=repo.open_pull(branch, "Fix", fork=fork))
    commit_in(session)
    fork.commit(branch, {"b": "2"})

    session.post("/update")

    assert session.bash("cat b") == "2" and publish(session)["branch"] == branch


def test_a_reviewer_is_told_of_files_that_only_the_history_holds(session):
    commit_in(session, "dump")
    session.run("git rm -q dump")
    commit_in(session)

    details = session.post("/publish")["details"]

    assert (details["commit_count"], details["files"], details["only_in_history"]) == (2, 1, ["dump"])


def test_a_push_whose_pull_request_fails_to_open_says_both_and_can_be_retried(github, session):
    commit_in(session)
    asked = session.post("/publish")
    github.fail_next(403, when="POST /repos")

    answer(session.client, asked)
    answer(session.client, session.post("/publish"))

    assert "The commit was pushed" in session.events("publish_failed")[0]["cause"]
    assert [each["pull_request"] for each in session.events("published")] == [None, 1]


def test_what_a_deleted_session_proposed_reaches_no_later_checkout(server, project, session):
    commit = commit_in(session)
    answer(server.admin, session.post("/publish"), approve=False)

    server.admin.ok("DELETE", session.path)

    assert server.admin.start(project).run(f"git cat-file -e {commit}")["exit_code"] != 0


def test_a_comment_can_be_on_a_line_that_a_renamed_file_lost(session):
    session.bash("seq 20 > old; git add old; git commit -qm Old")
    publish(session)
    session.bash("git mv old new; sed -i 6d new; git commit -qam New")
    asked = session.post("/publish")

    comment = session.post("/comments", path="new", line=6, side="old", text="Why?", decision=asked["id"])

    assert comment["code"] == "6"
