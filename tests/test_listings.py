"""The pure logic behind a diff on the page, and behind a reply that is still being written."""

import difflib
import html
import re

from hypothesis import given
from hypothesis import strategies as st

from forgeworks.doors.web.file_tree import tree_of
from forgeworks.doors.web.listing import changed_words, diff_listing, file_listing
from forgeworks.doors.web.typesetting import Typesetter
from forgeworks.workspaces.changes import Change

CODE = ["", "x = 1", "x = 2  # <b>", '"""', "def f(a):", "    return 'é & ü'", "y" * 600]
LINES = st.lists(st.sampled_from(CODE), max_size=40)


def patch_between(old, new, context=1_000):
    return "\n".join(difflib.unified_diff(old, new, lineterm="", n=context)) + "\n"


def text_of(markup):
    return html.unescape(re.sub("</?(span|mark)[^>]*>", "", markup))


@given(LINES, LINES)
def test_a_diff_shows_every_change_and_unfolds_to_both_files(old, new):
    patch = patch_between(old, new)
    folded = diff_listing("a.py", patch, (), ())
    opened = diff_listing("a.py", patch, [block.start for block in folded], ())
    lines = [line for block in opened for line in block.lines]

    assert all(text_of(line.html) == line.row.text and "<b>" not in line.html for line in lines)
    if old != new:
        assert [line.row.text for line in lines if line.row.old] == old
        assert [line.row.text for line in lines if line.row.new] == new
    assert sum(len(block.lines) + block.hidden for block in folded) == len(lines)
    changes = [[block.lines for block in each if block.kind == "change"] for each in (folded, opened)]
    assert [len(each) for each in changes[0]] == [len(each) for each in changes[1]]


def test_a_commented_line_is_never_folded_away():
    old = [f"line {number}" for number in range(1, 41)]
    blocks = diff_listing("a.txt", patch_between(old, [*old, "end"]), (), [("new", 10)])
    assert [(block.kind, block.hidden or len(block.lines)) for block in blocks] == [
        *[("fold", 6), ("same", 7), ("fold", 24), ("same", 3), ("change", 1)]
    ]


def test_colour_knows_what_the_folded_lines_opened():
    old = ['"""', *["words"] * 20, "if it is text", '"""']
    [_fold, _same, change, _end] = diff_listing(
        "a.py", patch_between(old, [*old[:-2], "or not", '"""']), (), ()
    )
    assert [line.html for line in change.lines] == [
        f'<span class="sd">{text}</span>' for text in ("if it is text", "or not")
    ]


def test_a_long_file_is_coloured_to_its_end():
    assert file_listing("a.py", ["def f():", "    return 'long enough to need several stretches'", ""] * 600)[
        -3
    ].startswith('<span class="k">def')


def test_only_the_words_that_changed_are_marked():
    assert changed_words("return a - b", "return a + b") == ([range(9, 10)], [range(9, 10)])
    assert changed_words("import os", "class Basket:") == ([], [])


def test_what_cannot_be_seen_is_spelt_out():
    assert file_listing("a.txt", ["same\r", "safe\u202e"]) == [
        "same",
        'safe<span class="control">U+202E</span>',
    ]
    [change] = diff_listing("a.txt", patch_between(["end\r"], ["end"]), (), ())
    assert change.lines[0].html == 'end<mark><span class="control">U+000D</span></mark>'
    [change] = diff_listing("a.txt", patch_between(["saved again"], ["\ufeffsaved again"]), (), ())
    assert "U+FEFF" in change.lines[1].html


@given(st.sets(st.lists(st.sampled_from("abc"), min_size=1, max_size=15).map("/".join)))
def test_a_tree_holds_each_file_once_under_its_own_path(paths):
    def paths_in(folder, above=""):
        assert not above or folder.files or len(folder.folders) > 1
        yield from (above + name for name in folder.files)
        for name, inner in folder.folders.items():
            yield from paths_in(inner, f"{above}{name}/")

    assert sorted(paths_in(tree_of(Change(path=path, status="added") for path in paths))) == sorted(paths)


PIECES = [
    "word",
    " ",
    "\n",
    "\n\n",
    "\r\n",
    "- ",
    "1. ",
    "> ",
    "# ",
    "```",
    "    ",
    "**",
    "|a|\n|-|\n",
    "---",
]


@given(st.lists(st.sampled_from(PIECES), max_size=40))
def test_a_reply_typeset_as_it_comes_ends_as_the_whole_would(pieces):
    typesetter, shown, unsettled = Typesetter(60), "", ""
    for piece in pieces:
        settled, unsettled = typesetter.split_settled(unsettled + piece)
        shown += typesetter.html(settled)
    assert shown + typesetter.html(unsettled) == typesetter.html("".join(pieces))
