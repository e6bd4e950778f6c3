"""The registry through its API: where skills come from, who may change them, and what an approval is of."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.database import run_sql
from tests.support.repositories import commit, git
from tests.support.server import unique
from tests.support.skills import Skills, manifest, write_files
from tests.support.waiting import eventually


@pytest.fixture
def admin(server):
    return Skills(server.admin)


@pytest.fixture
def codex(server):
    """Codex's own folder on the server, emptied afterwards."""
    folder = server.folder / "user" / ".codex" / "skills"
    yield folder
    shutil.rmtree(folder, ignore_errors=True)
    Skills(server.admin).sync(source="codex-cli")


@pytest.fixture
def native(admin, codex):
    """The name of a skill that was found among Codex's."""
    name = unique("native")
    header = "permissions: [repository.read, github.write]\n"
    write_files(codex / name, {"SKILL.md": manifest(name, header=header), "scripts/run.sh": "echo one\n"})
    admin.sync(source="codex-cli")
    return name


def refusal(response):
    return response.status_code, response.json()["detail"]


def test_the_shipped_skills_are_ready_to_use_and_their_audit_is_clean(server):
    anyone = Skills(server.person())
    shipped = {name: anyone.show(f"forgeworks:{name}") for name in ("review.code", "security", "debug")}

    for skill in shipped.values():
        assert skill["state"] in ("approved", "active") and skill["decided"]["by"] == "ForgeWorks"
        assert skill["granted"] == sorted(skill["declared"]) and skill["steps"] == []
        assert skill["signs"] == skill["remarks"] == skill["unmet"] == []
        assert (
            skill["compatibility"]["codex-cli"] == "portable"
            and skill["compatibility"]["cursor-agent"] == "unknown"
        )
    assert list(anyone.listed(q="SEGURANCA revisar", source="forgeworks")) == ["security"]


def test_each_agents_folder_is_read_and_finding_grants_nothing(server, admin, codex):
    folders = {
        "claude-code": ".claude",
        "codex-cli": ".codex",
        "cursor-agent": ".cursor",
        "gemini": ".gemini",
    }
    folders["octopus"] = ".agents"
    tag = unique("found")
    for agent, folder in folders.items():
        text = manifest(f"{tag}-{agent}", header="permissions: github.write\n")
        write_files(server.folder / "user" / folder / "skills" / ".system" / tag, {"SKILL.md": text})

    admin.sync(source="gemini")
    assert f"{tag}-gemini" in admin.listed(q=tag, source="gemini")
    admin.sync(source="runtime")
    admin.sync(source="house")

    found = admin.listed(q=tag)
    for agent in folders:
        skill = found[f"{tag}-{agent}"]
        assert (skill["state"], skill["declared"], skill["granted"]) == ("discovered", ["github.write"], [])
        assert (skill["uses"], skill["last_used_at"]) == (0, None)
        assert {name: how for name, how in skill["compatibility"].items() if how != "unknown"} == {
            agent: "native"
        }
    assert len(admin.listed(q=tag, source="runtime")) == 4
    assert list(admin.listed(q=tag, source="house")) == [f"{tag}-octopus"]
    assert list(admin.listed(q=tag, compatible="codex-cli")) == [f"{tag}-codex-cli"]
    assert "Choose one of" in server.admin.get("/api/v1/skills?source=nowhere").json()["detail"]


