"""A file or its diff as lines to read: coloured, with changed words marked and unchanged stretches folded."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, groupby, pairwise
from typing import Literal, NamedTuple

from forgeworks.doors.web.colouring import LONGEST_LINE, Colourer, Piece, as_html
from forgeworks.doors.web.patches import Row, rows_of
from forgeworks.workspaces.changes import CONTEXT_LINES

SECONDS = 0.4
SHORTEST_FOLD = 4
LEAST_LIKENESS = 0.5  # below it, marks would cover a line that was simply replaced
WORD = re.compile(r"\w+|\s+|.")
# Unseen, these would make code read otherwise than it runs.
UNSEEN = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e01ef]"
)

Place = tuple[str, int | None]  # "old" or "new", and a line's number there


class Line(NamedTuple):
    row: Row
    html: str


class Block(NamedTuple):
    kind: Literal["change", "same", "hunk", "fold"]
    lines: list[Line]
    start: int = 0  # of a fold: its first line in the new file
    hidden: int = 0


def file_listing(path: str, lines: Sequence[str]) -> list[str]:
    coloured = Colourer(SECONDS).lines(lines, path, range(len(lines)))
    return [_html(pieces, ()) for pieces in coloured.values()]


def diff_listing(
    path: str, patch: str, unfolded: Collection[int], commented: Collection[Place]
) -> list[Block]:
    rows = list(rows_of(patch))
    if rows and rows[1:] and (rows[1].old or 1) == (rows[1].new or 1) == 1:
        del rows[0]  # nothing comes before it
    folds = {run.start: run for run in _foldable(rows, commented) if rows[run.start].new not in unfolded}
    hidden = {index for run in folds.values() for index in run}
    html = _markup(path, rows, hidden)
    blocks = []
    for kind, run in groupby(range(len(rows)), lambda index: _block_kind(rows[index], index in hidden)):
        indexes = list(run)
        if kind == "fold":
            blocks.append(Block(kind, [], rows[indexes[0]].new or 0, len(indexes)))
        else:
            blocks.append(Block(kind, [Line(rows[index], html[index]) for index in indexes]))
    return blocks


def changed_words(old: str, new: str) -> tuple[list[range], list[range]]:
    """Where each of the two lines differs from the other, if they are alike enough for that to help."""
    if max(len(old), len(new)) >= LONGEST_LINE:
        return [], []
    words = WORD.findall(old), WORD.findall(new)
    old_at, new_at = ([0, *accumulate(map(len, each))] for each in words)
    steps = [step[1:] for step in SequenceMatcher(None, *words, False).get_opcodes() if step[0] != "equal"]
    gone = [range(old_at[start], old_at[stop]) for start, stop, _start, _stop in steps if start < stop]
    come = [range(new_at[start], new_at[stop]) for _start, _stop, start, stop in steps if start < stop]
    differing = sum(map(len, gone + come)) / max(1, len(old.strip()) + len(new.strip()))
    return (gone, come) if differing <= 1 - LEAST_LIKENESS or old.strip() == new.strip() else ([], [])


def _block_kind(row: Row, hidden: bool) -> Literal["change", "same", "hunk", "fold"]:
    if hidden:
        return "fold"
    return row.kind if row.kind in ("same", "hunk") else "change"


def _foldable(rows: list[Row], commented: Collection[Place]) -> Iterator[range]:
    anchors = (
        index
        for index, row in enumerate(rows)
        if row.kind != "same" or ("new", row.new) in commented or ("old", row.old) in commented
    )
    near = {anchor + offset for anchor in anchors for offset in range(-CONTEXT_LINES, CONTEXT_LINES + 1)}
    for is_near, run in groupby(range(len(rows)), near.__contains__):
        if not is_near and len(indexes := list(run)) >= SHORTEST_FOLD:
            yield range(indexes[0], indexes[-1] + 1)


def _markup(path: str, rows: list[Row], hidden: set[int]) -> dict[int, str]:
    colourer = Colourer(SECONDS)
    pieces = {index: [Piece("", row.text)] for index, row in enumerate(rows) if index not in hidden}
    for side, kinds in (("new", ("added", "same")), ("old", ("removed",))):
        indexes = [index for index, row in enumerate(rows) if getattr(row, side)]
        wanted = [at for at, index in enumerate(indexes) if index in pieces and rows[index].kind in kinds]
        coloured = colourer.lines([rows[index].text for index in indexes], path, wanted)
        pieces |= {indexes[at]: each for at, each in coloured.items()}
    marks = _marks(rows, Colourer(SECONDS))
    return {index: _html(each, marks.get(index, ())) for index, each in pieces.items()}


def _marks(rows: list[Row], allowance: Colourer) -> dict[int, list[range]]:
    """Within a change, the first removed line is compared with the first added one, and so on."""
    marks = {}
    for _is_change, run in groupby(enumerate(rows), lambda each: each[1].kind in ("same", "hunk")):
        change = list(run)
        removed, added = (
            [index for index, row in change if row.kind == kind] for kind in ("removed", "added")
        )
        for old, new in zip(removed, added, strict=False):
            if not allowance.spent:
                marks[old], marks[new] = changed_words(rows[old].text, rows[new].text)
    return marks


def _html(pieces: list[Piece], marks: Sequence[range]) -> str:
    html = "".join(
        f"<mark>{inner}</mark>" if marked else inner
        for marked, run in groupby(_cut(pieces, marks), lambda each: each[0])
        for inner in ["".join(as_html(piece) for _marked, piece in run)]
    )
    # The return of a Windows line end is noise, unless it is the very thing that changed.
    html = re.sub(r"\r(?=(</span>)?$)", "", html)
    return UNSEEN.sub(lambda found: f'<span class="control">U+{ord(found[0]):04X}</span>', html)


def _cut(pieces: list[Piece], marks: Sequence[range]) -> Iterator[tuple[bool, Piece]]:
    """The pieces, cut where a mark begins or ends, each with whether it is marked."""
    edges, start = sorted(edge for mark in marks for edge in (mark.start, mark.stop)), 0
    for style, text in pieces:
        cuts = [0, *(edge - start for edge in edges if start < edge < start + len(text)), len(text)]
        for left, right in pairwise(cuts):
            if left < right:
                yield any(start + left in mark for mark in marks), Piece(style, text[left:right])
        start += len(text)
