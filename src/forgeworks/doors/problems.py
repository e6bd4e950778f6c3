"""Tell a caller what went wrong, in the form that their door speaks."""

import math
from http import HTTPStatus

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from starlette.exceptions import HTTPException

from forgeworks.core.errors import Bug, Invalid, NotFound, Problem, TooLarge
from forgeworks.core.translations import _
from forgeworks.doors.gate import language_of
from forgeworks.doors.web.errors import error_page, wants_page
from forgeworks.knowledge.skills.pack_origins import LARGEST_ARCHIVE
from forgeworks.models.providers import WIRES
from forgeworks.models.relay import LARGEST_REQUEST, refusal
from forgeworks.models.wires import Wire
from forgeworks.models.wires.chat import CHAT
from forgeworks.sessions.attachments import LARGEST_ATTACHMENT

LARGEST_BODY = 2**20
UPLOADS = {"/attachments": LARGEST_ATTACHMENT, "/skill-packs/upload": LARGEST_ARCHIVE}


class WrongMethod(Problem):
    status, code = 405, "method_not_allowed"


def body_limit(path: str) -> int:
    if _wire_at(path):
        return LARGEST_REQUEST
    return next((limit for ending, limit in UPLOADS.items() if path.endswith(ending)), LARGEST_BODY)


def too_large(path: str) -> TooLarge:
    return TooLarge(
        _("The request is larger than {limit} MiB.", limit=body_limit(path) // 2**20),
        _("Send less at once; a long text can go in the repository as a file."),
    )


async def on_error(request: Request, error: Exception) -> Response:
    response = respond(request, _as_problem(error, request.scope["path"]))
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def respond(request: Request, problem: Problem) -> Response:
    path = request.scope["path"]
    if wire := _wire_at(path):  # the vendors' SDKs read only their own error shapes
        return refusal(wire, problem)
    if wants_page(request):
        return error_page(request, problem)
    body = {
        "title": HTTPStatus(problem.status).phrase,
        "status": problem.status,
        "code": problem.code,
        "detail": problem.explain(language_of(request)),
    }
    headers = {"www-authenticate": "Bearer"} if problem.status == HTTPStatus.UNAUTHORIZED else {}
    if problem.retry_after is not None:
        headers["retry-after"] = str(math.ceil(problem.retry_after))
    return JSONResponse(body, problem.status, headers, "application/problem+json")


def _wire_at(path: str) -> Wire | None:
    routed = (
        wire for wire in WIRES.values() for route in wire.routes if path.startswith(route.partition("{")[0])
    )
    return next(routed, CHAT) if path.startswith(("/v1/", "/v1beta/")) else None


def _as_problem(error: Exception, path: str) -> Problem:
    match error:
        case Problem():
            return error
        case RequestValidationError() if error.errors()[0]["type"] == "string_too_long":
            fault = error.errors()[0]
            return _too_long(path, fault["loc"][-1], fault["ctx"]["max_length"])
        case RequestValidationError():
            # Never the input itself: it may be a password.
            faults = (f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
            return Invalid("; ".join(faults).encode(errors="replace").decode()[:1_000] + ".")
        case HTTPException(status_code=404):
            return NotFound(_("There is nothing at this address."))
        case HTTPException(status_code=405):
            return WrongMethod(_("This address does not take that method."))
        case HTTPException(status_code=413):
            return too_large(path)
        case HTTPException():
            return Problem(_("The request could not be read."))
    return Bug()


def _too_long(path: str, field: str, limit: int) -> Invalid:
    return Invalid(
        _("The field “{field}” takes at most {limit} characters.", field=field, limit=limit),
        _("Shorten it, or attach it as a file.") if path.endswith("/messages") else _("Shorten it."),
    )