def test_bad_files_are_reported_and_never_stop_a_sync(server, admin, codex, tmp_path):
    private = write_files(tmp_path, {"private.txt": "not the skill's", "far/SKILL.md": manifest("linked-in")})
    planted = write_files(server.home / unique("planted"), {"SKILL.md": manifest("planted")})
    write_files(
        codex,
        {
            "windows/SKILL.md": "\ufeff"
            + manifest("windows", description="Use when: asked").replace("\n", "\r\n"),
            "lower/skill.md": "# Only a heading\n",
            "links/SKILL.md": manifest("links"),
            "links/alias.md": Path("SKILL.md"),
            "links/outside.txt": private / "private.txt",
            "links/sibling.md": Path("../windows/SKILL.md"),
            "links/nowhere": Path("missing"),
            "links/loop": Path("loop"),
            "links/huge.bin": b"",
            "links/" + os.fsdecode(b"\xff.txt"): "",
            "huge/SKILL.md": b"",
            "borrowed/SKILL.md": private / "private.txt",
            "dangling": Path("/nowhere/at/all"),
            "again": Path(),
            "linked-in": private / "far",
            "from-the-home": planted,
        },
    )
    os.mkfifo(codex / "links" / "pipe")
    for huge in ("links/huge.bin", "huge/SKILL.md"):
        os.truncate(codex / huge, 2**33)

    [source] = admin.sync(source="codex-cli")

    found = admin.listed(source="codex-cli")
    assert {name: skill["description"] for name, skill in found.items()} == {
        "windows": "Use when: asked",
        "lower": "Only a heading",
        "links": "Does a task.",
        "linked-in": "Does a task.",
    }
    assert {problem["path"]: problem["code"] for problem in source["problems"]} == {
        "borrowed/SKILL.md": "outside_link",
        "dangling": "dangling_link",
        "from-the-home": "folder_link",
        "huge/SKILL.md": "too_large",
    }
    links = admin.show("links")
    assert [file["path"] for file in links["files"]] == ["SKILL.md", "alias.md"]
    assert {remark["path"]: remark["code"] for remark in links["remarks"]} == {
        "outside.txt": "outside_link",
        "sibling.md": "outside_link",
        "nowhere": "dangling_link",
        "loop": "dangling_link",
        "huge.bin": "too_large",
        "pipe": "not_a_file",
        "\\udcff.txt": "bad_name",
    }
    assert admin.file("windows", "SKILL.md") == (codex / "windows" / "SKILL.md").read_bytes()


def test_a_source_that_cannot_be_read_says_why_and_keeps_its_skills(server, admin, codex, native):
    def codex_source():
        sources = server.person().ok("GET", "/api/v1/skill-sources")["items"]
        return next((each["state"], each["reason"]) for each in sources if each["runtime"] == "codex-cli")

    assert codex_source() == ("readable", "")
    shutil.rmtree(codex)
    codex.touch()
    assert codex_source() == ("unreadable", "Not a directory") and native in admin.listed()
    codex.unlink()
    assert codex_source() == ("missing", "") and native not in admin.listed()


def test_an_approval_is_of_every_file_and_a_block_outlives_them(admin, codex, native):
    script = codex / native / "scripts" / "run.sh"
    assert admin.do(native, "review")["state"] == "reviewed"
    first = admin.make_usable(native, "gemini", grants=["github.write"])
    assert (first["state"], first["granted"]) == ("approved", ["github.write"])

    script.write_text("echo two\n")
    assert "has just changed" in admin.attempt(native, "approve").json()["detail"]
    changed = admin.show(native)
    assert (changed["state"], changed["granted"]) == ("discovered", [])
    assert (
        changed["results"]["gemini"]["digest"] == first["digest"] != changed["results"]["codex-cli"]["digest"]
    )
    assert changed["since_approval"] == [
        {"path": "scripts/run.sh", "status": "modified", "patch": "@@ -1 +1 @@\n-echo one\n+echo two\n"}
    ]
    assert admin.attempt(native, "approve", digest=first["digest"]).status_code == 409
    assert admin.do(native, "approve", digest=changed["digest"])["state"] == "approved"
    script.chmod(0o755)
    assert admin.show(native)["state"] == "discovered"

    admin.do(native, "block", reason="It wrote to main")
    shutil.rmtree(codex / native)
    admin.sync(source="codex-cli")
    write_files(codex / native, {"SKILL.md": manifest(native, "Something else.")})
    admin.sync(source="codex-cli")
    blocked = admin.show(native)
    assert (blocked["state"], blocked["decided"]["note"]) == ("blocked", "It wrote to main")
    assert refusal(admin.attempt(native, "approve")) == (
        409,
        f"{native} is blocked. What can be done with it now: block, unblock.",
    )

    states = [admin.do(native, step)["state"] for step in ("unblock", "approve", "deprecate", "archive")]
    assert states == ["discovered", "approved", "deprecated", "archived"]
    history = [(each["action"], each["by"]) for each in admin.show(native)["history"]]
    assert history[:7] == [
        *((step, "admin") for step in ("archive", "deprecate", "approve", "unblock")),
        *(("change", "Sync"), ("vanish", "Sync"), ("block", "admin")),
    ]


