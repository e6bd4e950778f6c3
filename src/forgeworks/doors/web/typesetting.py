"""A model's Markdown as safe HTML. Text that would cost too much is shown plainly, never left out."""

import re
from collections.abc import Sequence
from contextlib import suppress
from html import escape
from typing import TYPE_CHECKING

from forgeworks.doors.web.colouring import Colourer, as_html

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

LONGEST_MARKDOWN = 50_000
LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)")
DEEPEST_NESTING = 16  # a little deeper, the parser would drop the text without a word

TAGS = {
    *("p", "br", "hr", "blockquote", "ul", "ol", "li", "h1", "h2", "h3", "h4", "h5", "h6"),
    *("a", "em", "strong", "s", "code", "pre", "span", "table", "thead", "tbody", "tr", "th", "td"),
}
ATTRIBUTES = {"a": {"href", "title"}, "ol": {"start"}, "span": {"class"}}


class TooCostly(Exception):
    pass


class Typesetter:
    """All that one of these typesets shares one allowance of processor time."""

    def __init__(self, seconds: float) -> None:
        self._parser = self._new_parser()
        self._colourer = Colourer(seconds)

    def html(self, markdown: str) -> str:
        if len(markdown) <= LONGEST_MARKDOWN:
            with suppress(TooCostly):
                return _sanitised(self._parser.render(markdown))
        return f'<p class="verbatim">{escape(markdown)}</p>'

    def split_settled(self, markdown: str) -> tuple[str, str]:
        """The start that more text cannot change, and the rest. The last block may yet join the one before."""
        if len(markdown) <= LONGEST_MARKDOWN:
            with suppress(TooCostly):
                starts = [
                    each.map[0] for each in self._parser.parse(markdown) if each.map and each.level == 0
                ]
                if starts[2:]:
                    cut = sum(map(len, LINE.findall(markdown)[: starts[-2]]))
                    return markdown[:cut], markdown[cut:]
        return "", markdown

    def _new_parser(self) -> "MarkdownIt":
        from markdown_it import MarkdownIt

        parser = MarkdownIt("commonmark", {"html": False, "breaks": True, "highlight": self._highlight})
        # A reference repeats its address at every use, which can turn kilobytes into hundreds of megabytes.
        parser.enable(["table", "strikethrough"]).disable("reference")
        parser.add_render_rule("image", _image_as_link)
        # As an `alt` of blockquote, a rule is also asked at each row of a table.
        parser.block.ruler.before("table", "allowance", self._check, {"alt": ["blockquote"]})
        parser.inline.ruler.before("text", "allowance", self._check)
        return parser

    def _check(self, state: "StateBlock | StateInline", *_position: object) -> bool:
        """A rule that matches nothing: the only way to stop the parser from inside."""
        if self._colourer.spent or state.level > DEEPEST_NESTING:
            raise TooCostly
        return False

    def _highlight(self, code: str, language: str, _attributes: str) -> str:
        return "".join(map(as_html, self._colourer.pieces(code, language)))


def _sanitised(html: str) -> str:
    import nh3

    return nh3.clean(
        html,
        tags=TAGS,
        attributes=ATTRIBUTES,
        url_schemes={"http", "https", "mailto"},
        url_relative="deny",
        set_tag_attribute_values={"a": {"target": "_blank"}},
    )


def _image_as_link(_renderer: object, tokens: Sequence["Token"], index: int, *_rest: object) -> str:
    """Loading an image would send whatever a model put in its address to another host."""
    address = str(tokens[index].attrs["src"])
    return f'<a href="{escape(address)}">{escape(tokens[index].content or address)}</a>'
