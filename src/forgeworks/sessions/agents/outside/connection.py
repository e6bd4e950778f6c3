"""The ACP conversation with one agent process. Importing this loads the SDK, which is slow and large."""

import asyncio
import json
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any

import acp
from acp import schema
from acp.connection import Connection as JsonRpc

from forgeworks.core.errors import Problem
from forgeworks.core.events.event import Event
from forgeworks.core.processes import Process
from forgeworks.core.translations import _
from forgeworks.guards.sandbox import WORKSPACE
from forgeworks.models.wires import Json
from forgeworks.sessions.agents.outside.account import Account, Refusal
from forgeworks.sessions.agents.outside.platform_tools import SERVER
from forgeworks.sessions.agents.outside.profiles import Profile
from forgeworks.sessions.agents.outside.updates import UpdateReader
from forgeworks.sessions.attachments import Picture

START_SECONDS = 120
UNFINISHED = {"max_tokens", "max_turn_requests", "refusal"}
# No files and no terminal: it has its own. With notices, its warnings are not passed off as replies.
CAPABILITIES = {"session": {"notices": {}}, "_meta": {"terminal_output": True}}


class AgentFailed(Problem):
    code = "agent_failed"


class Connection:
    def __init__(self, process: Process, profile: Profile, *, on_own_login: bool) -> None:
        self.conversation = ""
        self._process = process
        self._profile = profile
        self._account = Account(profile.name) if on_own_login else None
        self._updates: asyncio.Queue[Json | None] | None = None
        # The SDK's typed client has no place for methods and updates that vendors add.
        self._agent = JsonRpc(self._receive, process.stdin, process.stdout)
        self._sees = False
        self._last_words = b""
        self._listening = asyncio.create_task(self._keep_last_words())

    async def open(self, conversation: str | None) -> bool:
        """Reload the agent's earlier conversation if it can, or else begin one. True if it remembers."""
        with self._failures():
            async with asyncio.timeout(START_SECONDS):
                greeting = {"protocolVersion": acp.PROTOCOL_VERSION, "clientCapabilities": CAPABILITIES}
                hello = schema.InitializeResponse.model_validate(
                    await self._agent.send_request("initialize", greeting)
                )
                self.conversation = await self._load_or_begin(conversation)
                if mode := self._profile.unattended_mode:
                    await self._ask("session/set_mode", modeId=mode)
                takes = hello.agent_capabilities and hello.agent_capabilities.prompt_capabilities
                self._sees = bool(takes and takes.image)
                abilities = hello.agent_capabilities and hello.agent_capabilities.session_capabilities
                if abilities and abilities.title:  # or it would pay a model to invent one
                    await self._ask("session/set_title", title="ForgeWorks")
        return self.conversation == conversation

    async def prompt(self, *pieces: str | Picture) -> AsyncGenerator[Event]:
        # On the gateway, the driver knows a failure before the agent words it.
        reader = UpdateReader(holds_back=self._account is not None)
        try:
            async with aclosing(self._updates_after(pieces)) as updates:
                async for update in updates:
                    for event in reader.events_in(update):
                        yield event
        except AgentFailed as failure:  # before a vendor's refusal, the last words are always about it
            for event in reader.held_back(unless_in=failure.cause):
                yield event
            raise
        if reader.broke_down:
            raise self._refused(Refusal(reader.complaint))
        for event in reader.held_back():
            yield event

    async def _load_or_begin(self, conversation: str | None) -> str:
        where: Json = {"cwd": WORKSPACE, "mcpServers": [SERVER], "_meta": self._profile.session_options}
        if conversation:
            with suppress(acp.RequestError):
                await self._agent.send_request("session/load", where | {"sessionId": conversation})
                return conversation
        return schema.NewSessionResponse.model_validate(
            await self._agent.send_request("session/new", where)
        ).session_id

    async def _updates_after(self, pieces: tuple[str | Picture, ...]) -> AsyncGenerator[Json]:
        updates = self._updates = asyncio.Queue()
        blocks = [{"type": "text", "text": text} for text in pieces if text and isinstance(text, str)]
        blocks += [
            {"type": "image", "mimeType": each.media_type, "data": each.base64}
            for each in pieces
            if self._sees and isinstance(each, Picture)
        ]
        answer = asyncio.create_task(self._ask("session/prompt", prompt=blocks))
        answer.add_done_callback(lambda _answer: updates.put_nowait(None))
        try:
            while (update := await updates.get()) is not None:
                yield update
            with self._failures():
                reason = schema.PromptResponse.model_validate(answer.result()).stop_reason
        finally:
            self._updates = None
            answer.cancel()
        if reason in UNFINISHED:
            cause = _(
                "{agent} stopped before it finished ({reason}).", agent=self._profile.name, reason=reason
            )
            raise AgentFailed(cause, _("Ask it to go on."))

    async def _ask(self, method: str, **params: object) -> Any:
        return await self._agent.send_request(method, {"sessionId": self.conversation, **params})

    async def _receive(self, method: str, params: Any, is_notification: bool) -> Json | None:
        match method, params:
            case "session/update", {"update": dict(update)}:
                self._tell(update)
            case "quota/status_update", _ if self._account:
                self._account.see(schema.QuotaStatusUpdateNotification.model_validate(params))
            case "session/request_permission", _:
                return self._permit(schema.RequestPermissionRequest.model_validate(params))
            case _, dict() if method in self._profile.answers:
                return self._answer(method, params)
            case _ if not is_notification:
                raise acp.RequestError.method_not_found(method)
        return None

    def _permit(self, request: schema.RequestPermissionRequest) -> Json:
        """The sandbox is the boundary, so whatever it asks to do in there is allowed."""
        allow = next((option for option in request.options if option.kind == "allow_once"), None)
        if allow is None:
            return {"outcome": {"outcome": "cancelled"}}
        call = request.tool_call.model_dump(mode="json", by_alias=True, exclude_none=True)
        self._tell(call | {"sessionUpdate": "tool_call_update", "status": "in_progress"})
        return {"outcome": {"outcome": "selected", "optionId": allow.option_id}}

    def _answer(self, method: str, params: Json) -> Json:
        """Shown as a tool call, so that people see what was asked and what was said for them."""
        answer = self._profile.answers[method]
        call = {
            "toolCallId": f"{method} {params}",
            "name": method,
            "title": params.get("title") or params.get("name"),
            "rawInput": params,
            "rawOutput": json.dumps(answer),
        }
        self._tell(call | {"sessionUpdate": "tool_call", "status": "completed"})
        return answer

    def _tell(self, update: Json) -> None:
        if self._updates:  # between turns, and while it replays its history, there is nobody to tell
            self._updates.put_nowait(update)

    async def close(self) -> None:
        self._process.kill()
        await self._process.wait()
        with suppress(ConnectionError):
            await self._agent.close()
        self._listening.cancel()
        self._process.close()

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except acp.RequestError as error:
            raise self._refused(Refusal.of(error)) from None
        except (ConnectionError, TimeoutError, ValueError):
            limit = self._process.stopped_by
            last_words = self._last_words.decode(errors="replace").strip()
            complaint = f"it was stopped at the {limit} limit" if limit else last_words or "no answer"
            raise self._refused(Refusal(complaint)) from None  # Gemini exits when its login is refused

    def _refused(self, refusal: Refusal) -> Problem:
        return (self._account and self._account.failure(refusal)) or self._failed(refusal.message)

    def _failed(self, complaint: str) -> AgentFailed:
        return AgentFailed(
            _("{agent} failed: {complaint}.", agent=self._profile.name, complaint=complaint.rstrip(".")),
            _("Send the message again; if it goes on, an administrator can look in Settings, under Health."),
        )

    async def _keep_last_words(self) -> None:
        while chunk := await self._process.stderr.read(2**16):
            self._last_words = (self._last_words + chunk)[-500:]
