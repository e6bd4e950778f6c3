"""Syntax colour, within an allowance of processor time. Code that would cost too much stays plain."""

import re
import time
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from html import escape
from itertools import takewhile
from typing import NamedTuple

LONGEST_CODE = 20_000
LONGEST_LINE = 500
SLOW_TO_LEX = re.compile(rf"^.{{{LONGEST_LINE}}}|\s{{100}}", re.MULTILINE)  # lexers backtrack on these
# A regular expression cannot be interrupted, so only the well-worn lexers get to see a stranger's text.
LANGUAGES = {
    *("bash", "sh", "shell", "zsh", "console", "docker", "dockerfile", "make", "makefile", "diff"),
    *("c", "cpp", "c++", "csharp", "cs", "go", "java", "kotlin", "rust", "rs", "swift"),
    *("python", "py", "ruby", "rb", "php", "lua", "javascript", "js", "jsx", "typescript", "ts", "tsx"),
    *("css", "html", "xml", "json", "toml", "yaml", "ini", "sql"),
}


class Piece(NamedTuple):
    style: str
    text: str


class Colourer:
    def __init__(self, seconds: float) -> None:
        self._deadline = time.thread_time() + seconds

    @property
    def spent(self) -> bool:
        return time.thread_time() > self._deadline

    def pieces(self, code: str, language: str) -> list[Piece]:
        """They always add up to `code`."""
        if language.lower() in LANGUAGES and len(code) <= LONGEST_CODE and not SLOW_TO_LEX.search(code):
            pieces = list(takewhile(lambda _piece: not self.spent, _lexed(code, language)))
            if "".join(piece.text for piece in pieces) == code:
                return pieces
        return [Piece("", code)]

    def lines(self, lines: Sequence[str], path: str, wanted: Collection[int]) -> dict[int, list[Piece]]:
        """The wanted lines of a file, by index, coloured in the light of those before them."""
        coloured = {index: [Piece("", lines[index])] for index in wanted}
        tame = [line if len(line) < LONGEST_LINE else "" for line in lines]
        for stretch in _stretches(tame):
            if (here := [index for index in stretch if index in coloured]) and not self.spent:
                # A string or a comment that opens on the last of them is known by its end.
                code = "\n".join(tame[stretch.start : min(here[-1] + 50, stretch.stop)]) + "\n"
                found = _by_line(self.pieces(code, _language_of(path)))
                coloured |= {index: found[index - stretch.start] for index in here if tame[index]}
        return coloured


def as_html(piece: Piece) -> str:
    text = escape(piece.text)
    return f'<span class="{piece.style}">{text}</span>' if piece.style and text.strip() else text


def _lexed(code: str, language: str) -> Iterator[Piece]:
    from pygments.lexers import get_lexer_by_name
    from pygments.token import STANDARD_TYPES

    for _at, kind, text in get_lexer_by_name(language).get_tokens_unprocessed(code):
        style = next(STANDARD_TYPES[each] for each in reversed(kind.split()) if each in STANDARD_TYPES)
        yield Piece("" if style in ("n", "p", "o", "w") else style, text)


def _stretches(lines: Sequence[str]) -> Iterator[range]:
    """Each is short enough to lex, and starts where a lexer is likeliest to need no state."""
    start = cut = size = 0
    for index, line in enumerate(lines):
        if line[:1].strip() and not lines[index - 1].strip():
            cut = index
        size += len(line) + 1
        if size > LONGEST_CODE:
            cut = cut if cut > start else index
            yield range(start, cut)
            start, size = cut, sum(len(each) + 1 for each in lines[cut : index + 1])
    yield range(start, len(lines))


def _by_line(pieces: list[Piece]) -> list[list[Piece]]:
    lines: list[list[Piece]] = [[]]
    for style, text in pieces:
        first, *others = text.split("\n")
        lines[-1].append(Piece(style, first))
        lines += ([Piece(style, other)] for other in others)
    return lines


def _language_of(path: str) -> str:
    name = path.rpartition("/")[2]
    return next((language for pattern, language in _patterns() if fnmatchcase(name, pattern)), "")


@cache
def _patterns() -> list[tuple[str, str]]:
    from pygments.lexers import get_all_lexers

    return [
        (pattern, aliases[0])
        for _name, aliases, patterns, _types in get_all_lexers(plugins=False)
        if aliases and aliases[0] in LANGUAGES
        for pattern in patterns
    ]
