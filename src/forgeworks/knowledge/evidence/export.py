"""The timeline as a file."""

import csv
import io
import json
import re
from collections.abc import AsyncGenerator, AsyncIterable, Iterable

from forgeworks.knowledge.evidence.timeline import Evidence

BYTE_ORDER_MARK = "\ufeff"  # without it, Excel reads UTF-8 as the local code page
# Where Excel's separator is a semicolon, as in Brazil, it ignores our quotes and starts a cell after each one.
CELL_START = re.compile(r"(^|[;\t\r\n])(?=[\s\"\ufeff\u200b]*[=+\-@＝＋－＠])")  # noqa: RUF001
NUMBER_LIKE = re.compile(r"(?i)[\d\s.,:/e%$]*\d[\d\s.,:/e%$]*|true|false")
TYPED_BY_PEOPLE = ("author", "project", "subject", "text", "details")


async def as_json_lines(batches: AsyncIterable[list[Evidence]]) -> AsyncGenerator[str]:
    async for items in batches:
        yield "".join(f"{item.model_dump_json()}\n" for item in items)


async def as_csv(batches: AsyncIterable[list[Evidence]]) -> AsyncGenerator[str]:
    yield BYTE_ORDER_MARK + _lines([list(Evidence.model_fields)])
    async for items in batches:
        yield _lines(map(_cells, items))


def as_text_cell(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running a cell as a formula, or making a number or a date of it."""
    guarded = CELL_START.sub(r"\1'", text)
    return f"'{guarded}" if NUMBER_LIKE.fullmatch(guarded[:64]) else guarded


def _cells(item: Evidence) -> list[object]:
    fields = item.model_dump(mode="json") | {"details": json.dumps(item.details, ensure_ascii=False)}
    return [as_text_cell(value or "") if name in TYPED_BY_PEOPLE else value for name, value in fields.items()]


def _lines(rows: Iterable[Iterable[object]]) -> str:
    lines = io.StringIO()
    csv.writer(lines).writerows(rows)
    return lines.getvalue()
