"""The web application: every HTTP door behind one gate and one perimeter."""

from fastapi import Depends, FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from forgeworks.core.errors import Problem
from forgeworks.doors.api.routers import API_ROUTERS
from forgeworks.doors.gate import gate
from forgeworks.doors.origins import entrance
from forgeworks.doors.origins.passes import TICKET_SECONDS, Pass, Tokens
from forgeworks.doors.origins.switch import OriginSwitch
from forgeworks.doors.perimeter import Perimeter
from forgeworks.doors.problems import LARGEST_BODY, on_error
from forgeworks.doors.services import Services
from forgeworks.doors.web import assets
from forgeworks.doors.web.routers import PAGE_ROUTERS, PART_ROUTERS


def web_application(services: Services, host: str) -> ASGIApp:
    app = FastAPI(
        title="ForgeWorks", dependencies=[Depends(gate)], openapi_url=None, max_body_size=LARGEST_BODY
    )
    app.state.services = services
    app.state.tickets = tickets = Tokens[Pass](TICKET_SECONDS)
    for router in (*API_ROUTERS, *PART_ROUTERS, *PAGE_ROUTERS, assets.router, entrance.router):
        app.include_router(router)
    for error in (Problem, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(error, on_error)
    return OriginSwitch(Perimeter(app, services.settings, host), services.settings, tickets)
