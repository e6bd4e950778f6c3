"""`fwx skills`, spelt as in the manual."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support.fwx import Fwx
from tests.support.server import unique
from tests.support.skills import Skills, manifest, write_files


@pytest.fixture
def fwx(server, tmp_path):
    with Fwx(tmp_path / "client").acting_as(server.admin) as client:
        yield client


def test_a_native_skill_from_discovery_to_the_archive(server, fwx):
    name, header = unique("architecture"), "permissions: [repository.read]\nrequires: {bins: [absent]}\n"
    folder = server.folder / "user" / ".gemini" / "skills" / name
    write_files(folder, {"SKILL.md": manifest(name, "Think \x1b[2Jhard.", header=header)})
    key = f"gemini:{name}"

    assert re.search(
        r"gemini +\d+ +\S+/.gemini/skills +readable", fwx("skills", "sync", "--source", "gemini").stdout
    )
    listed = fwx("skills", "list", "--source", "runtime", "--compatible", "gemini", "-q", name).stdout
    assert re.search(
        rf"{name} +gemini +shared +discovered +gemini +never +The program absent is not in", listed
    )
    assert "O programa absent não está no sandbox." in fwx("skills", "-q", name, LANG="pt_BR.UTF-8").stdout
    assert json.loads(fwx("skills", "sources", "--json").stdout)[0]["source"] == "forgeworks"

    assert fwx("skills", "review", name).stdout == f"{key} is reviewed.\n"
    assert fwx("skills", "approve", name, "--accept-signs").stdout == f"{key} is approved.\n"
    assert "does not declare github.write" in fwx("skills", "grant", name, "github.write", code=1).stderr
    assert fwx("skills", "grant", name, "repository.read").stdout == f"Granted to {key}: repository.read.\n"
    fwx("skills", "compat", name, "claude-code", "portable", "--note", "rodou na PR 145")
    fwx("skills", "import", name, "--mode", "reference")

    shown = fwx("skills", "show", name, "--body").stdout
    for line in (
        r"repository.read +granted",
        r"claude-code +portable +admin, 20.*: rodou na PR 145",
        r"codex-cli +unknown",
    ):
        assert re.search(line, shown), shown
    assert (
        re.search(r"danger +SKILL.md:8 ", shown)
        and shown.endswith("Think \\x1b[2Jhard.\n")
        and "\x1b" not in shown
    )

    assert json.loads(fwx("skills", "revoke", name, "repository.read", "--json").stdout)["granted"] == []
    assert fwx("skills", "deprecate", name, LANG="pt_BR.UTF-8").stdout == f"{key} está descontinuada.\n"
    assert fwx("skills", "block", name, "--reason", "It clears screens").stdout == f"{key} is blocked.\n"
    assert f"fwx skills approve {key}" in fwx("skills", "unblock", name).stderr
    assert fwx("skills", "archive", name).stdout == f"{key} is archived.\n"
    shutil.rmtree(folder)


def test_writing_a_skill_loses_nothing_that_was_typed(server, fwx, tmp_path):
    author, name = server.person(), unique("notes")
    fwx.acting_as(author)

    refused = fwx("skills", "create", name, stdin="List the merged changes.\n", code=1).stderr
    assert "needs a description" in refused
    saved = Path(re.search(r"saved in (\S+)", refused)[1])
    fwx(
        "skills",
        "create",
        name,
        "--from",
        saved,
        "--description",
        "Notes: of a release",
        "--permission",
        "github.pr.read",
    )
    assert "fwx skills compat" in fwx("skills", "approve", name).stderr

    folder = write_files(tmp_path / "skill", {"SKILL.md": manifest(name), "scripts/ação.sh": "echo\r\n"})
    assert "is discovered" in fwx("skills", "edit", name, "--from", folder).stdout
    assert fwx("skills", "show", name, "--file", "scripts/ação.sh").stdout == "echo\r\n"
    assert "Since its approval, scripts/ação.sh was added." in fwx("skills", "show", name).stdout
    fwx("skills", "delete", name, "--yes")
    assert name not in Skills(author).listed()

    terminal = fwx.spawn("skills", "create", name, terminal=True)
    terminal.shows("What does it do").types("Greets\n").shows("Ctrl-D").types("Say hello.\n\x04").ends()
    assert Skills(author).show(name)["body"] == f"---\nname: {name}\ndescription: Greets\n---\n\nSay hello.\n"


def test_a_folder_on_the_client_is_installed_as_a_pack(server, fwx, tmp_path):
    pack = unique("pack")
    files = {
        f"{pack}-safe/SKILL.md": manifest(f"{pack}-safe"),
        f"{pack}-rash/SKILL.md": manifest(f"{pack}-rash", "rm -rf ~"),
    }

    audit = fwx("skills", "install", write_files(tmp_path / pack, files)).stdout
    assert re.search(rf"danger +{pack}-rash/SKILL.md:6 +Erases a home or a disk +rm -rf ~", audit)
    assert f"house:{pack}-rash" in fwx("skills", "approve", f"pack:{pack}", code=1).stderr
    assert "SKILL.md:6 (destroys)" in fwx("skills", "approve", f"{pack}-rash", code=1).stderr
    assert re.search(rf"{pack} +2 +1 +admin", fwx("skills", "packs").stdout)
    assert pack not in fwx("skills", "uninstall", pack).stdout
