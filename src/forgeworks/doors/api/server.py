"""The server itself: its health and its client."""

from importlib.resources import files

from fastapi import APIRouter, Response

from forgeworks.doors.gate import Visit, public
from forgeworks.operations.health import HealthReport

router = APIRouter()


@router.get("/healthz")
@public
async def health() -> dict[str, str]:
    """Answers once the server takes requests."""
    return {"status": "ok"}


@router.get("/api/v1/health")
async def show_health(visit: Visit) -> HealthReport:
    """The sandbox, the models, the agents, search, the spending cap and the disk, as the Command Center shows them."""
    return await visit.services.health.report(visit.person)


@router.get("/fwx")
@public
async def download_client() -> Response:
    """The terminal client, as one Python file."""
    return Response(files("forgeworks").joinpath("fwx.py").read_bytes(), media_type="text/x-python")
