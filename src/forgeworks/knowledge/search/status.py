"""How search by meaning stands, and how to say so."""

from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel

from forgeworks.core.errors import Problem
from forgeworks.core.translations import _, translate
from forgeworks.guards.access.roles import Person
from forgeworks.knowledge.search.downloads import Progress

State = Literal["off", "absent", "downloading", "failed", "asleep", "loading", "indexing", "ready"]

NO_ANSWER = _("Only keywords were searched: the search model did not answer.")


@dataclass(frozen=True)
class Standing:
    state: State
    progress: Progress = field(default_factory=Progress)
    failure: Problem | None = None

    @property
    def summary(self) -> str:
        return {
            "off": _("Search by meaning is turned off."),
            "absent": _("The search model will be downloaded at the first search."),
            "downloading": _(
                "The search model is being downloaded ({percent}%).", percent=self.progress.percent
            ),
            "failed": _("The search model is not working, and will be tried again."),
            "asleep": _("The search model starts when it is next needed."),
            "loading": _("The search model is loading."),
            "indexing": _("For now, some passages can be found only by their keywords."),
            "ready": _("Search uses keywords and meaning."),
        }[self.state]

    def notice(self, by_meaning: bool) -> str:
        """What to say beside the results of a search."""
        if self.state in ("ready", "indexing") and not by_meaning:
            return NO_ANSWER
        if by_meaning:
            return self.summary if self.state == "indexing" else ""
        return _("Only keywords were searched. {reason}", reason=self.summary)


class Failure(BaseModel):
    cause: str
    next_step: str


class SearchStatus(BaseModel):
    """`model`, `waiting` (the passages that have no vector yet) and `failure` are for administrators."""

    state: State
    summary: str
    done_bytes: int
    total_bytes: int
    model: str | None = None
    waiting: int | None = None
    failure: Failure | None = None


def status_for(person: Person, standing: Standing, model: str, waiting: int | None) -> SearchStatus:
    summary = translate(standing.summary, person.language)
    status = SearchStatus(state=standing.state, summary=summary, **standing.progress._asdict())
    if person.is_admin and standing.state != "off":
        status.model, status.waiting = model, waiting
        if failure := standing.failure:
            cause, next_step = (
                translate(each, person.language) for each in (failure.cause, failure.next_step)
            )
            status.failure = Failure(cause=cause, next_step=next_step)
    return status