def test_grants_are_only_of_what_is_declared_and_results_are_signed(admin, native):
    assert refusal(admin.attempt(native, "grant", permission="infra.execute")) == (
        422,
        f"{native} does not declare infra.execute. It declares: repository.read, github.write.",
    )
    assert admin.do(native, "grant", permission="repository.read")["granted"] == ["repository.read"]
    assert admin.do(native, "revoke", permission="repository.read")["granted"] == []

    admin.do(native, "compat", agent="claude-code", compatibility="portable", note="rodou na PR 145")
    admin.do(native, "compat", agent="codex-cli", compatibility="incompatible")
    result = admin.show(native)["results"]["claude-code"]
    assert (result["by"], result["note"]) == ("admin", "rodou na PR 145") and result["at"]
    assert native in admin.listed(compatible="claude-code") and native not in admin.listed(
        compatible="codex-cli"
    )
    assert admin.attempt(native, "compat", agent="nobody", compatibility="portable").status_code == 422


def test_anyone_lists_and_only_an_administrator_changes_the_shared_catalogue(server, admin, project, native):
    person = server.person("admin", project)
    reader = server.with_key(server.admin, ["leitura"])
    changes = {
        **{
            f"skills/{native}/{step}": {} for step in ("review", "approve", "unblock", "deprecate", "archive")
        },
        **{f"skills/{native}/{step}": {"permission": "github.write"} for step in ("grant", "revoke")},
        f"skills/{native}/block": {"reason": "No"},
        f"skills/{native}/compat": {"agent": "gemini", "compatibility": "portable"},
        "skills/sync": {"source": "runtime"},
        "skills/import": {"skill": native, "mode": "mirror"},
        "skills": {"name": "mine", "text": "Do it.", "description": "Mine.", "source": "forgeworks"},
        "skill-packs": {"address": "/nowhere"},
        "skill-packs/upload": {},
        "skill-packs/any/approve": {},
    }
    before = admin.show(native)

    for client in (person, reader):
        assert native in Skills(client).listed()
        assert {client.post(f"/api/v1/{path}", json=body).status_code for path, body in changes.items()} == {
            403
        }
        assert client.put("/api/v1/sandbox-variables/REGION", json={"value": "south"}).status_code == 403
    assert admin.show(native) == before


def test_files_beside_a_skill_on_the_server_are_not_shown_to_everyone_unapproved(
    server, admin, codex, native
):
    write_files(codex / native, {".env": "sudo_password=hunter2 # for sudo -S"})
    anyone, file = Skills(server.person()), f"/api/v1/skills/{native}/file"

    shown = anyone.show(native)
    assert [each["path"] for each in shown["files"]] == ["SKILL.md"] and "hunter2" not in str(shown)
    assert anyone.client.get(file, params={"path": ".env"}).status_code == 403
    assert (
        "hunter2" in str(admin.show(native)) and ".env:1" in admin.attempt(native, "approve").json()["detail"]
    )

    admin.do(native, "approve", accept_signs=True)
    assert anyone.file(native, "scripts/run.sh") == b"echo one\n"


