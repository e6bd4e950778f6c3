"""Keep a turn going through limits: hand it to another agent or account, or wait for the reset."""

import asyncio
from contextlib import aclosing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from forgeworks.core.events.event import Event, TextDelta
from forgeworks.core.translations import _, translate
from forgeworks.models.failures import ModelFailure, QuotaExhausted, RateLimited
from forgeworks.sessions import events
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.agents.roster import Roster
from forgeworks.sessions.authority import Authority
from forgeworks.sessions.choice import Choice, Chooser
from forgeworks.sessions.outputs import Outputs
from forgeworks.sessions.recorder import Recorder
from forgeworks.sessions.runaway import RunawayWatch
from forgeworks.sessions.skills.events import IN_PLACE_OF_PRIVATE, PRIVATE, SKILL_TAG

# With nobody to take over, a rate limit is waited out if it is brief. A longer one fails the turn.
BRIEF_SECONDS = 15
UNSTATED_WAIT_SECONDS = 2
MOST_WAITS = 2


class Relay:
    def __init__(self, roster: Roster, chooser: Chooser, authority: Authority, outputs: Outputs) -> None:
        self._roster = roster
        self._chooser = chooser
        self._authority = authority
        self._outputs = outputs

    async def run(self, turn: Turn, choice: Choice, recorder: Recorder) -> None:
        tried: list[Choice] = []
        watch, waits = RunawayWatch(), 0
        while True:
            if choice.after:
                await _wait(turn, recorder, choice.after.cause, choice.after.until)
                tried.clear()
            calls_before = watch.calls
            try:
                return await self._let_respond(turn, choice, recorder, watch)
            except ModelFailure as failure:
                tried.append(choice)
                waits = waits if watch.calls == calls_before else 0
                turn = replace(turn, session=await self._authority.check(turn))
                successor = await self._chooser.successor(turn.session, turn.person, tried, failure)
                if successor is None and not (_is_brief(failure) and waits < MOST_WAITS):
                    raise _offering_a_switch(turn, failure) from None
                await recorder.record(*recorder.unfinished_calls("cancelled"))
                if successor is None:
                    waits += 1
                    seconds = UNSTATED_WAIT_SECONDS if failure.retry_after is None else failure.retry_after
                    await _wait(turn, recorder, failure.cause, datetime.now(UTC) + timedelta(seconds=seconds))
                    successor = replace(choice, after=None)
                turn, choice = await self._go_on(turn, choice, successor, failure, recorder), successor

    async def _go_on(
        self, turn: Turn, choice: Choice, successor: Choice, failure: ModelFailure, recorder: Recorder
    ) -> Turn:
        after: events.Resumption = "limit" if successor.agent == choice.agent else "handoff"
        switch = [] if successor == choice else [handed_over(turn, choice.agent, successor, failure.cause)]
        await recorder.record(
            *switch, events.TurnResumed(turn=turn.number, agent=successor.agent, after=after)
        )
        return replace(turn, resumed=after)

    async def _let_respond(self, turn: Turn, choice: Choice, recorder: Recorder, watch: RunawayWatch) -> None:
        if choice.on_subscription and turn.session.standing.reserved_for is None:
            await recorder.record(events.SubscriptionUsed(author=turn.person.username, agent=choice.agent))
        # The message may have waited for longer than its author kept the role.
        turn = replace(
            turn, session=await self._authority.check(turn), on_subscription=choice.on_subscription
        )
        if choice.on_subscription and not turn.session.standing.is_private_to(turn.person.username):
            raise ModelFailure(
                _("Someone else has just acted in this session, so a subscription cannot be used in it.")
            )
        await self._roster.release(turn.session.id, keep=choice.agent)
        async with aclosing(self._roster.named(choice.agent).respond(turn)) as response:
            async for event in response:
                if isinstance(event, TextDelta):
                    recorder.say(event.text)
                else:
                    await recorder.record(await self._bounded(turn, event))
                    watch.check(event)
                    if isinstance(event, events.ToolStarted):  # an outside agent's tools pass no dispatcher
                        await self._authority.check(turn)

    async def _bounded(self, turn: Turn, event: Event) -> Event:
        if not isinstance(event, events.ToolFinished):
            return event
        shareable = (
            IN_PLACE_OF_PRIVATE if PRIVATE in event.output and SKILL_TAG in event.output else event.output
        )
        output, blob = await self._outputs.keep(turn.session.id, shareable)
        return event.model_copy(update={"output": output, "blob": blob})


def handed_over(turn: Turn, from_agent: str, choice: Choice, why: str) -> events.AgentSwitched:
    return events.AgentSwitched(
        from_agent=from_agent,
        to_agent=choice.agent,
        reason=translate(why, turn.person.language),
        author=None,
        on_subscription=choice.on_subscription,
    )


async def _wait(turn: Turn, recorder: Recorder, why: str, until: datetime) -> None:
    await recorder.record(
        events.TurnWaiting(
            reason=translate(why, turn.person.language), until=until.isoformat(timespec="seconds")
        )
    )
    await asyncio.sleep((until - datetime.now(UTC)).total_seconds() + 0.01)
    await recorder.record(events.TurnProceeding())


def _is_brief(failure: ModelFailure) -> bool:
    return isinstance(failure, RateLimited) and (failure.retry_after or 0) <= BRIEF_SECONDS


def _offering_a_switch(turn: Turn, failure: ModelFailure) -> ModelFailure:
    if turn.session.standing.pinned and isinstance(failure, QuotaExhausted | RateLimited):
        failure.next_step = _(
            "{next_step} Or let another agent go on: {command}",
            next_step=failure.next_step,
            command=f"fwx agent {turn.session.id} auto",
        )
    return failure
