"""Read what was spent, and set the caps."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import sqlalchemy as sa
from pydantic import BaseModel

from forgeworks.core.configuration import Stored
from forgeworks.core.database import Database, Row
from forgeworks.guards.access.keys import Keys
from forgeworks.guards.access.roles import Person, Role, require_admin
from forgeworks.guards.audit import Audit, Change
from forgeworks.guards.projects import Projects
from forgeworks.models.configuration import ModelConfiguration
from forgeworks.models.spend.ledger import OVERALL, this_month
from forgeworks.models.spend.prices import MICROS
from forgeworks.models.spend.tables import balances, model_calls

DAY_SECONDS = 24 * 3600
_SUMS = [
    sa.func.count(),
    *(
        sa.func.coalesce(sa.func.sum(model_calls.c[name]), 0)
        for name in ("input_tokens", "output_tokens", "micros")
    ),
    sa.func.count().filter(model_calls.c.estimated),
]
_OF_SESSION = sa.select(*_SUMS).where(model_calls.c.session_id == sa.bindparam("session"))
_OF_TURN = _OF_SESSION.where(model_calls.c.turn == sa.bindparam("turn"))


class Totals(BaseModel):
    calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float
    estimated: bool  # some of it is at the fallback price, or from a call that never reported its usage


class Account(BaseModel):
    name: str
    spent_usd: float
    cap_usd: float | None
    tripped: bool  # the cap is spent, or has refused a call and not been raised since


class KeyAccount(Account):
    id: str
    owner: str


class MonthlySpend(BaseModel):
    month: str
    overall: Account
    ceiling_usd: float | None
    projects: list[Account]
    keys: list[KeyAccount]
    mine: Totals
    models: dict[str, Totals]  # everyone's calls for an administrator, and one's own for others


class DaySpend(BaseModel):
    day: date
    cost_usd: float


class Budget:
    def __init__(
        self,
        database: Database,
        stored: Stored[ModelConfiguration],
        projects: Projects,
        keys: Keys,
        audit: Audit,
        ceiling: Decimal | None,
    ) -> None:
        """`ceiling` is the operator's cap. An administrator can set a lower one, but not lift it."""
        self._database = database
        self._stored = stored
        self._projects = projects
        self._keys = keys
        self._audit = audit
        self._ceiling = ceiling

    def caps(self, configuration: ModelConfiguration) -> dict[str, Decimal]:
        if self._ceiling is None:
            return configuration.caps
        return configuration.caps | {
            OVERALL: min(self._ceiling, configuration.caps.get(OVERALL, self._ceiling))
        }

    async def of_session(self, session_id: str, turn: int | None = None) -> Totals:
        [row] = await self._database.all(
            _OF_SESSION if turn is None else _OF_TURN, {"session": session_id, "turn": turn}
        )
        return _totals(row)

    async def cost_of_each(self, session_ids: list[str]) -> dict[str, float]:
        """In dollars. A session that has called no model is left out."""
        session = model_calls.c.session_id
        sums = sa.select(session, sa.func.sum(model_calls.c.micros)).where(session.in_(session_ids))
        return {
            name: int(micros) / MICROS for name, micros in await self._database.all(sums.group_by(session))
        }

    async def of_month(self, person: Person, month: str | None) -> MonthlySpend:
        month = month or this_month()
        caps = self.caps(await self._stored.get())
        rows = {
            row.account: row for row in await self._database.all(sa.select(balances).filter_by(month=month))
        }

        def account(key: str, name: str) -> Account:
            return _account(name, rows.get(key), caps.get(key))

        in_month = sa.select(*_SUMS).where(model_calls.c.month == month)
        own = in_month.where(model_calls.c.user_id == person.id)
        by_model = (
            (in_month if person.is_admin else own)
            .add_columns(model_calls.c.model)
            .group_by(model_calls.c.model)
        )
        return MonthlySpend(
            month=month,
            overall=account(OVERALL, OVERALL),
            ceiling_usd=None if self._ceiling is None else float(self._ceiling),
            projects=[
                account(f"project:{each.id}", each.name) for each in await self._projects.visible_to(person)
            ],
            keys=[
                KeyAccount(**dict(account(f"key:{each.id}", each.name)), id=each.id, owner=each.owner)
                for each in await self._keys.visible_to(person)
            ],
            mine=_totals((await self._database.all(own))[0]),
            models={row.model: _totals(row) for row in await self._database.all(by_model)},
        )

    async def by_day(self, person: Person, count: int) -> list[DaySpend]:
        """Oldest first, up to today. Everyone's calls for an administrator, and one's own for others."""
        today = datetime.now(UTC).date()
        days = [today - timedelta(back) for back in reversed(range(count))]
        day = (sa.cast(model_calls.c.at, sa.BigInteger) // DAY_SECONDS).label("day")
        query = sa.select(day, sa.func.sum(model_calls.c.micros)).group_by("day")
        query = query.where(model_calls.c.month >= f"{days[0]:%Y-%m}")
        rows = await self._database.all(query if person.is_admin else query.filter_by(user_id=person.id))
        spent = {date(1970, 1, 1) + timedelta(number): int(micros) for number, micros in rows}
        return [DaySpend(day=each, cost_usd=spent.get(each, 0) / MICROS) for each in days]

    async def set_overall_cap(self, actor: Person, dollars: Decimal | None) -> None:
        require_admin(actor)
        await self._set_cap(actor, OVERALL, "server", dollars)

    async def set_project_cap(self, actor: Person, name: str, dollars: Decimal | None) -> None:
        """For the server's administrators: a cap that a project could lift by itself would bind nobody."""
        require_admin(actor)
        project = await self._projects.get(actor, name, Role.ADMIN)
        await self._set_cap(actor, f"project:{project.id}", project.name, dollars, project.id)

    async def set_key_cap(self, actor: Person, key_id: str, dollars: Decimal | None) -> None:
        """Its owner can set one or lower it. Raising it takes an administrator, who may have set it."""
        account = f"key:{(await self._keys.managed_by(actor, key_id)).id}"
        current = (await self._stored.get()).caps.get(account)
        if current is not None and (dollars is None or dollars > current):
            require_admin(actor)
        await self._set_cap(actor, account, account, dollars)

    async def _set_cap(
        self,
        actor: Person,
        account: str,
        subject: str,
        dollars: Decimal | None,
        project_id: int | None = None,
    ) -> None:
        def edit(stored: ModelConfiguration) -> object:
            return (
                stored.caps.pop(account, None) if dollars is None else stored.caps.update({account: dollars})
            )

        action, details = ("cap.lift", {}) if dollars is None else ("cap.set", {"usd": f"{dollars:f}"})
        await self._audit.commit(
            Change(actor, action, subject, details, project_id),
            lambda transaction: self._stored.change_in(transaction, edit),
        )


def _account(name: str, balance: Row | None, cap: Decimal | None) -> Account:
    spent, refused_under = (balance.spent, balance.refused_under or 0) if balance else (0, 0)
    return Account(
        name=name,
        spent_usd=spent / MICROS,
        cap_usd=None if cap is None else float(cap),
        tripped=cap is not None and int(cap * MICROS) <= max(spent, refused_under),
    )


def _totals(row: Row) -> Totals:
    calls, input_tokens, output_tokens, micros, estimates = map(int, row[:5])
    return Totals(
        calls=calls,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cost_usd=micros / MICROS,
        estimated=estimates > 0,
    )