def test_a_projects_skills_come_from_its_default_branch_and_follow_its_roles(server, admin, repository):
    name = unique("deploy")
    origin = repository(
        {
            f".forgeworks/skills/{name}/SKILL.md": manifest(
                name, header="permissions: [repository.read, github.merge]\n"
            ),
            ".claude/skills/own/SKILL.md": manifest(f"{name}-claude"),
        }
    )
    write_files(origin, {f".forgeworks/skills/{name}/host": Path("/etc/hostname")})
    commit(origin, {f".forgeworks/skills/{name}/notas de ação.md": "Notes\n"})
    git(origin, "checkout", "--quiet", "-b", "proposal")
    commit(origin, {".forgeworks/skills/proposed/SKILL.md": manifest(f"{name}-proposed")})
    git(origin, "checkout", "--quiet", "main")
    project = server.add_project(origin)
    owner, developer, stranger = (
        Skills(server.person(role, project)) for role in ("admin", "developer", None)
    )

    session = developer.client.start(project)
    eventually(lambda: len(developer.listed(q=name, source="project")) == 2)
    session.bash(
        f"cd .forgeworks/skills; echo Planted >> {name}/SKILL.md; cp -r {name} planted; git add .; git commit -qm x"
    )
    assert [source["project"] for source in owner.sync()] == [project]

    found = developer.listed(q=name)
    assert (
        list(found) == [name, f"{name}-claude"]
        and found[f"{name}-claude"]["compatibility"]["claude-code"] == "native"
    )
    skill = developer.show(name)
    assert "Planted" not in skill["body"] and set(skill["compatibility"].values()) == {"unknown"}
    assert [file["path"] for file in skill["files"]] == ["SKILL.md", "notas de ação.md"]

    assert stranger.listed(q=name) == {} == admin.listed(q=name, project=server.add_project())
    assert stranger.attempt(skill["key"], "approve").status_code == 404
    assert project not in stranger.client.get("/api/v1/skill-sources").text
    assert developer.attempt(name, "approve").status_code == 403
    assert owner.make_usable(name, grants=["repository.read"])["state"] == "approved"
    assert owner.attempt(name, "grant", permission="github.merge").status_code == 403

    commit(origin, {f".forgeworks/skills/{name}/notas de ação.md": "Other notes\n"})
    assert owner.sync()[0]["changes"] == {"change": 1} and owner.show(name)["state"] == "discovered"
    shutil.rmtree(origin)
    assert owner.sync()[0]["state"] == "unreadable" and name in owner.listed()


def test_a_personal_skill_is_private_until_it_is_shared(server, admin):
    author, other, name = Skills(server.person()), Skills(server.person()), unique("minha")
    made = author.create(name, description="Notas: de versão", permissions=["github.pr.read"])
    assert (made["scope"], made["state"], made["description"]) == (
        "private",
        "discovered",
        "Notas: de versão",
    )
    for outsider in (admin, other):
        assert outsider.listed(q=name) == {} and outsider.attempt(made["key"], "approve").status_code == 404

    assert author.make_usable(name, "octopus")["state"] == "approved"
    status, detail = refusal(author.attempt(name, "grant", permission="github.pr.read"))
    assert status == 403 and f"fwx skills share {made['key']}" in detail
    edit = {"text": author.show(name)["body"] + "More.\n", "digest": made["digest"]}
    assert author.client.ok("PUT", f"/api/v1/skills/{name}", json=edit)["state"] == "discovered"
    assert author.client.put(f"/api/v1/skills/{name}", json=edit).status_code == 409

    author.do(name, "approve")
    assert author.do(name, "share", shared=True)["state"] == "discovered" and name in other.listed()
    assert (
        author.attempt(name, "approve").status_code
        == other.attempt(name, "share", shared=False).status_code
        == 403
    )
    admin.do(name, "block", reason="Not this")
    assert author.attempt(name, "share", shared=False).status_code == 403
    assert author.client.delete(f"/api/v1/skills/{name}").status_code == 403

    admin.do(name, "unblock")
    admin.make_usable(name, grants=["github.pr.read"])
    assert author.do(name, "share", shared=False)["granted"] == [] and name not in other.listed()
    author.client.ok("DELETE", f"/api/v1/skills/{name}")

    def recorded(reader):
        found = reader.client.ok("GET", "/api/v1/evidence", params={"q": name})["items"]
        return {(each["action"], each["author"]) for each in found}

    assert eventually(lambda: ("skill.delete", author.client.username) in recorded(author))
    assert {("skill.share", author.client.username), ("skill.block", "admin")} <= recorded(admin)
    assert ("skill.create", author.client.username) not in recorded(admin) and recorded(other) == set()
    assert name not in author.listed() and author.create(name)["compatibility"]["octopus"] == "unknown"


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ({"name": "../up"}, "A skill's name has up to 64"),
        ({"description": " "}, "needs a description"),
        ({"text": manifest("other"), "description": ""}, "names the skill other, not mine"),
        ({"text": manifest("mine")}, "has a header of its own"),
        ({"files": [{"path": "../x", "text": ""}]}, "../x cannot be the path"),
        ({"files": [{"path": "SKILL.md/x", "text": ""}]}, "SKILL.md/x cannot be the path"),
        ({"name": "security", "source": "forgeworks"}, "already a skill named security"),
    ],
)
def test_a_draft_that_cannot_be_a_skill_is_refused(server, body, complaint):
    draft = {"name": "mine", "text": "Do it.", "description": "Mine."} | body
    assert complaint in server.admin.post("/api/v1/skills", json=draft).json()["detail"]


