"""The spend breaker: reserve the most that a call can cost before it is sent, and settle it after."""

import asyncio
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import NamedTuple

import sqlalchemy as sa

from forgeworks.core.database import Database, Transaction
from forgeworks.core.translations import _
from forgeworks.models.failures import CapReached
from forgeworks.models.spend.prices import MICROS
from forgeworks.models.spend.tables import balances, model_calls, reservations
from forgeworks.models.wires import Usage

OVERALL = "all"
SMALLEST_USEFUL_OUTPUT = 16
RECHECK_SECONDS = 0.5  # another machine's calls settle unannounced
LONGEST_WAIT_SECONDS = 600
CAP_NAMES = {OVERALL: _("this server"), "project": _("this project"), "key": _("this API key")}

_ADD = sa.text(
    "INSERT INTO balances (month, account, spent, reserved) VALUES (:month, :account, :spent, :reserved) "
    "ON CONFLICT (month, account) DO UPDATE "
    "SET spent = balances.spent + excluded.spent, reserved = balances.reserved + excluded.reserved"
)
_BALANCES = sa.select(balances.c.account, balances.c.spent, balances.c.reserved).where(
    balances.c.month == sa.bindparam("month"),
    balances.c.account.in_(sa.bindparam("accounts", expanding=True)),
)
_RELEASE = reservations.delete().where(reservations.c.id == sa.bindparam("hold"))
_RECORD = model_calls.insert()


@dataclass(frozen=True)
class Payer:
    user_id: int
    key_id: str | None = None
    project_id: int | None = None
    session_id: str | None = None
    turn: int | None = None

    @property
    def accounts(self) -> list[str]:
        owners = (("key", self.key_id), ("project", self.project_id))
        return [OVERALL, *(f"{kind}:{owner}" for kind, owner in owners if owner is not None)]


class Quote(NamedTuple):
    """`cost` gives a call's worst case for a limit on its output; `outputs` are the limits wanted, best first."""

    cost: Callable[[int], int]
    outputs: Sequence[int]

    def within(self, room: int, *, may_shrink: bool) -> int | None:
        """The output limit that `room` pays for."""
        fitting = next((tokens for tokens in self.outputs if self.cost(tokens) <= room), None)
        if fitting is not None or not may_shrink:
            return fitting
        least, tokens = self.cost(0), self.outputs[-1]
        tokens = tokens * (room - least) // max(1, self.cost(tokens) - least)
        while tokens >= SMALLEST_USEFUL_OUTPUT and self.cost(tokens) > room:
            tokens = tokens * 9 // 10
        return tokens if tokens >= SMALLEST_USEFUL_OUTPUT else None


@dataclass(frozen=True)
class Hold:
    payer: Payer
    model: str
    month: str
    id: str | None = None  # None where no cap applies, and nothing is reserved
    micros: int = 0
    output_tokens: int | None = None


