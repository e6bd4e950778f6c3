"""Turn an agent's ACP updates into the session's events."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from difflib import unified_diff

from forgeworks.core.events.event import Event, TextDelta
from forgeworks.guards.sandbox import WORKSPACE
from forgeworks.models.wires import Json, objects_in
from forgeworks.sessions.events import Activity, ToolFinished, ToolStarted, new_call_id

ACTIVITIES: dict[str, Activity] = {
    "read": "read",
    "search": "read",
    "edit": "edit",
    "delete": "edit",
    "move": "edit",
    "execute": "execute",
}
FINAL = ("completed", "failed")
LONGEST_TITLE = 500
LONGEST_PATCH = 8000
LONGEST_TERMINAL = 8 * 2**20


@dataclass
class _ToolCall:
    id: str = field(default_factory=new_call_id)
    fields: Json = field(default_factory=dict)
    terminal: str = ""
    exit_code: int | None = None
    started: bool = False
    finished: bool = False

    def take(self, update: Json) -> Iterator[Event]:
        self.fields |= {name: value for name, value in update.items() if value is not None}
        self._read_terminal(update)
        if not self.started and self._under_way:
            self.started = True
            yield self._start()
        if self.fields.get("status") in FINAL:
            yield self._finish()
            self.finished, self.fields, self.terminal = True, {}, ""

    def _read_terminal(self, update: Json) -> None:
        for part in objects_in([update.get("_meta"), update.get("rawOutput")]):
            match part:
                case {"terminal_id": _, "data": str(data)}:
                    self.terminal = (self.terminal + data)[-LONGEST_TERMINAL:]
                case {"exit_code": int(code)} | {"exitCode": int(code)}:
                    self.exit_code = code

    @property
    def _under_way(self) -> bool:
        """A call's input arrives field by field. Only a command is worth showing before all of it has."""
        arguments = self.fields.get("rawInput")
        has_command = isinstance(arguments, dict) and "command" in arguments
        return has_command or self.fields.get("status") in ("in_progress", *FINAL)

    def _start(self) -> ToolStarted:
        kind = str(self.fields.get("kind") or "tool")
        name, arguments = str(self.fields.get("name") or kind), self.fields.get("rawInput")
        match arguments:
            case {"server": str(), "tool": str(name), "arguments": arguments}:
                kind = "other"  # Codex passes off a call to an MCP server as a command
        title = _title(self.fields) or name
        return ToolStarted(
            call=self.id,
            name=name,
            arguments=arguments or _arguments(self.fields, title),
            title=title[:LONGEST_TITLE],
            activity=ACTIVITIES.get(kind, "other"),
        )

    def _finish(self) -> ToolFinished:
        return ToolFinished(
            call=self.id,
            status="failed" if self.fields["status"] == "failed" or self.exit_code else "ok",
            output=self.terminal or _output(self.fields),
            exit_code=self.exit_code,
        )


class UpdateReader:
    """An agent words a failure as a message of one chunk, and only then fails.

    With `holds_back`, a message's first chunk waits for whatever comes next.
    """

    def __init__(self, *, holds_back: bool) -> None:
        self.broke_down = False  # Codex says so only in passing, and then ends the turn as if all were well
        self.complaint = ""
        self._holds_back = holds_back
        self._held = ""
        self._speaking: str | None = None
        self._calls: dict[str, _ToolCall] = {}

    def events_in(self, update: Json) -> Iterator[Event]:
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": str(text)}}:
                yield from self._said(text, str(update.get("messageId")))
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str(agents_id)}:
                self._speaking = None
                yield from self.held_back()
                call = self._calls.setdefault(agents_id, _ToolCall())
                if not call.finished:
                    yield from call.take(update)
            case {"_meta": {"codex": {"threadStatus": {"type": "systemError"}}}}:
                self.broke_down = True
                yield from self.held_back()

    def held_back(self, unless_in: str = "") -> Iterator[Event]:
        text, self._held = self._held, ""
        if text and not (unless_in and text.strip().rstrip(".") in unless_in):
            yield TextDelta(text=text)

    def _said(self, text: str, message: str) -> Iterator[Event]:
        if self.broke_down:
            self.complaint += text
        elif text:
            yield from self.held_back()
            if self._holds_back and message != self._speaking:
                self._held, self._speaking = text, message
            else:
                yield TextDelta(text=text)


def _title(fields: Json) -> str:
    """Codex calls every edit "Editing files", so the paths are added where a title lacks them."""
    title = str(fields.get("title") or "")
    if fields.get("kind") == "execute":
        return title
    title = title.replace(f"{WORKSPACE}/", "")
    paths = dict.fromkeys(_relative(diff.get("path")) for diff in _content(fields, "diff"))
    return ": ".join(filter(None, [title, ", ".join(path for path in paths if path not in title)]))


def _arguments(fields: Json, title: str) -> Json:
    """For an agent that does not send them: enough to tell one call from another, and to brief a successor."""
    if fields.get("kind") == "execute":
        return {"command": title}
    patch = "\n".join(line for diff in _content(fields, "diff") for line in _patch(diff))[:LONGEST_PATCH]
    return {"title": title} | ({"patch": patch} if patch else {"locations": fields.get("locations") or []})


def _output(fields: Json) -> str:
    match raw := fields.get("rawOutput"):
        case str():
            return raw
        case {"stdout": str(stdout), "stderr": str(stderr)}:
            return stdout + stderr
        case {"result": {"content": list(parts)}}:
            return "\n".join(str(part.get("text")) for part in objects_in(parts))
        case {"exit_code": _}:
            return ""
    texts = [str(part.get("text")) for part in _content(fields, "text")]
    return "\n".join(texts) or (json.dumps(raw, ensure_ascii=False) if raw else "")


def _content(fields: Json, kind: str) -> list[Json]:
    last_first = [part for part in objects_in(fields.get("content")) if part.get("type") == kind]
    return last_first[::-1]


def _patch(diff: Json) -> Iterator[str]:
    old, new = (str(diff.get(side) or "").splitlines() for side in ("oldText", "newText"))
    path = _relative(diff.get("path"))
    return unified_diff(old, new, path, path, n=1, lineterm="")


def _relative(path: object) -> str:
    return str(path).removeprefix(f"{WORKSPACE}/")
