"""What happens as a recipe runs. Its progress is read from these alone, so a restart loses none of it."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field, StringConstraints

from forgeworks.core.events.event import Event
from forgeworks.core.translations import Language

MOST_STEPS = 20
Ending = Literal["done", "failed", "refused", "stopped"]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
Expectations = Annotated[list[Words], Field(max_length=20)]
Command = Annotated[str, Field(max_length=2_000, pattern=r"^[^\x00]*$")]


class Step(BaseModel, frozen=True, extra="forbid"):
    skill: Words
    request: str = Field(default="", max_length=20_000)
    approval: bool = False  # a reviewer's, before it starts
    expect: Expectations = []  # all are in its last reply, in any case
    check: Command = ""  # shell that must then succeed


class RecipeStarted(Event):
    kind = "recipe_started"
    author: str
    key: str | None
    language: Language
    recipe: str | None  # None for one skill that is run by itself
    steps: list[Step]
    request: str = ""
    first_step: int = 1
    on_trial: bool = False


class RecipeStepStarted(Event):
    kind = "recipe_step_started"
    recipe: str | None
    step: int
    steps: int
    skill: str


class RecipeWaiting(Event):
    kind = "recipe_waiting"
    decision: str


class RecipeStepFinished(Event):
    kind = "recipe_step_finished"
    step: int


class RecipeFinished(Event):
    kind = "recipe_finished"
    recipe: str | None
    step: int
    outcome: Ending
    cause: str = ""
