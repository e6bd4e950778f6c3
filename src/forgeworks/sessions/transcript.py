"""A session's log as a conversation: what was asked, said and done, in the order that a model met it."""

import json
import re
from collections import OrderedDict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

from forgeworks.core.events.event import Entry, Event
from forgeworks.core.events.log import LAST_POSSIBLE_SEQ, EventLog
from forgeworks.guards.decisions import DecisionAnswered
from forgeworks.sessions import events
from forgeworks.sessions.skills.events import OPENED, OPENING_TAG
from forgeworks.sessions.work_events import News, TopicAttached

KEPT_IN_MEMORY = 32
PICTURE_BYTES = 9_000  # as much of a window as an image takes
RESUMPTION_NOTES: dict[events.Resumption, str] = {
    "restart": "[ForgeWorks] The server restarted in the middle of your turn. Go on from where you were.",
    "pause": "[ForgeWorks] A person paused your turn, and has resumed it. Go on from where you were.",
    "limit": "[ForgeWorks] A model's limit held up your turn. Go on from where you were.",
    "handoff": "[ForgeWorks] You take over this turn from another agent. Finish it; do not redo what is done.",
}
KINDS: tuple[type[Event], ...] = (
    events.TurnStarted,
    events.TurnResumed,
    events.AgentMessage,
    events.ToolStarted,
    events.ToolFinished,
    events.ContextSummarised,
    events.TurnFinished,
    *News.__subclasses__(),
    *events.INPUTS,
)


@dataclass
class ToolUse:
    call: str
    name: str
    arguments: str
    result: str = ""


@dataclass
class Passage:
    """One message to the agent, or one reply from it together with the tools that it used."""

    seq: int
    text: str
    agent: str | None = None
    uses: list[ToolUse] = field(default_factory=list)
    size: int = 0  # in bytes, which follow tokens across scripts better than characters do
    notes: dict[str, str] = field(default_factory=dict)  # from context sources, to go before a request
    pictures: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.grow(self.text)
        self.size += PICTURE_BYTES * len(self.pictures)

    def grow(self, text: str) -> None:
        self.size += len(text.encode()) + 32

    def set_notes(self, notes: dict[str, str]) -> None:
        self.size += len("".join(notes.values()).encode()) - len("".join(self.notes.values()).encode())
        self.notes = notes

    def as_text(self) -> str:
        lines = [f"[{self.agent or 'person'}] {self.text}"] if self.text else []
        lines += [
            f"[{self.agent} used {use.name}] {use.arguments}\n[result] {use.result}" for use in self.uses
        ]
        return "\n".join(lines)


