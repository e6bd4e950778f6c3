"""Send a call down its chain of models: skip those at rest, add the real key, and stay under the caps."""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, field

from forgeworks.core.translations import _
from forgeworks.models.failures import ContextOverflow, ModelFailure, OutOfCredit, Overloaded, Rejected
from forgeworks.models.local.service import LocalModel
from forgeworks.models.providers import Link
from forgeworks.models.rests import Rests
from forgeworks.models.routing import Route
from forgeworks.models.spend.budget import Budget
from forgeworks.models.spend.ledger import Ledger, Payer
from forgeworks.models.spend.meter import Meter
from forgeworks.models.transport import Transport
from forgeworks.models.wires import Frame, Json, Usage, Wire, chat_on_messages

PAUSES_SECONDS = (0.5, 2.0)
LONGEST_PAUSE_SECONDS = 10


@dataclass(frozen=True)
class Call:
    payer: Payer
    wire: Wire
    body: Json
    route: Route
    headers: Mapping[str, str] = field(default_factory=dict)
    retries: bool = True  # off for products, whose SDKs have their own


class Gateway:
    def __init__(
        self, transport: Transport, local: LocalModel, rests: Rests, ledger: Ledger, budget: Budget
    ) -> None:
        self._transport = transport
        self._local = local
        self._rests = rests
        self._ledger = ledger
        self._budget = budget

    async def frames(self, call: Call) -> AsyncGenerator[Frame]:
        """The reply in the caller's format: its events if the call streams, or else one frame."""
        for pause in (*PAUSES_SECONDS, None) if call.retries else (None,):
            answered = False
            try:
                async with aclosing(self._down_the_chain(call)) as frames:
                    async for frame in frames:
                        answered = True
                        yield frame
                return
            except Overloaded as failure:
                if answered or pause is None or (failure.retry_after or 0) > LONGEST_PAUSE_SECONDS:
                    raise
                await asyncio.sleep(max(pause, failure.retry_after or 0))

    async def count_tokens(self, call: Call) -> Frame:
        """Anthropic's count of a request's tokens, which is free."""
        link = call.route.links[0]
        with well_formed():
            request = call.wire.upstream(
                call.body | {"stream": False}, call.headers, link.model, link.provider.key
            )
            del request.body["stream"]
        request = request._replace(path=f"{request.path}/count_tokens")
        [count] = [frame async for frame in self._transport.exchange(link, call.wire, request, Usage())]
        return count

    async def _down_the_chain(self, call: Call) -> AsyncGenerator[Frame]:
        failures: list[ModelFailure] = []
        links, no_credit = await self._rests.in_order(call.route.links), call.route.no_credit
        while links:
            link, answered = links.pop(0), False
            try:
                async with aclosing(self.ask(link, call)) as frames:
                    async for frame in frames:
                        answered = True
                        yield frame
                return
            except ModelFailure as failure:
                if isinstance(failure, OutOfCredit) and no_credit != "subscription":
                    # It keeps its place in the chain, or the next call would go to the paid link behind it.
                    links = [link for link in links if no_credit == "skip_paid" and not link.provider.paid]
                else:
                    await self._rests.begin(link.rests_as, failure)
                if answered:  # half of one model's answer cannot be continued by another
                    raise
                failures.append(failure)
        raise next((failure for failure in failures if isinstance(failure, ContextOverflow)), failures[0])

    async def ask(self, link: Link, call: Call) -> AsyncGenerator[Frame]:
        """One link, under the caps, whether or not it rests."""
        wire = link.provider.wire_for(call.wire) or call.wire
        translated = wire.name != call.wire.name
        with well_formed():
            body = chat_on_messages.translate_request(call.body) if translated else call.body
            request = wire.upstream(body, call.headers, link.model, link.provider.key)
            meter = Meter(self._ledger, link, wire, request, call.route.configuration.prices)
            hold, body = await meter.reserve(call.payer, self._budget.caps(call.route.configuration))
        translator = chat_on_messages.ReplyTranslator(meter.usage) if translated else None
        transport = self._local if link.provider.local else self._transport
        outcome, refused = "abandoned", False
        # Preamble waits while the next link could still take over, and the ending until the call is on record.
        held: list[Frame] = []
        try:
            async with aclosing(
                transport.exchange(link, wire, request._replace(body=body), meter.usage)
            ) as frames:
                async for frame in frames:
                    meter.see(frame)
                    held += translator.translate(frame) if translator else (frame,)
                    if not request.streamed or wire.completes(frame):
                        outcome = "ok"
                    while held and outcome != "ok" and not wire.only_opens(frame):
                        yield held.pop(0)
        except ModelFailure as failure:
            outcome, refused = failure.code, failure.cost_nothing
            raise
        finally:
            await meter.settle(hold, outcome, refused=refused)
        for frame in held:
            yield frame


@contextmanager
def well_formed() -> Iterator[None]:
    """Around code that reads a caller's request, whose shape nothing has checked."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        raise Rejected(
            _("The request is malformed ({fault}).", fault=f"{type(error).__name__}: {error}")
        ) from None
