"""Signing in and out, passwords, and people."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict

from forgeworks.core.paging import Page, slice_of
from forgeworks.doors.api.shapes import Body, Limit, Line
from forgeworks.doors.gate import Visit, address_of, is_https, login_cookie, login_only, public, services_of
from forgeworks.guards.access.logins import LIFETIME_SECONDS
from forgeworks.guards.access.people import AccountChange, Signature

router = APIRouter()


class SignIn(Body):
    username: Line
    password: Line


class PasswordChange(Body):
    current: Line
    new: Line


class NewPerson(Body):
    username: Line
    admin: bool = False
    full_name: str = ""
    email: str = ""


class Token(BaseModel):
    token: str


class Password(BaseModel):
    password: str


class PersonView(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    username: str
    full_name: str
    email: str
    is_admin: bool
    is_active: bool


@router.post("/api/login")
@public
async def sign_in(body: SignIn, request: Request, response: Response) -> Token:
    """Exchange a password for a token that lasts 30 days. A browser gets it as a cookie too."""
    services = services_of(request)
    token = await services.logins.sign_in(body.username, body.password, address_of(request))
    response.set_cookie(
        login_cookie(request),
        token,
        max_age=LIFETIME_SECONDS,
        httponly=True,
        samesite="lax",
        secure=is_https(request),
    )
    return Token(token=token)


@router.post("/api/logout", status_code=204)
@login_only
async def sign_out(visit: Visit, request: Request, response: Response) -> None:
    """End this login, and the streams that it has open."""
    await visit.services.logins.sign_out(visit.token)
    response.delete_cookie(login_cookie(request), secure=is_https(request))


@router.get("/api/v1/me")
async def who_am_i(visit: Visit) -> PersonView:
    """The person who is signed in."""
    return PersonView.model_validate(visit.person)


@router.patch("/api/v1/me/signature")
@login_only
async def change_signature(visit: Visit, body: Signature) -> PersonView:
    """Change the name and the e-mail address that sign your commits."""
    return PersonView.model_validate(await visit.services.people.sign_as(visit.person, body))


@router.post("/api/v1/me/password", status_code=204)
@login_only
async def change_password(visit: Visit, body: PasswordChange, request: Request) -> None:
    """Change your own password. Your other logins end."""
    await visit.services.logins.change_password(visit.token, body.current, body.new, address_of(request))


@router.get("/api/v1/users")
async def list_people(visit: Visit, limit: Limit = 500, cursor: str | None = None) -> Page[PersonView]:
    """Everyone with an account. For the server's administrators."""
    people = await visit.services.people.everyone(visit.person)
    return slice_of([PersonView.model_validate(person) for person in people], limit, cursor)


@router.post("/api/v1/users", status_code=201)
@login_only
async def create_person(visit: Visit, body: NewPerson) -> Password:
    """Make an account; its password is shown this once. For the server's administrators."""
    password = await visit.services.people.create(
        visit.person, body.username, is_admin=body.admin, full_name=body.full_name, email=body.email
    )
    return Password(password=password)


@router.post("/api/v1/users/{username}/reset-password")
@login_only
async def reset_password(visit: Visit, username: str) -> Password:
    """Give someone a new password, and end all of their logins. For the server's administrators."""
    return Password(password=await visit.services.people.reset_password(visit.person, username))


@router.patch("/api/v1/users/{username}")
@login_only
async def change_person(visit: Visit, username: str, body: AccountChange) -> PersonView:
    """Change the fields that are given. `active: false` ends their logins, keys and running work."""
    return PersonView.model_validate(await visit.services.staff.change(visit.person, username, body))