class Ledger:
    def __init__(self, database: Database, worker: str) -> None:
        self._database = database
        self._worker = worker
        self._settled = asyncio.Event()

    async def reserve(
        self, payer: Payer, model: str, caps: dict[str, Decimal], quote: Callable[[], Quote]
    ) -> Hold:
        """Waits while other calls hold the room that this one needs; they mostly use little of it."""
        limits = {account: int(caps[account] * MICROS) for account in payer.accounts if account in caps}
        wanted = quote() if limits else None
        if wanted is None or wanted.cost(wanted.outputs[0]) == 0:
            return Hold(payer, model, this_month())
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        while time.monotonic() < deadline:
            settled = self._settled
            attempt = self._database.write(
                lambda transaction: self._reserve(transaction, payer, model, limits, wanted)
            )
            try:
                outcome = await asyncio.shield(attempt)
            except asyncio.CancelledError:
                attempt.add_done_callback(self._give_back)
                raise
            if isinstance(outcome, CapReached):
                raise outcome
            if outcome:
                return outcome
            with suppress(TimeoutError):
                await asyncio.wait_for(settled.wait(), RECHECK_SECONDS)
        raise CapReached(_("Calls in flight hold all that is left under the monthly cap."), _("Try again."))

    def settle(
        self, hold: Hold, usage: Usage, micros: int, outcome: str, *, estimated: bool
    ) -> asyncio.Future[None]:
        def record(transaction: Transaction) -> None:
            _settle(transaction, hold, usage, micros, outcome, estimated)
            transaction.after_commit.append(self._announce)

        return self._database.write(record)

    async def recover(self) -> None:
        """Calls that a crash cut short may have run to their limit, so they count in full."""

        def charge(transaction: Transaction) -> None:
            for row in transaction.execute(sa.select(reservations).filter_by(worker=self._worker)).all():
                hold = Hold(Payer(**row.payer), row.model, row.month, row.id, row.micros)
                _settle(transaction, hold, Usage(), row.micros, "interrupted", estimated=True)

        await self._database.write(charge)

    def _reserve(
        self, transaction: Transaction, payer: Payer, model: str, limits: dict[str, int], quote: Quote
    ) -> Hold | CapReached | None:
        """A refusal is returned, since raising it would undo its record."""
        month = this_month()
        _add(transaction, month, payer, spent=0, reserved=0)  # takes the rows' locks
        rows = transaction.execute(_BALANCES, {"month": month, "accounts": list(limits)}).all()
        unspent, tightest = min((limits[account] - spent, account) for account, spent, _reserved in rows)
        if quote.within(unspent, may_shrink=True) is None:
            tripped = balances.update().filter_by(month=month, account=tightest)
            transaction.execute(tripped, {"refused_under": limits[tightest]})
            return _cap_reached(tightest, limits[tightest], unspent)
        room = min(limits[account] - spent - reserved for account, spent, reserved in rows)
        # Cutting an answer short is the last resort, so it is done only when waiting would free nothing.
        tokens = quote.within(room, may_shrink=room == unspent)
        if tokens is None:
            return None
        hold = Hold(payer, model, month, secrets.token_hex(8), quote.cost(tokens), tokens)
        row = {"id": hold.id, "worker": self._worker, "month": month, "model": model, "micros": hold.micros}
        transaction.execute(reservations.insert(), {**row, "payer": asdict(payer)})
        _add(transaction, month, payer, spent=0, reserved=hold.micros)
        return hold

    def _give_back(self, attempt: asyncio.Future[Hold | CapReached | None]) -> None:
        if not attempt.exception() and isinstance(hold := attempt.result(), Hold):
            self.settle(hold, Usage(), 0, "abandoned", estimated=False)

    def _announce(self) -> None:
        self._settled.set()
        self._settled = asyncio.Event()


def this_month() -> str:
    return time.strftime("%Y-%m", time.gmtime())


def _settle(
    transaction: Transaction, hold: Hold, usage: Usage, micros: int, outcome: str, estimated: bool
) -> None:
    if hold.id and not transaction.execute(_RELEASE, {"hold": hold.id}).rowcount:
        return  # already charged in full, by a server that took this one for dead
    call = {"at": time.time(), "month": hold.month, "model": hold.model, "outcome": outcome}
    transaction.execute(
        _RECORD, {**call, **vars(hold.payer), **usage.tokens(), "micros": micros, "estimated": estimated}
    )
    _add(transaction, hold.month, hold.payer, spent=micros, reserved=-hold.micros)


def _add(transaction: Transaction, month: str, payer: Payer, *, spent: int, reserved: int) -> None:
    change = {"month": month, "spent": spent, "reserved": reserved}
    transaction.execute(_ADD, [{**change, "account": account} for account in payer.accounts])


def _cap_reached(account: str, limit: int, unspent: int) -> CapReached:
    return CapReached(
        _(
            "The monthly cap of {whose} is ${cap:,.2f}, and the ${left:,.4f} that is left does not cover this call.",
            whose=CAP_NAMES[account.partition(":")[0]],
            cap=limit / MICROS,
            left=max(0, unspent) / MICROS,
        ),
        _("An administrator can raise the cap; it starts again next month."),
    )
