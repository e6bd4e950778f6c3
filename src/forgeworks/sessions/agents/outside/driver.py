"""One driver for every outside agent."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable
from contextlib import aclosing, nullcontext
from typing import cast

from forgeworks.core.errors import Problem
from forgeworks.core.events.event import Event, TextDelta
from forgeworks.core.translations import _, translate
from forgeworks.models.configuration import TaskClass
from forgeworks.models.routing import Route, Routing
from forgeworks.models.wires import BYTES_PER_TOKEN
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.agents.briefing import briefing
from forgeworks.sessions.agents.outside.launch import Launched, Launcher
from forgeworks.sessions.agents.outside.pool import Pool
from forgeworks.sessions.agents.outside.profiles import Profile
from forgeworks.sessions.attachments import Attachments, Picture
from forgeworks.sessions.checkouts import Checkouts
from forgeworks.sessions.context import Summariser, fit, omission_note, topic_note
from forgeworks.sessions.context_sources import ContextSources
from forgeworks.sessions.events import AgentAttached, TurnProceeding, TurnWaiting
from forgeworks.sessions.runaway import Runaway
from forgeworks.sessions.transcript import RESUMPTION_NOTES, Transcript, Transcripts, pictures_in, prompt_text
from forgeworks.workspaces.workspace import Workspace

SILENT_MINUTES = 30  # or a hung agent would hold its place in the pool for good


class OutsideAgent:
    def __init__(
        self,
        profile: Profile,
        launcher: Launcher,
        pool: Pool,
        checkouts: Checkouts,
        transcripts: Transcripts,
        summariser: Summariser,
        sources: ContextSources,
        attachments: Attachments,
        context_tokens: int,
    ) -> None:
        self.name = profile.name
        self._profile = profile
        self._launcher = launcher
        self._pool = pool
        self._checkouts = checkouts
        self._transcripts = transcripts
        self._summariser = summariser
        self._sources = sources
        self._attachments = attachments
        self._room = context_tokens * BYTES_PER_TOKEN // 2  # its own prompt and work need the rest

    def check_installed(self) -> None:
        self._launcher.installation.check(self._profile)

    def route(self, routing: Routing, task: TaskClass) -> Route:
        return self._profile.route(routing, task)

    async def respond(self, turn: Turn) -> AsyncGenerator[Event]:
        self.check_installed()
        session_id = turn.session.id
        workspace = (await self._checkouts.ready(turn.session, turn.person.language)).workspace
        try:
            if queued := self._pool.would_wait(session_id):
                reason = _("All {count} places for outside agents are taken.", count=self._pool.size)
                yield TurnWaiting(reason=translate(reason, turn.person.language))
            warm = cast(Launched | None, await self._pool.take(session_id))
            if queued:
                yield TurnProceeding()
            launched, remembers = await self._attach(turn, workspace, warm)
            async with aclosing(self._converse(turn, workspace, launched, remembers)) as events:
                async for event in events:
                    yield event
            await self._launcher.after_turn(launched)
        except BaseException:
            # Agents leave commands running after a cancel. Ending the sandbox is the only sure stop.
            await self._pool.release(session_id)
            raise
        self._pool.rest(session_id)

    async def _attach(self, turn: Turn, workspace: Workspace, warm: Launched | None) -> tuple[Launched, bool]:
        """The session's process, and whether it knows the conversation so far."""
        standing = turn.session.standing
        if (
            warm
            and warm.connection.conversation == standing.conversation
            and await self._launcher.suits(warm, self._profile, turn, workspace)
        ):
            return warm, True
        if warm:
            await warm.close()
        launched = await self._launcher.launch(self._profile, turn, workspace)
        self._pool.fill(turn.session.id, launched)
        return launched, await launched.connection.open(standing.conversation)

    async def _converse(
        self, turn: Turn, workspace: Workspace, launched: Launched, remembers: bool
    ) -> AsyncGenerator[Event]:
        transcript = await self._transcripts.of(turn.session.id)
        introduction, request = transcript.news, prompt_text(turn.prompt)
        if not remembers:
            if summarised := await self._summariser.make_room(transcript, self._room, turn.payer):
                yield summarised
                await transcript.catch_up()
            introduction = await self._introduction(turn, workspace, transcript)
            transcript.drop_notes()
        notes = await self._sources.add_notes(turn, transcript, self._room // 4)
        if turn.resumed:
            request = f"{RESUMPTION_NOTES[turn.resumed]} The request was:\n{request}"
        pictures = await self._attachments.pictures(turn.session.id, pictures_in(turn.prompt))
        async with aclosing(
            _prompt(launched, turn, introduction, notes, request, *pictures.values())
        ) as events:
            async for event in events:
                if not remembers:  # only now is the introduction sure to be in its history
                    remembers = True
                    yield AgentAttached(conversation=launched.connection.conversation)
                yield event

    async def _introduction(self, turn: Turn, workspace: Workspace, transcript: Transcript) -> str:
        parts = [
            await briefing(turn.session, workspace, self._room),
            topic_note(transcript, self._room // 6),
            omission_note(transcript),
        ]
        passages = transcript.passages
        if earlier := passages[:-1] if passages and passages[-1].agent is None else passages:
            parts += [
                "The session so far:",
                *(fit(passage.as_text(), self._room // 2) for passage in earlier),
            ]
        introduction = "\n\n".join(filter(None, parts))
        return introduction and f"<forgeworks-session>\n{introduction}\n</forgeworks-session>"


async def _unless_silent(launched: Launched, next_event: Awaitable[Event | None]) -> Event | None:
    try:
        async with asyncio.timeout(SILENT_MINUTES * 60):
            return await next_event
    except TimeoutError:
        cause = _("{agent} did nothing for {minutes} minutes.", agent=launched.agent, minutes=SILENT_MINUTES)
        raise Runaway(cause) from None


async def _prompt(launched: Launched, turn: Turn, *pieces: str | Picture) -> AsyncGenerator[Event]:
    """Agents hide or reword a provider's refusal, so the gateway's word on it counts over theirs."""
    socket = launched.socket
    with socket.open_for(turn.payer) if socket else nullcontext(), launched.tools.open_for(turn):
        try:
            async with aclosing(launched.connection.prompt(*pieces)) as events:
                while event := await _unless_silent(launched, anext(events, None)):
                    if not (socket and socket.last_failure and isinstance(event, TextDelta)):
                        yield event
        except Problem as problem:
            raise (socket and socket.last_failure) or problem from None
    if socket and socket.last_failure:
        raise socket.last_failure
