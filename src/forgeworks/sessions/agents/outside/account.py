"""On a person's own login no gateway sees the calls, so a limit is known only from what the agent says."""

import re
import time
from typing import NamedTuple, Self

import acp
from acp import schema

from forgeworks.core.translations import _
from forgeworks.models.failures import BadKey, ModelFailure, OutOfCredit, Overloaded, QuotaExhausted

# Against "code kind message". The first match wins.
SIGNS: tuple[tuple[type[ModelFailure], str], ...] = (
    (BadKey, r"^(-32000|401|403) |authentication_failed|Failed to authenticate"),
    (OutOfCredit, "billing_error"),
    (QuotaExhausted, r"^(-32003|429) |rate_limit|Too Many Requests"),
    (Overloaded, r"^5\d\d |server_error|high demand|stream disconnected"),
)


class Refusal(NamedTuple):
    message: str
    code: int = 0
    kind: str = ""

    @classmethod
    def of(cls, error: acp.RequestError) -> Self:
        data = error.data if isinstance(error.data, dict) else {}
        message = ": ".join(map(str, filter(None, [str(error), data.get("details")])))
        return cls(message, error.code, str(data.get("errorKind", "")))


class Account:
    def __init__(self, agent: str) -> None:
        self._agent = agent
        self._resets_at = 0.0

    def see(self, quota: schema.QuotaStatusUpdateNotification) -> None:
        meters = [meter for pool in quota.pools for meter in pool.meters]
        used_up = [meter.resets_at for meter in meters if meter.status == "exceeded" and meter.resets_at]
        self._resets_at = max((reset.timestamp() for reset in used_up), default=0)

    def failure(self, refusal: Refusal) -> ModelFailure | None:
        said = f"{refusal.code} {refusal.kind} {refusal.message}"
        kind = next((kind for kind, sign in SIGNS if re.search(sign, said)), None)
        if kind is None:
            return None
        complaint = refusal.message.removeprefix("Internal error: ").strip().rstrip(".")
        cause = _("{agent}, on your subscription: {complaint}.", agent=self._agent, complaint=complaint)
        wait = self._resets_at - time.time()
        return kind(
            cause, self._next_step(kind), retry_after=wait if kind is QuotaExhausted and wait > 0 else None
        )

    def _next_step(self, kind: type[ModelFailure]) -> str:
        if kind is BadKey:
            return _(
                "Add your login again in Settings, under Account, or with: {command}",
                command=f"fwx subscription add {self._agent}",
            )
        return _("Send the message again later, or add a model to the chain.")