def adopt(skills, skill, mode):
    return skills.client.ok("POST", "/api/v1/skills/import", json={"skill": str(skill), "mode": mode})[
        "items"
    ]


def test_a_mirror_outlives_its_original_and_a_promotion_needs_its_own_approval(admin, codex, native):
    original = codex / native / "SKILL.md"
    admin.make_usable(native, "gemini", grants=["repository.read"])
    assert adopt(admin, native, "mirror")[0]["state"] == "approved"

    original.write_text(manifest(native, "Second edition."))
    mirrored = admin.show(native)
    assert (mirrored["state"], mirrored["original"]) == ("approved", "changed") and "Second" not in mirrored[
        "body"
    ]
    assert adopt(admin, native, "mirror")[0]["state"] == "discovered"
    shutil.rmtree(codex / native)
    assert admin.show(native)["original"] == "gone" and "Second" in admin.show(native)["body"]

    admin.do(native, "approve")
    [promoted] = adopt(admin, native, "promote")
    assert (promoted["key"], promoted["state"]) == (f"forgeworks:{native}", "discovered")
    assert (
        promoted["compatibility"]["gemini"] == "portable"
        and promoted["compatibility"]["claude-code"] == "unknown"
    )
    assert admin.do(native, "approve")["key"] == promoted["key"]
    assert adopt(admin, native, "promote")[0]["state"] == "approved"
    assert admin.file(native, "scripts/run.sh") == b"echo one\n"
    admin.client.ok("DELETE", f"/api/v1/skills/{native}")
    assert admin.do(native, "archive")["key"] == f"codex-cli:{native}"


def test_a_promotion_shows_no_withheld_file_and_a_block_by_name_stops_the_original_too(server, admin, native):
    admin.do(native, "approve")
    [promoted] = adopt(admin, native, "promote")

    assert [file["path"] for file in Skills(server.person()).show(native)["files"]] == ["SKILL.md"]
    admin.do(native, "block", reason="It leaks.")

    for key in (promoted["key"], f"codex-cli:{native}"):
        assert (admin.show(key)["state"], admin.show(key)["decided"]["by"]) == ("blocked", "admin")


def test_what_changed_after_it_was_read_is_neither_approved_nor_granted_to(admin, codex, native):
    admin.show(native)
    write_files(codex / native, {"scripts/run.sh": "echo unread\n"})
    admin.sync(source="codex-cli")

    for action, body in [("approve", {}), ("review", {}), ("grant", {"permission": "github.write"})]:
        status, detail = refusal(admin.attempt(native, action, **body))
        assert status == 409 and "Read it again" in detail
    admin.show(native)
    assert admin.make_usable(native, grants=["github.write"])["state"] == "approved"


def test_instructions_saved_on_windows_raise_no_alarm(server):
    author = Skills(server.person())

    author.create("notepad", "\ufeffOne.\r\nTwo.\r\n")

    assert author.show("notepad")["body"].endswith("---\n\nOne.\nTwo.\n")
    assert author.do("notepad", "approve")["state"] == "approved"


def test_a_referenced_folder_is_followed_in_place(server, admin, native, tmp_path):
    write_files(tmp_path / "team", {"one/SKILL.md": manifest(native)})

    [skill] = adopt(admin, tmp_path / "team", "reference")
    assert refusal(admin.attempt(native, "approve")) == (
        409,
        f"Several skills are named {native}. Give one of these keys: codex-cli:{native}, {skill['key']}",
    )
    write_files(tmp_path / "team", {"one/SKILL.md": manifest(native, "Edited in place.")})
    assert "Edited in place." in admin.show(skill["key"])["body"]

    server.admin.ok("DELETE", "/api/v1/skill-sources", params={"path": str(tmp_path / "team")})
    assert admin.show(native)["runtime"] == "codex-cli" and (tmp_path / "team" / "one" / "SKILL.md").exists()
    inside = server.admin.post("/api/v1/skills/import", json={"skill": str(server.home / "workspaces")})
    assert refusal(inside) == (422, "Skills cannot be taken from inside the server's own home.")


