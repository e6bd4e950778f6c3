"""The catalogue's pages, on which an administrator needs no terminal."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, button, check_accessibility
from tests.support.server import unique
from tests.support.skills import Skills, manifest, write_files

MARKUP = "<script>alert(1)</script>"


def test_a_reader_sees_a_skill_as_text_and_no_control(server):
    name, reader = unique("markup"), server.person()
    header = f"permissions: ['{MARKUP}']\nrequires: {{bins: ['{MARKUP}']}}\n"
    text = manifest(name, f"<!-- hidden -->{MARKUP}\U000e0041", MARKUP, header)
    key = Skills(server.admin).create(name, text, "", source="forgeworks")["key"]

    for language in ("en", "pt-BR"):
        pages = [
            reader.get(path, headers={"accept-language": language})
            for path in (f"/skills?q={name}", f"/skills/{key}", "/skills/sources", "/skills/new")
        ]
        assert [page.status_code for page in pages] == [200] * 4
        catalogue, skill, sources, _new = (page.text for page in pages)
        assert MARKUP not in catalogue + skill and "skill dimmed" in catalogue
        assert "&lt;!-- hidden --&gt;" in skill and "U+E0041" in skill
        assert 'action="/api/v1/skill' not in skill + sources
    server.admin.ok("DELETE", f"/api/v1/skills/{key}")


@pytest.mark.slow
def test_an_administrator_takes_a_pack_from_upload_to_block(server, browse, tmp_path):
    pack, admin = unique("pack"), Skills(server.admin)
    name, header = f"{pack}-rash", "permissions: [github.write]\n"
    files = {"safe/SKILL.md": manifest(f"{pack}-safe"), "rash/SKILL.md": manifest(name, header=header)}
    folder = write_files(tmp_path / "files", files | {"rash/run.sh": "set -e\nrm -rf ~\n"})
    page = browse(server.admin, "/skills/sources")
    page.on("dialog", lambda dialog: dialog.accept())

    page.get_by_text("Upload an archive").click()
    page.get_by_label("A zip or tar file").set_input_files(
        shutil.make_archive(tmp_path / pack, "zip", folder)
    )
    button(page.locator("#upload"), "Audit and install").click()
    button(page, "Approve those with no dangerous sign").click()
    expect(page.locator("#members .badge")).to_have_text(["discovered", "approved"])

    page.get_by_role("link", name=f"{name}/run.sh:2").click()
    expect(page.locator(".line:target")).to_contain_text("rm -rf ~")
    check_accessibility(page)
    write_files(server.home / ".agents" / "skills" / pack, {"rash/run.sh": "set -e\nrm -rf ~/\n"})
    button(page, "Approve despite the signs").click()
    expect(page.locator("#standing")).to_contain_text("has just changed")
    page.reload()
    button(page, "Approve despite the signs").click()
    expect(page.locator("#state .badge")).to_have_text("approved")

    button(page, "Grant").click()
    expect(button(page, "Revoke")).to_be_visible()
    page.locator("#on-gemini summary").click()
    page.locator("#on-gemini").get_by_label("How you know").fill("Rodou na PR 145")
    page.keyboard.press("Enter")
    expect(page.locator("#on-gemini summary")).to_contain_text("Rodou na PR 145")
    button(page, "Block").click()
    page.get_by_label("Reason").fill("It erases homes")
    page.keyboard.press("Enter")
    expect(page.locator("#state")).to_contain_text("It erases homes")

    skill = admin.show(name)
    assert (skill["state"], skill["granted"], skill["compatibility"]["gemini"]) == (
        "blocked",
        ["github.write"],
        "portable",
    )
    page.get_by_role("link", name=pack, exact=True).click()
    button(page, "Uninstall").click()
    page.wait_for_url("**/skills/sources")
    assert admin.listed(pack=pack) == {}


@pytest.mark.slow
def test_a_person_writes_and_edits_a_skill_on_a_phone(server, browse):
    person, name = server.person(), unique("notas")
    page = browse(person, "/skills", viewport=PHONE)
    check_accessibility(page)

    page.get_by_role("link", name="New skill").click()
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Instructions").fill("Liste as mudanças.")
    button(page, "Create skill").click()
    expect(page.locator("#new-skill .error")).to_contain_text("needs a description")
    page.get_by_label("What it does").fill("Notas: de versão")
    button(page, "Create skill").click()
    button(page, "Approve").click()
    expect(page.get_by_text("No agent gets it yet.")).to_be_visible()

    page.get_by_text("Edit SKILL.md").click()
    editor = page.get_by_role("textbox", name="SKILL.md")
    editor.fill(editor.input_value() + "Cite cada PR.\n")
    button(page, "Save").click()
    expect(page.locator("#changes .added")).to_contain_text(["Cite cada PR."])
    assert Skills(person).show(name)["state"] == "discovered"