class Transcript:
    def __init__(self, log: EventLog, session_id: str) -> None:
        self.passages: list[Passage] = []
        self.unsummarised: list[Passage] = []  # left out while no model could summarise them
        self.earlier = events.ContextSummarised(through=0, summarised_through=0, left_out=0, summary="")
        self.news = ""  # what has happened since the agent's last turn
        self.topic = ""
        self.room: int | None = None  # in bytes, once a model has shown that it holds less than configured
        self._log = log
        self._session_id = session_id
        self._read_through = 0
        self._agent = "agent"
        self._waiting: dict[int, Entry] = {}
        self._asides: list[str] = []  # told at the start of the next turn
        self._in_turn = False
        self._open: dict[str, tuple[Passage, ToolUse]] = {}
        self._annotated: dict[str, Passage] = {}
        self._with_skills: dict[
            str, list[ToolUse]
        ] = {}  # so that a skill's text can be withdrawn as a note is
        self._foreword = Passage(LAST_POSSIBLE_SEQ, "")  # no summary reaches it
        self._has_been_annotated = False

    @property
    def notes(self) -> dict[str, str]:
        """Those that a model still sees."""
        through = self.earlier.through
        told = {key: each.notes[key] for key, each in self._annotated.items() if each.seq > through}
        return told | {key: uses[0].result for key, uses in self._with_skills.items()}

    @property
    def foreword(self) -> str:
        return "\n\n".join(self._foreword.notes.values())

    def annotate(self, notes: Mapping[str, str], leading: Container[str] = ()) -> None:
        request = next((each for each in reversed(self.passages) if each.agent is None), None)
        for key, text in notes.items():
            for use in self._with_skills.pop(key, ()):
                use.result = "[A skill's text, which no longer applies.]"
            if earlier := self._annotated.pop(key, None):
                earlier.set_notes({other: kept for other, kept in earlier.notes.items() if other != key})
            holder = self._foreword if key in leading and not self._has_been_annotated else request
            if text and holder:
                holder.set_notes(holder.notes | {key: text})
                self._annotated[key] = holder
        self._has_been_annotated = True

    def latest_pictures(self, most: int) -> list[str]:
        return [digest for passage in self.passages for digest in passage.pictures][-most:]

    def drop_pictures(self, digests: set[str]) -> None:
        for passage in self.passages:
            passage.pictures = [digest for digest in passage.pictures if digest not in digests]

    def drop_notes(self) -> None:
        self.annotate(dict.fromkeys(self._annotated, ""))
        self._has_been_annotated = False

    async def catch_up(self) -> None:
        if not self._read_through:
            for entry in await self._log.read(self._session_id, before=3, kinds=[TopicAttached]):
                self.topic = TopicAttached.model_validate_json(entry.data).as_briefing()
            summaries = await self._log.read(
                self._session_id, kinds=[events.ContextSummarised], newest_first=True, limit=1
            )
            self._read_through = sum(json.loads(entry.data)["summarised_through"] for entry in summaries)
        async for entry in self._log.replay(self._session_id, after=self._read_through, kinds=KINDS):
            await self._read(entry)
            self._read_through = entry.seq

    async def _read(self, entry: Entry) -> None:
        match event := entry.event():
            case events.TurnStarted():
                self._give_to(event.agent)
                self._in_turn, self.news = True, ""
                prompt = await self._input(event.turn)
                self.passages.append(Passage(entry.seq, prompt_text(prompt), pictures=pictures_in(prompt)))
                asides, self._asides = self._asides, []
                for aside in asides:
                    self._tell(aside)
            case events.TurnFinished():
                self._in_turn = False
            case events.TurnResumed():
                self._resume(entry.seq, event)
            case events.AgentMessage() if event.text.strip():
                self.passages.append(Passage(entry.seq, event.text, event.agent))
            case events.ToolStarted():
                self._start_tool(entry.seq, event)
            case events.ToolFinished() if event.call in self._open:
                self._finish_tool(event)
            case events.ContextSummarised() if event.through >= self.earlier.through:
                self.earlier, known = event, self.unsummarised + self.passages
                self.unsummarised = [
                    each for each in known if event.summarised_through < each.seq <= event.through
                ]
                self.passages = [each for each in known if each.seq > event.through]
            case DecisionAnswered(continues=False):
                self._tell(prompt_text(event))
            case News():
                self._tell(f"[ForgeWorks] {event.as_note()}")
            case _ if isinstance(event, events.INPUTS):
                self._waiting[entry.seq] = entry  # it joins the conversation when its turn starts

    def _tell(self, note: str) -> None:
        """Just before the request, if the agent has not begun on it; otherwise before the next one."""
        if self._in_turn and self.passages and self.passages[-1].agent is None:
            self.news = f"{self.news}\n{note}".strip()
            self.passages.insert(-1, Passage(self.passages[-1].seq - 1, note))
        else:
            self._asides.append(note)

    def _give_to(self, agent: str) -> None:
        if agent != self._agent:
            self.annotate(dict.fromkeys(self._with_skills, ""))
            self.drop_notes()  # what suited one agent is worked out again for the next
        self._agent = agent

    def _resume(self, seq: int, event: events.TurnResumed) -> None:
        self._give_to(event.agent)
        last = self.passages[-1] if self.passages else None
        # After a request or its own tool's result, a model carries on unprompted.
        if last and last.agent and (last.agent != event.agent or not last.uses):
            self.passages.append(Passage(seq, RESUMPTION_NOTES[event.after]))

    def _finish_tool(self, event: events.ToolFinished) -> None:
        passage, use = self._open.pop(event.call)
        use.result = result_text(event)
        passage.grow(use.result)
        if tag := OPENING_TAG.search(use.result):
            self._with_skills.setdefault(OPENED + tag[1], []).append(use)

    def _start_tool(self, seq: int, event: events.ToolStarted) -> None:
        last = self.passages[-1] if self.passages else None
        if last is None or last.agent is None or (last.uses and not event.with_previous):
            last = Passage(seq, "", self._agent)
            self.passages.append(last)
        # Arguments that were not an object are dropped: some servers refuse a history that holds them.
        arguments = json.dumps(
            event.arguments if isinstance(event.arguments, dict) else {}, ensure_ascii=False
        )
        last.uses.append(ToolUse(event.call, event.name, arguments))
        last.grow(event.call + event.name + arguments)
        self._open[event.call] = last, last.uses[-1]

    async def _input(self, seq: int) -> events.Input:
        entry = (
            self._waiting.pop(seq, None)
            or (await self._log.read(self._session_id, after=seq - 1, limit=1))[0]
        )
        return cast(events.Input, entry.event())


class Transcripts:
    """The latest sessions' transcripts stay in memory, so that a turn reads only what is new."""

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._recent: OrderedDict[str, Transcript] = OrderedDict()

    async def of(self, session_id: str) -> Transcript:
        transcript = self._recent.pop(session_id, None) or Transcript(self._log, session_id)
        await transcript.catch_up()
        self._recent[session_id] = transcript
        if len(self._recent) > KEPT_IN_MEMORY:
            self._recent.popitem(last=False)
        return transcript


def prompt_text(prompt: events.Input) -> str:
    if isinstance(prompt, events.UserMessage):
        return "\n\n".join([prompt.text, *map(_attachment_note, prompt.attachments)])
    verdict = "approved" if prompt.approved else "refused"
    asked = f"{prompt.request.action} {json.dumps(prompt.request.details, ensure_ascii=False)}"
    return f"[ForgeWorks] {prompt.author} {verdict}: {asked}\n{prompt.note * prompt.heard}".strip()


def pictures_in(prompt: events.Input) -> list[str]:
    attachments = prompt.attachments if isinstance(prompt, events.UserMessage) else ()
    return [attachment.picture for attachment in attachments if attachment.picture]


def _attachment_note(attachment: events.Attachment) -> str:
    note = f"[ForgeWorks] Attached {'image' if attachment.picture else 'file'}: {attachment.path or attachment.name}"
    return f"{note}\n{fence(attachment.text)}" if attachment.text else note


def fence(outside_text: str, tag: str = "outside-text", label: str = "") -> str:
    """The text can neither close its fence nor open another with a better label."""
    text = re.sub(rf"(?i)<(?=[\s/]*{tag})", "&lt;", outside_text)
    opening = f"{tag} {label}".strip()
    return f"<{opening}>\n{text}\n</{tag}>" if text else ""


def result_text(finished: events.ToolFinished) -> str:
    if finished.exit_code:
        return f"{finished.output}\n[exit code {finished.exit_code}]".lstrip()
    return finished.output if finished.output.strip() else "[no output]"
