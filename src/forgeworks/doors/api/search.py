"""The model behind search by meaning."""

from fastapi import APIRouter

from forgeworks.doors.gate import Visit
from forgeworks.knowledge.search.status import SearchStatus

router = APIRouter(prefix="/api/v1/models/search")


@router.get("")
async def show_search_model(visit: Visit) -> SearchStatus:
    """Whether search uses meaning, how far the model's download has come, or why it failed. It starts nothing."""
    return await visit.services.meaning.status(visit.person)


@router.post("", status_code=202)
async def prepare_search_model(visit: Visit) -> SearchStatus:
    """Download and load it now, without waiting for a search or for the pause after a failure. For administrators."""
    visit.services.meaning.prepare(visit.person)
    return await visit.services.meaning.status(visit.person)
