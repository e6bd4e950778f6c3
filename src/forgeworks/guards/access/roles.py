"""People, their roles, and the conditions that put permission inside a query."""

from dataclasses import dataclass
from enum import StrEnum

import sqlalchemy as sa

from forgeworks.core.errors import Forbidden
from forgeworks.core.translations import Language, _
from forgeworks.guards.access.scopes import Scope
from forgeworks.guards.access.tables import grants, projects, users


@dataclass(frozen=True)
class Person:
    id: int
    username: str
    full_name: str
    email: str
    is_admin: bool
    is_active: bool = True
    language: Language = "en"
    # Set when they act through an API key.
    key_id: str | None = None
    scopes: frozenset[Scope] | None = None


PERSON_COLUMNS = (
    users.c.id,
    users.c.username,
    users.c.full_name,
    users.c.email,
    users.c.is_admin,
    users.c.is_active,
)

# Whoever can run `forgeworks admin` already holds the database.
OPERATOR = Person(id=0, username="operator", full_name="Operator", email="", is_admin=True)

# A `Person` is as old as the work that holds it, so a query asks what they have lost since.
_VIEWER = users.alias("viewer")
_IS_VIEWER = _VIEWER.c.id == sa.bindparam("viewer_id")
_HAS_LEFT = sa.exists().where(_IS_VIEWER, ~_VIEWER.c.is_active)
_ADMINISTERS = sa.bindparam("viewer_is_admin", type_=sa.Boolean) & ~sa.exists().where(
    _IS_VIEWER, ~_VIEWER.c.is_admin
)


class Role(StrEnum):
    OBSERVER = "observer"
    REVIEWER = "reviewer"
    DEVELOPER = "developer"
    ADMIN = "admin"

    @property
    def and_above(self) -> list["Role"]:
        ladder = list(Role)
        return ladder[ladder.index(self) :]

    def covers(self, needed: "Role") -> bool:
        return self in needed.and_above


def require_admin(person: Person) -> None:
    if not person.is_admin:
        raise Forbidden(_("Only an administrator of this server can do that."))


def require_login(person: Person) -> None:
    """For whatever yields a credential: through it, a key could outgrow its scopes."""
    if person.key_id:
        raise Forbidden(_("An API key cannot manage keys, passwords or logins."), _("Sign in to do that."))


def viewer(person: Person) -> dict[str, object]:
    """The parameters of any query that uses `role_in` or `role_over`."""
    return {"viewer_id": person.id, "viewer_is_admin": person.is_admin}


def role_in(project_id: sa.ColumnElement[int] = projects.c.id) -> sa.ColumnElement[str]:
    """The viewer's role in a project, or NULL. The server's administrators administer every project."""
    granted = sa.select(grants.c.role).where(
        grants.c.user_id == sa.bindparam("viewer_id"), grants.c.project_id == project_id
    )
    return sa.case((_HAS_LEFT, sa.null()), (_ADMINISTERS, Role.ADMIN.value), else_=granted.scalar_subquery())


def role_over(project_id: sa.ColumnElement[int], owner_id: sa.ColumnElement[int]) -> sa.ColumnElement[str]:
    """The viewer's role over something that is in a project or, with no project, private to its owner."""
    return sa.case(
        (project_id.is_not(None), role_in(project_id)),
        ((owner_id == sa.bindparam("viewer_id")) & ~_HAS_LEFT, Role.ADMIN.value),
    )


def at_least(needed: Role, role: sa.ColumnElement[str]) -> sa.ColumnElement[bool]:
    return role.in_([sa.literal(enough.value) for enough in needed.and_above])
