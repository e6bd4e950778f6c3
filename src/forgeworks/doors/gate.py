"""Every route needs a login or a key with the right scope, unless it is marked public.

Being on loopback counts for nothing.
"""

import hashlib
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal, TypeVar

from fastapi import Depends, Request

from forgeworks.core.errors import Forbidden
from forgeworks.core.translations import Language, _, negotiate
from forgeworks.doors.services import Services
from forgeworks.guards.access import keys
from forgeworks.guards.access.roles import Person, require_login
from forgeworks.guards.access.scopes import Scope, require_scope
from forgeworks.models.inference_socket import presented_key

COOKIE = "forgeworks_login"
LANGUAGE_COOKIE = "forgeworks_language"
CSRF_HEADER = "x-csrf-token"

EndpointT = TypeVar("EndpointT", bound=Callable[..., object])
Requirement = Scope | Literal["nothing", "login"]

_DECLARED: dict[Callable[..., object], Requirement] = {}


@dataclass(frozen=True)
class SignedIn:
    services: Services
    person: Person
    token: str

    @property
    def csrf_token(self) -> str:
        return hashlib.sha256(f"csrf {self.token}".encode()).hexdigest()

    async def person_now(self) -> Person:
        """For a stream, which can outlive its login."""
        return await _holder(self.services, self.token, self.person.language)


def needs(requirement: Requirement) -> Callable[[EndpointT], EndpointT]:
    def declare(endpoint: EndpointT) -> EndpointT:
        _DECLARED[endpoint] = requirement
        return endpoint

    return declare


def public(endpoint: EndpointT) -> EndpointT:
    return needs("nothing")(endpoint)


def login_only(endpoint: EndpointT) -> EndpointT:
    return needs("login")(endpoint)


def requirement_of(endpoint: Callable[..., object], method: str) -> Requirement:
    return _DECLARED.get(endpoint, Scope.READ if method in ("GET", "HEAD") else Scope.ADMIN)


async def gate(request: Request) -> SignedIn | None:
    requirement = requirement_of(request.scope["endpoint"], request.method)
    if requirement == "nothing":
        return None
    key = presented_key(request)
    token, services = key or request.cookies.get(login_cookie(request), ""), services_of(request)
    visit = SignedIn(services, await _holder(services, token, language_of(request)), token)
    if isinstance(requirement, Scope):
        require_scope(visit.person.scopes, requirement)
    else:
        require_login(visit.person)
    # A browser attaches the cookie to anyone's request; only our own pages know the token.
    if not key and request.method not in ("GET", "HEAD"):
        sent = request.headers.get(CSRF_HEADER, "")
        if not secrets.compare_digest(sent.encode(), visit.csrf_token.encode()):
            raise Forbidden(_("The request has no valid CSRF token."), _("Reload the page."))
    return visit


async def _holder(services: Services, token: str, language: Language) -> Person:
    return await (services.keys if token.startswith(keys.PREFIX) else services.logins).holder(token, language)


def services_of(request: Request) -> Services:
    services: Services = request.app.state.services
    return services


def is_https(request: Request) -> bool:
    public_url = services_of(request).settings.public_url
    return request.scope["scheme"] == "https" or (public_url is not None and public_url.scheme == "https")


def login_cookie(request: Request) -> str:
    """A page on a sibling host, such as a preview, cannot set a cookie with this prefix."""
    return f"__Host-{COOKIE}" if is_https(request) else COOKIE


def language_of(request: Request) -> Language:
    return negotiate(request.cookies.get(LANGUAGE_COOKIE) or request.headers.get("accept-language", ""))


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


Visit = Annotated[SignedIn, Depends(gate)]
