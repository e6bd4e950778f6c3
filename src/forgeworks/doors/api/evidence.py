"""RegisterOS: the timeline of evidence."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Depends, Query
from fastapi.responses import StreamingResponse

from forgeworks.core.errors import Invalid
from forgeworks.core.paging import Page
from forgeworks.core.translations import _
from forgeworks.doors.api.memory import Words
from forgeworks.doors.api.shapes import Limit
from forgeworks.doors.gate import Visit
from forgeworks.knowledge.evidence.check import Verdict
from forgeworks.knowledge.evidence.export import as_csv, as_json_lines
from forgeworks.knowledge.evidence.facts import Kind
from forgeworks.knowledge.evidence.timeline import Evidence, Filters
from forgeworks.sessions.directory import canonical_id

router = APIRouter(prefix="/api/v1/evidence")
KINDS: tuple[Kind, ...] = get_args(Kind)
FORMATS = {"csv": (as_csv, "text/csv"), "jsonl": (as_json_lines, "application/x-ndjson")}
Moment = Annotated[str, Query(description="A date or a time, which is included. UTC unless it names a zone")]
LONE_DIGIT = re.compile(r"(?<![\d.,])\d(?!\d)")


async def filters(
    q: Words = "",
    kind: Annotated[str, Query(description=f"Any of {', '.join(KINDS)}, with commas between")] = "",
    project: Words = "",
    session: Words = "",
    author: Words = "",
    since: Moment = "",
    until: Moment = "",
) -> Filters:
    """An empty value narrows nothing, as a form sends it."""
    kinds = kind.replace(",", " ").lower().split()
    if unknown := set(kinds) - set(KINDS):
        raise Invalid(
            _("There is no evidence of the kind {kind}.", kind=min(unknown)[:100]),
            _("Choose one of: {names}.", names=", ".join(KINDS)),
        )
    start, end = _span(since)[0], _span(until)[1]
    if start and end and start >= end:
        raise Invalid(_("That period ends before it starts."), _("Swap the two dates."))
    return Filters(
        q=q,
        kinds=[each for each in KINDS if each in kinds],
        project=project,
        session=canonical_id(session) if session.strip() else "",
        author=author,
        since=start,
        until=end,
    )


Filtered = Annotated[Filters, Depends(filters)]


@router.get("")
async def list_evidence(
    visit: Visit, wanted: Filtered, limit: Limit = 100, cursor: str | None = None
) -> Page[Evidence]:
    """Turns, commits, tests, decisions, publishing and changes, newest first. `q` finds those with every word."""
    return await visit.services.timeline.page(visit.person, wanted, limit, cursor)


@router.get("/export", response_class=StreamingResponse)
async def export_evidence(
    visit: Visit, wanted: Filtered, format: Literal["csv", "jsonl"] = "csv"
) -> StreamingResponse:
    """All that the filters match, as a file. In CSV, an apostrophe goes before what a spreadsheet would compute."""
    write, media_type = FORMATS[format]
    name = f"registeros-{datetime.now(UTC):%Y-%m-%d}.{format}"
    return StreamingResponse(
        write(visit.services.timeline.everything(visit.person, wanted)),
        media_type=media_type,
        headers={"content-disposition": f'attachment; filename="{name}"'},
    )


@router.get("/check")
async def check_evidence(visit: Visit) -> Verdict:
    """Check each hash chain that you may read, and that the witness and the timeline agree with it."""
    return await visit.services.inspector.check(visit.person)


def _span(typed: str) -> tuple[datetime | None, datetime | None]:
    """When a day, or an instant of the timeline, starts and ends."""
    if not (text := LONE_DIGIT.sub(r"0\g<0>", typed.strip().upper().replace("/", "-"))):
        return None, None
    length = timedelta(milliseconds=1) if len(text) > len("YYYY-MM-DD") else timedelta(days=1)
    try:
        start = datetime.fromisoformat(text)
        start = start.replace(tzinfo=start.tzinfo or UTC)
        return start, start + length
    except (ValueError, OverflowError):
        raise Invalid(
            _("{text} is not a date.", text=repr(typed[:100])),
            _("Write it as 2027-01-31 or 2027-01-31T09:30:00Z."),
        ) from None
