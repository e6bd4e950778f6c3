"""What the memory holds."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

LONGEST_TEXT = 6_000
CONCLUSION = "session/"  # followed by the session's id

# Code stamps it, and no text can claim it. `outside` is an agent that had read what strangers can write.
Origin = Literal["person", "agent", "outside"]
Method = Literal["reply", "summary", "note", "correction"]


@dataclass(frozen=True)
class Draft:
    """A revision to be. `sequel` is a later reply that no summary has yet worked into `body`."""

    body: str
    author: str
    origin: Origin
    method: Method
    session_id: str | None = None
    seq: int | None = None  # the event in that session's log that it rests on
    sequel: str = ""


class Revision(BaseModel):
    number: int
    at: datetime
    text: str
    author: str
    origin: Origin
    method: Method
    held: bool  # it came after a person's own text, and so did not replace it
    session: str | None
    seq: int | None


class Memory(BaseModel):
    id: str
    project: str
    key: str
    title: str
    text: str
    revision: int
    updated_at: datetime
    author: str
    origin: Origin
    method: Method
    session: str | None
    seq: int | None
    held_revision: int | None  # the newest of those that wait behind a person's text
    may_change: bool


def joined(body: str, sequel: str) -> str:
    return f"{body}\n\n{sequel}" if sequel else body
