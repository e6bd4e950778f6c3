"""What the routes' parameters and bodies have in common."""

from typing import Annotated

from fastapi import Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from forgeworks.core.paging import MAX_LIMIT
from forgeworks.models.configuration import Dollars

LONGEST_MESSAGE = 200_000


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text


Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
Search = Annotated[str, Query(max_length=200)]
Month = Annotated[str | None, Query(pattern=r"^[12]\d{3}-(0[1-9]|1[0-2])$")]
Line = Annotated[str, Field(max_length=1_000), AfterValidator(_not_blank)]
Prose = Annotated[str, Field(max_length=LONGEST_MESSAGE), AfterValidator(_not_blank)]


class Body(BaseModel):
    """A misspelt field is refused, since ignoring it would lose what was typed."""

    model_config = ConfigDict(extra="forbid", str_max_length=LONGEST_MESSAGE)


class Cap(Body):
    monthly_cap_usd: Dollars | None
