"""A provider's errors, translated once into what the caller should do next."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from forgeworks.core.errors import Problem
from forgeworks.core.translations import _
from forgeworks.models.resets import seconds_to_reset


class ModelFailure(Problem):
    status, code = 502, "model_failed"

    # The provider's own answer, for a caller that speaks its wire format: agents read these word for word.
    original: tuple[str, int, str] | None = None
    # True where the provider refused the call or was never reached.
    cost_nothing = False


class CapReached(ModelFailure):
    status, code = 402, "spending_cap_reached"


class NoModel(ModelFailure):
    status, code = 503, "no_model"


class BadKey(ModelFailure):
    """The provider refused our key. Never relayed as a 401, which callers would take for their own."""

    code = "model_key_refused"


class Rejected(ModelFailure):
    """The same request will fail again."""

    status, code = 400, "model_rejected_request"


class ContextOverflow(Rejected):
    """Shorten the request."""

    code = "context_length_exceeded"


class RateLimited(ModelFailure):
    """Wait, then the same model."""

    status, code = 429, "rate_limited"


class QuotaExhausted(ModelFailure):
    """The next model, or wait for the reset."""

    status, code = 429, "quota_exhausted"


class OutOfCredit(QuotaExhausted):
    """Waiting does not help."""

    code = "out_of_credit"


class Overloaded(ModelFailure):
    """A passing fault at the provider or on the way to it: try again."""

    status, code = 503, "model_unavailable"


class TimedOut(ModelFailure):
    status, code = 504, "model_timed_out"


# The status alone misleads: 429 can mean "no money", and so can 400. Each sign is a pattern for the error's
# codes and one for its message, which may quote the caller and so needs whole phrases. The first match wins.
SIGNS: tuple[tuple[type[ModelFailure], str, str], ...] = (
    (
        ContextOverflow,
        "context_length_exceeded|exceed_context_size|request_too_large",
        "prompt is too long|exceeds the context window|maximum context length|^request too large"
        "|reduce the length of the messages|exceeds the maximum number of tokens",
    ),
    (
        QuotaExhausted,
        "spend_limit|usage_limit|key_limit|PerDay",
        r"^you have reached your specified|^rate limit reached.* per day",
    ),
    (
        OutOfCredit,
        "insufficient_quota|credit_balance|billing_error|blocked_api_access",
        "^your credit balance is too low|^your .*credits are depleted",
    ),
    (RateLimited, "rate_limit|slow_down|resource_exhausted", "^rate limit"),
    (BadKey, "invalid_api_key|api_key_invalid|authentication_error", "^api key not valid"),
    (Overloaded, "overloaded|capacity_exceeded", "^overloaded"),
    (Rejected, "moderation|content_policy", "requires moderation"),
)
CODE_FIELDS = re.compile(
    r'"(?:code|type|status|reason|error_code|error_type|limit_source|quotaId)":\s*"([\w.-]+)"'
)
LONGEST_RATE_LIMIT_SECONDS = 600
BY_STATUS: dict[int, type[ModelFailure]] = {
    401: BadKey,
    402: OutOfCredit,
    403: BadKey,
    408: Overloaded,
    413: ContextOverflow,
    429: RateLimited,
}
NEXT_STEPS: dict[type[ModelFailure], str] = {
    BadKey: _("An administrator can replace the provider's key in Settings, under Models."),
    Rejected: _("Check the model's name and the provider's address in Settings, under Models."),
    ContextOverflow: _("Send a shorter message, or lower FORGEWORKS_CONTEXT_TOKENS to what the model holds."),
    RateLimited: _("Wait a little and send the message again, or add a second model to the chain."),
    QuotaExhausted: _("Wait for the quota to reset, or add another model to the chain."),
    OutOfCredit: _("Add credit at the provider, or add another model to the chain."),
    Overloaded: _("Send the message again; if it goes on, check the provider's status and address."),
}


def classify(model: str, status: int, headers: Mapping[str, str], body: str) -> ModelFailure:
    """`status` is 200 for an error that arrived inside a stream."""
    retry_after = seconds_to_reset(headers, body)
    codes, message = " ".join(CODE_FIELDS.findall(body)), _message(body)
    signs = (
        kind
        for kind, code, phrase in SIGNS
        if re.search(code, codes, re.I) or re.search(phrase, message, re.I)
    )
    kind = next(signs, None)
    if status == 402 and "retry-after" in headers:
        kind = RateLimited  # OpenRouter's budget for calls in flight, which passes
    kind = kind or BY_STATUS.get(status) or (Rejected if 300 <= status < 498 else Overloaded)
    cause = _("{model} answered {status}: {message}", model=model, status=status, message=message)
    if kind is RateLimited and (retry_after or 0) > LONGEST_RATE_LIMIT_SECONDS:
        kind = QuotaExhausted
    return kind(cause, NEXT_STEPS[kind], retry_after=retry_after)


def _message(body: str) -> str:
    found: Any = body
    with suppress(ValueError, RecursionError):
        found = json.loads(body)
    if isinstance(found, list) and found:  # Gemini wraps an error in a list
        found = found[0]
    for key in ("x_groq", "response", "error", "message"):
        if isinstance(found, dict):
            found = found.get(key) or found
    return " ".join(str(found).split())[:500].rstrip(".") + "."
