"""The pages over plain HTTP, and the pure logic behind them."""

import difflib
import html
import re
import subprocess
import sys
from html.parser import HTMLParser
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgeworks.doors.web.colouring import LANGUAGES
from forgeworks.doors.web.patches import rows_of
from forgeworks.doors.web.rendering import templates
from forgeworks.doors.web.routers import PAGE_ROUTERS, PART_ROUTERS
from forgeworks.doors.web.timeline import SHOWN
from forgeworks.doors.web.typesetting import Typesetter
from tests.support.model import Calls, Stalls
from tests.support.server import free_port

BROWSER = {"accept": "text/html"}


def addresses(routers, session_id):
    paths = [route.path for router in routers for route in router.routes if route.path != "/login"]
    return [re.sub("{.*?}", "1", path.replace("{session_id}", session_id)) for path in paths]


def test_every_page_leads_a_stranger_to_sign_in_and_back(server, session):
    stranger = server.anonymous()
    for address in addresses(PAGE_ROUTERS, session.id):
        response = stranger.get(f"{address}?cursor=7", follow_redirects=True)
        assert (response.url.path, response.url.params["next"]) == ("/login", f"{address}?cursor=7")
        assert f'data-then="{address}?cursor=7"' in response.text


def test_parts_are_closed_to_strangers_and_outsiders(server, session):
    stranger, outsider = server.anonymous(), server.person()
    for address in addresses(PART_ROUTERS, session.id):
        assert stranger.get(address).json()["code"] == "not_signed_in"
        response = outsider.get(
            address, params={"after": 0, "before": 9, "path": "calc.py", "decision": "x", "number": 0}
        )
        assert response.status_code == (404 if session.id in address else 200)
        assert session.id not in response.text


@pytest.mark.parametrize(
    "wanted",
    ["https://example.com", "//example.com", "/\\example.com", "/\t/example.com", "javascript:1", "/{token}"],
)
def test_signing_in_leads_only_to_our_own_paths(server, wanted):
    assert 'data-then="/"' in server.anonymous().get("/login", params={"next": wanted}).text


def test_errors_are_pages_except_in_the_api(server, session):
    outsider = server.person()
    forbidden, missing = outsider.get(f"/sessions/{session.id}"), outsider.get("/sessions/FWX-none")
    assert (forbidden.status_code, forbidden.text) == (404, missing.text)
    assert "<h1>" in missing.text and "No such session" in missing.text
    assert outsider.get("/settings/people").status_code == outsider.get("/settings/models").status_code == 403
    assert "<h1>" in outsider.get("/nowhere", headers=BROWSER).text
    assert outsider.get("/api/v1/nowhere", headers=BROWSER).json()["code"] == "not_found"


def test_assets_need_no_login_and_are_cached_under_their_version(server):
    stranger = server.anonymous()
    address = re.search(r'href="(/static/\w+/style.css)"', stranger.get("/login").text)[1]
    assert "immutable" in stranger.get(address).headers["cache-control"]
    assert stranger.get("/static/older/style.css").headers["cache-control"] == "no-store"
    assert stranger.get(address.replace("style.css", "pages.py")).status_code == 404


def test_older_sessions_are_a_link_away(server):
    person = server.person()
    oldest, *_newer = [person.start() for _count in range(101)]
    home = person.get("/").text
    assert oldest.id not in home
    assert oldest.id in person.get(re.search(r'href="(/sessions\?cursor=\d+)"', home)[1]).text
    assert f'href="/sessions/{oldest.id}" aria-current' in person.get(f"/sessions/{oldest.id}").text


def test_amounts_are_written_as_the_reader_would(server, project):
    server.admin.ok("PUT", f"/api/v1/projects/{project}/cap", json={"monthly_cap_usd": 1234.5})
    for language, amount in {"en": "$1,234.50", "pt-BR": "US$\xa01.234,50"}.items():
        page = server.admin.get(f"/settings/projects/{project}", headers={"accept-language": language})
        assert amount in page.text


def test_steering_is_noted_in_the_conversation(server, model):
    session = server.admin.start()
    model.script(Stalls())
    session.send("hello")
    model.wait_for_requests(1)
    session.post("/pause")
    session.post("/resume")
    session.settle()
    session.post("/agent", agent="auto", reason="To compare.")
    session.post("/finish")

    page = server.admin.get(f"/sessions/{session.id}").text

    assert [text_of(note) for note in re.findall('<p class="note.*?</p>', page)] == [
        "admin paused the session.",
        "admin resumed the session.",
        "Handed over from octopus to auto. To compare.",
        "admin finished the session.",
    ]
    assert "<b>octopus</b> goes on\n" in page


