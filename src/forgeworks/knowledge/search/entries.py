"""What goes into the index, and what comes out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Audience:
    """Who may find an entry: a project's members, one person, that person while a member, or everyone."""

    project_id: int | None = None
    owner_id: int | None = None


EVERYONE = Audience()


@dataclass(frozen=True)
class Entry:
    key: str
    text: str
    audience: Audience
    title: str = ""
    author: str = ""
    at: float | None = None
    # Entries of one thread, such as a session's turns, are each other's context, in the order first put.
    thread: str | None = None
    keywords_only: bool = False


@dataclass(frozen=True)
class Hit:
    key: str
    passage: str
    score: float


@dataclass(frozen=True)
class Results:
    hits: list[Hit]
    by_meaning: bool
    notice: str = ""  # for people: why meaning took no part, or only some