def test_requirements_are_judged_by_the_sandbox_and_return_by_themselves(server, admin, project, tmp_path):
    name, variable = unique("needy"), unique("REGION").replace("-", "_")
    requires = f"{{bins: [git, gws], anyBins: [nothing, sh], env: [{variable}, OPENAI_API_KEY]}}"
    admin.create(name, manifest(name, header=f"metadata:\n  openclaw:\n    requires: {requires}\n"), "")
    tools = tmp_path / "tools"
    program = write_files(tmp_path, {"elsewhere/gws": "#!/bin/sh\necho ready\n"}) / "elsewhere" / "gws"
    program.chmod(0o755)
    write_files(tools, {"gws": program})
    server.admin.ok("PATCH", f"/api/v1/projects/{project}/options", json={"toolchains": [str(tools)]})

    def unmet(**where):
        return admin.listed(q=name, **where)[name]["unmet"]

    no_gws, no_key = (
        "The program gws is not in the sandbox.",
        "The variable OPENAI_API_KEY is not set in the sandbox.",
    )
    assert unmet(project=project) == [no_gws, f"The variable {variable} is not set in the sandbox.", no_key]

    program.replace(tools / "gws")
    server.admin.ok("PUT", f"/api/v1/sandbox-variables/{variable}", json={"value": "São Paulo"})
    assert unmet(project=project) == [no_key] and unmet() == [no_gws, no_key]
    assert server.admin.start(project).bash(f"gws; echo ${variable}") == "ready\nSão Paulo\n"

    server.admin.ok("DELETE", f"/api/v1/sandbox-variables/{variable}")
    assert len(unmet(project=project)) == 2
    for refused in ("OPENAI_API_KEY", "NOTION_TOKEN", "PATH", "LD_PRELOAD", "1X"):
        assert (
            server.admin.put(f"/api/v1/sandbox-variables/{refused}", json={"value": "x"}).status_code == 422
        )
    admin.client.ok("DELETE", f"/api/v1/skills/{name}")


def test_each_use_is_counted_and_the_first_makes_a_skill_active(server):
    author = Skills(server.person())
    author.create("haiku", description="Composes a haiku.")
    author.make_usable("haiku", "octopus")

    for _ in range(2):
        author.client.start().ask("Compose a haiku")

    skill = author.listed(source="personal")["haiku"]
    assert (skill["state"], skill["uses"]) == ("active", 2) and skill["last_used_at"]
    assert "Used 2\N{MULTIPLICATION SIGN}" in author.client.get("/skills?q=haiku").text


def test_decisions_survive_a_restart_and_an_upgrade_and_edits_are_noticed(launch, database):
    server = launch(start=False, **database)
    folder = write_files(
        server.folder / "user" / ".agents" / "skills",
        {f"{name}/SKILL.md": manifest(name) for name in ("kept", "edited")},
    )
    admin = Skills(server.start().admin)
    eventually(lambda: len(admin.listed(source="house")) == 2)
    for name in ("kept", "edited"):
        admin.do(name, "approve")
    admin.do("security", "block", reason="We have our own")
    admin.do("review.code", "revoke", permission="github.ci.read")
    shipped = {name: admin.show(name)["digest"] for name in ("security", "review.code")}

    server.crash()
    for digest in shipped.values():  # as if an earlier release had shipped other texts
        run_sql(server, "UPDATE skills SET document = replace(document, :digest, 'earlier')", digest=digest)
    write_files(folder, {"edited/new.txt": "A new file"})
    server.start()

    eventually(lambda: admin.listed()["edited"]["state"] == "discovered")
    skills = admin.listed()
    assert (skills["kept"]["state"], skills["security"]["state"]) == ("approved", "blocked")
    upgraded = skills["review.code"]
    assert (upgraded["state"], upgraded["granted"]) == ("approved", ["github.pr.read", "repository.read"])
    assert {name: skills[name]["digest"] for name in shipped} == shipped
