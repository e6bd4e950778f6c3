"""A problem, for someone who was opening a page."""

from urllib.parse import quote, urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from forgeworks.core.errors import NotSignedIn, Problem
from forgeworks.doors.gate import language_of
from forgeworks.doors.web.rendering import render


def wants_page(request: Request) -> bool:
    """On a page's route, or in a browser's address bar anywhere but under the API."""
    path, accepted = request.scope["path"], request.headers.get("accept", "")
    if "application/problem+json" in accepted:  # a page that reads itself again
        return False
    if getattr(request.scope.get("endpoint"), "__module__", "").startswith(f"{__package__}."):
        return not path.startswith(("/parts/", "/static/"))
    return "text/html" in accepted and not path.startswith("/api/")


def error_page(request: Request, problem: Problem) -> Response:
    if isinstance(problem, NotSignedIn):
        wanted = f"{quote(request.scope['path'])}?{request.url.query}".removesuffix("?")
        return RedirectResponse(f"/login?{urlencode({'next': wanted})}", 303)
    return HTMLResponse(render("error.html", language_of(request), problem=problem), problem.status)
