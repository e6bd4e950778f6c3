"""A session's Skills tab and the Recipes page, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import button, check_accessibility, tab, watch
from tests.support.skills import OwnSkills

pytestmark = pytest.mark.slow


def test_a_recipe_is_written_run_and_approved_and_each_line_says_why(server, project, browse, model):
    own = OwnSkills(server.person(admin=True))
    key = own.add("deploy", declares=["infra.execute"], grants=["infra.execute"])
    own.do(own.add("banned"), "block", reason="<b>It lies.</b>")
    session = own.client.start(project)
    page = watch(browse, session)
    panel = tab(page, "Skills")
    expect(panel.locator("#barred")).to_contain_text("blocked it: <b>It lies.</b>")
    expect(panel.locator("#for-a-reviewer")).to_contain_text("It holds infra.execute")
    expect(panel.get_by_role("link", name="Full catalogue")).to_have_attribute("href", "/skills")

    panel.get_by_role("link", name="Recipes").click()
    page.get_by_label("Name", exact=True).fill("ship it")
    page.locator("#steps select").select_option("forgeworks:review.code")
    button(page, "Add a step").click()
    page.locator("#steps select").last.select_option(key)
    page.get_by_label("Wait for a reviewer").last.check()
    button(page, "Save").click()
    expect(page.locator("#recipe .error")).to_contain_text("up to 64 letters")
    check_accessibility(page)
    page.get_by_label("Name", exact=True).fill("ship")
    button(page, "Save").click()
    expect(page.locator("ul.list")).to_contain_text("review.code → approval → deploy")

    page.goto(f"/sessions/{session.id}")
    panel = tab(page, "Skills")
    panel.locator("#for-a-reviewer summary").click()
    button(panel, "Allow for this session").click()
    expect(panel.locator("#ready")).to_contain_text("deploy")
    panel.locator("#recipe-ship summary").click()
    panel.get_by_label("Request for ship").fill("Version 2")
    button(panel.locator("#recipe-ship"), "Run").click()
    expect(panel).to_contain_text("Waits for a decision")
    check_accessibility(page)
    button(page.locator("#conversation"), "Approve").click()

    expect(page.locator("#conversation")).to_contain_text("The recipe ship is done.")
    assert "BODY-deploy" in model.requests[-1].text and model.requests[-1].user_texts[-1] == "Version 2"