def test_a_decision_is_shown_for_as_long_as_it_waits(session, model):
    session.bash(f"curl -s --noproxy '' http://localhost:{free_port()}/")
    writes = [("write", {"path": f"{number}.txt", "content": "x"}) for number in range(61)]
    model.script(Calls(*writes[0], also=writes[1:]))
    session.send("write a lot")
    session.settle()
    [decision] = session.client.ok("GET", "/api/v1/decisions", params={"session": session.id})["items"]
    answer = f"/api/v1/decisions/{decision['id']}/answer"

    assert answer in session.client.get(f"/sessions/{session.id}").text
    session.client.ok("POST", answer, json={"approve": False, "digest": decision["digest"]})
    assert answer not in session.client.get(f"/sessions/{session.id}").text


def test_every_event_that_is_shown_has_a_macro():
    assert SHOWN.keys() <= set(dir(templates("en").get_template("events.html").module))


def test_a_list_of_changes_says_when_it_is_cut_short(session):
    session.bash("seq 2100 | xargs touch")
    assert (
        "Only 2000 of the changed files" in session.client.get(f"/parts/sessions/{session.id}/changes").text
    )


def test_all_the_scripts_together_stay_under_100_kb():
    scripts = [
        file
        for file in files("forgeworks.doors.web").joinpath("static").iterdir()
        if file.name.endswith(".js")
    ]
    assert 0 < sum(len(script.read_bytes()) for script in scripts) < 100_000


def test_the_libraries_for_pages_are_not_loaded_at_start():
    program = "import sys, forgeworks.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"jinja2", "markdown_it", "nh3", "babel", "PIL"}.isdisjoint(loaded)


def typeset(markdown, seconds=60):
    return Typesetter(seconds).html(markdown)


def text_of(markup):
    return html.unescape(re.sub("<[^>]*>", "", markup))


class Inert(HTMLParser):
    def handle_starttag(self, tag, attributes):
        assert tag not in ("img", "script", "style", "b")
        assert set(dict(attributes)) <= {"href", "rel", "target", "title", "class", "start"}
        assert dict(attributes).get("href", "https:").startswith("https:")


PIECES = [
    *("<script>", "<b onclick=x>", "<img src=x>", '"', "\n", " ", "`", "*", "> ", "1. ", "|a|\n|:-:|\n"),
    *("[", "![", "x", "](", ")", "javascript:x", "https://example.com/", "/api/logout", "\n```html\n"),
]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_markdown_never_runs_or_loads_anything(markdown):
    Inert().feed(typeset(markdown))


@pytest.mark.parametrize("language", sorted(LANGUAGES))
def test_highlighting_keeps_the_code(language):
    code = '\nif (a < 1) { say("b & c") } # é\n\n'
    assert text_of(typeset(f"```{language}\n{code}```")) == code + "\n"


@pytest.mark.parametrize(
    ("markdown", "seconds"),
    [("**<long>** " * 5_000, 60), (">" * 40 + " deep", 60), ("**late**", -1), ("[a](" * 12_000, 0.001)],
    ids=["long", "deep", "no time left", "out of time"],
)
def test_costly_markdown_is_shown_plainly_and_whole(markdown, seconds):
    assert typeset(markdown, seconds) == f'<p class="verbatim">{html.escape(markdown)}</p>'


@pytest.mark.parametrize("code", ["int" + "\n" * 200, "int a; " * 100, "int a;\n" * 3_000], ids=len)
def test_code_that_is_slow_to_lex_stays_uncoloured(code):
    assert typeset(f"```c\n{code}\n```") == f"<pre><code>{code}\n</code></pre>\n"


def test_references_cannot_multiply_a_reply():
    markdown = f"[a]: https://example.com/{'x' * 5_000}\n\n" + "[a] " * 1_000
    assert len(typeset(markdown)) < 2 * len(markdown)


LINES = st.lists(
    st.sampled_from(["a", "", "-- b", "++ c", "@@ -1 +1 @@", "\\", "diff --git x", "d\re"]), max_size=25
)


@given(LINES, LINES)
def test_each_row_of_a_patch_carries_its_own_line_numbers(old, new):
    lines = list(difflib.unified_diff(old, new, lineterm="", n=1))
    rows = list(rows_of("\n".join(lines) + "\n"))
    assert len(rows) == len(lines[2:])
    assert all(old[row.old - 1] == row.text for row in rows if row.kind in ("same", "removed"))
    assert all(new[row.new - 1] == row.text for row in rows if row.kind in ("same", "added"))
