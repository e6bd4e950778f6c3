"""A session's log as rounds: what was asked, and the words with which the turn ended."""

import re
from dataclasses import dataclass

from pydantic import BaseModel

from forgeworks.core.events.event import Entry, Event
from forgeworks.core.redaction import mask_lookalikes
from forgeworks.core.translations import Language
from forgeworks.guards.decisions import DecisionAnswered
from forgeworks.knowledge.search.words import words
from forgeworks.sessions import events
from forgeworks.sessions.outputs import shorten

LONGEST_REQUEST, LONGEST_REPLY = 1_000, 3_500
FEWEST_LETTERS = 16  # about three words, in a way that holds for scripts with no spaces too
BRIEF_REPLY = 300
COURTESY = re.compile(
    r"h(i|ey|ello)|thanks?|thx|cheers|(good)?bye|morning|afternoon|evening"
    r"|oi|ola|obrigad[oa]|valeu|tchau|dia|tarde|noite"
)
FILLER = re.compile(
    r"ok(ay)?|yes|good|great|nice|cool|perfect|understood|much|lot"
    r"|sim|bo[am]|bem|tudo|otimo|perfeito|beleza|blz|certo|entendi(do)?"
)
ASKS_OR_ANSWERS = re.compile(r"(?i)\?|\b(yes|not?|sim|n[aã]o)\b")
TAKES_THANKS = re.compile(r"(?i)(you(.re| are) (very )?welcome|my pleasure|(de|por) nada|disponha)\b")
KINDS: tuple[type[Event], ...] = (
    *events.INPUTS,
    events.TurnStarted,
    events.TurnResumed,
    events.AgentMessage,
    events.ToolStarted,
    events.ExecutionFailed,
    events.TurnFinished,
)


class Request(BaseModel):
    author: str
    text: str
    language: Language
    key: str | None


@dataclass(frozen=True)
class Round:
    turn: int
    request: Request
    agent: str
    reply: str
    used_tools: bool
    ended_on_a_tool: bool
    failure: str
    ending: events.TurnFinished

    @property
    def concludes(self) -> bool:
        """Whether it has a result. A greeting or a word of thanks must not take the place of one."""
        if self.ending.outcome != "done" or not self.reply or self._is_pleasantry:
            return False
        return len("".join(_substance(f"{self.request.text} {self.reply}"))) >= FEWEST_LETTERS

    @property
    def leans_on_the_last(self) -> bool:
        """A brief answer to "Yes", "Why?" or thanks means little alone, and so does "Let me look"."""
        is_aside = self.ended_on_a_tool or self._takes_thanks or not _substance(self.request.text)
        return is_aside and len(self.reply) < BRIEF_REPLY

    @property
    def _takes_thanks(self) -> bool:
        return bool(TAKES_THANKS.match(self.reply))

    @property
    def _is_pleasantry(self) -> bool:
        if self.used_tools or len(self.reply) >= BRIEF_REPLY:
            return False
        request = self.request.text
        if ASKS_OR_ANSWERS.search(request):
            return is_courtesy(request)
        return _acknowledges(request) or (self._takes_thanks and len(_substance(request)) < 2)


class Rounds(BaseModel):
    """Reads a log in order, from any request on."""

    requests: dict[int, Request] = {}
    turn: int = 0
    agent: str = ""
    reply: str = ""
    used_tools: bool = False
    ended_on_a_tool: bool = False
    failure: str = ""

    @property
    def author(self) -> str:
        return self.requests[self.turn].author if self.turn in self.requests else ""

    def take(self, entry: Entry, event: Event) -> Round | None:
        match event:
            case events.UserMessage():
                self._asked(entry.seq, event.author, event.text, event)
            case DecisionAnswered(continues=True):
                verdict = f"{event.request.action}: {'approved' if event.approved else 'refused'}"
                self._asked(entry.seq, event.on_behalf_of, verdict, event)
            case events.TurnStarted() | events.TurnResumed():
                self.turn, self.agent = event.turn, event.agent
            case events.AgentMessage() if event.text.strip():
                self.reply, self.ended_on_a_tool = _kept(event.text, LONGEST_REPLY), False
            case events.ToolStarted():
                self.used_tools = self.ended_on_a_tool = True
            case events.ExecutionFailed():
                self.failure = event.cause
            case events.TurnFinished():
                return self._ended(event)
        return None

    def _asked(self, seq: int, author: str, text: str, prompt: events.Input) -> None:
        text = _kept(text, LONGEST_REQUEST)
        self.requests[seq] = Request(author=author, text=text, language=prompt.language, key=prompt.key)

    def _ended(self, ending: events.TurnFinished) -> Round | None:
        request = self.requests.pop(ending.turn, None)
        told = (self.agent, self.reply, self.used_tools, self.ended_on_a_tool, self.failure)
        self.reply, self.used_tools, self.ended_on_a_tool, self.failure = "", False, False, ""
        return Round(ending.turn, request, *told, ending) if request else None


def is_courtesy(text: str) -> bool:
    return not _substance(text) and any(map(COURTESY.fullmatch, words(text)))


def _acknowledges(text: str) -> bool:
    """As "ok" and an emoji do. "Do it" has only stop words, and a message with no text has a file."""
    return not _substance(text) and bool(words(text) or (text and not any(map(str.isalpha, text))))


def _substance(text: str) -> list[str]:
    return [word for word in words(text) if not (COURTESY.fullmatch(word) or FILLER.fullmatch(word))]


def _kept(text: str, length: int) -> str:
    return shorten(mask_lookalikes(text.strip()), length)
