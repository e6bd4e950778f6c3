#!/usr/bin/env python3
"""The ForgeWorks terminal client: one file for Python 3.9+, standard library only. Start with `fwx --help`.

A command is a function under `@command`. Its messages and help need lines in PORTUGUESE, at the end.
Modules that few commands need are imported where they are used, so that the others start sooner.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import sys
import time
from collections import Counter
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import cache, partial
from itertools import islice, starmap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Callable, Container, Iterable, Iterator, Sequence
    from contextlib import AbstractContextManager
    from http.client import HTTPResponse
    from pathlib import Path
    from typing import Any, NoReturn, TextIO

    Json = dict[str, Any]
    Argument = tuple[str, str, dict[str, Any]]
    Action = Callable[[Namespace], None]

DEFAULT_URL = "http://127.0.0.1:8700"
FAILED, USAGE, SIGNED_OUT, UNREACHABLE, NO_VERDICT, INTERRUPTED, PIPE_CLOSED = 1, 2, 3, 4, 5, 130, 141
CONNECT_SECONDS, ANSWER_SECONDS = 10, 60
SILENCE_SECONDS = 15  # a live stream has a heartbeat every 10
RECONNECT_SECONDS = 15 * 60
PATCHES_AT_ONCE = 4
LONGEST_LOG_LINE = 500
REACH, PUBLISH, USE_SKILL, RECIPE_STEP = "network.reach", "publish", "skill.use", "recipe.step"


class Failure(Exception):
    def __init__(self, message: str, exit_code: int = FAILED) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class Outage(Failure):
    """The same request may work in a moment."""


class Missing(Failure):
    """What was asked for is not there, or is not this person's to see."""


class Answer(dict[str, "Any"]):
    """An object from the server, so that a field it lacks is told apart from a bug of ours."""

    def __missing__(self, field: str) -> NoReturn:
        raise not_understood(field)


def not_understood(field: str) -> Failure:
    cause = _("The server's answer was not understood ({field}).", field=field)
    return Failure(f"{cause} {_('Check the address, or download its own client from /fwx.')}", UNREACHABLE)


# Language


@cache
def language() -> str:
    locale = os.getenv("LC_ALL") or os.getenv("LC_MESSAGES") or os.getenv("LANG") or ""
    return "pt-BR" if locale.startswith("pt") else "en"


@cache
def portuguese() -> dict[str, str]:
    return dict(re.findall(r"^(\S.*?)\s+=> (.+)$", PORTUGUESE, re.MULTILINE))


def _(text: str, /, **values: object) -> str:
    text = text if language() == "en" else portuguese().get(text, text)
    return text.format(**values) if values else text


# The terminal

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"
COLOURS = {"ok": GREEN, "passed": GREEN, "running": CYAN, "waiting": YELLOW}
COLOURS |= dict.fromkeys(("failed", "timed_out", "refused"), RED)
CONTROLS = {
    code: ascii(chr(code))[1:-1]
    for codes in (range(9), range(11, 32), range(127, 160), range(0x202A, 0x202F), range(0x2066, 0x206A))
    for code in codes
}


def harmless(text: str) -> str:
    """Spell out whatever a terminal would obey, and the marks that reorder text."""
    return text.replace("\r\n", "\n").translate(CONTROLS)


def one_line(value: object) -> str:
    return harmless(re.sub(r"\s*[\n\t]\s*", " ", "-" if value is None else str(value)))


def width(text: str) -> int:
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(letter) else 1 + (east_asian_width(letter) in "WF") for letter in text)


def fit(text: str, room: int) -> str:
    if width(text) <= room:
        return text
    text = text[:room]
    while text and width(text) > room - 3:
        text = text[:-1]
    return text + "..."


class Output:
    """All text leaves through here, made harmless, and at once."""

    passing = ""  # what erases the passing line, while there is one

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.mid_line = False
        self.is_terminal = stream.isatty()
        self._coloured = self.is_terminal and not os.getenv("NO_COLOR") and os.getenv("TERM") != "dumb"

    @property
    def columns(self) -> int:
        return (self.is_terminal and os.get_terminal_size(self.stream.fileno()).columns) or 200

    def write(self, text: str, colour: str = "") -> None:
        if not text:
            return
        self._erase_passing()
        self.mid_line = not text.endswith("\n")
        self._send(f"\033[{colour}m{harmless(text)}\033[m" if colour and self._coloured else harmless(text))

    def line(self, text: str = "", colour: str = "") -> None:
        self.fresh_line()
        self.write(text, colour)
        self.write("\n")

    def content(self, text: str) -> None:
        """A file or a patch, which only a terminal needs to be kept safe from."""
        if self.is_terminal:
            self.write(text)
            self.fresh_line()
        else:
            self.stream.buffer.write(text.encode())
            self.stream.flush()

    def fresh_line(self) -> None:
        self._erase_passing()
        for other in (out, err):
            if other.mid_line and os.path.sameopenfile(self.stream.fileno(), other.stream.fileno()):
                other.write("\n")

    def in_passing(self, text: str) -> None:
        """On a terminal, a line that the next output replaces."""
        if self.is_terminal:
            self.fresh_line()
            self.write(text := fit(text, self.columns - 1), DIM)
            self.mid_line, Output.passing = False, f"\r{' ' * width(text)}\r"

    def _erase_passing(self) -> None:
        if self.is_terminal and Output.passing:
            self._send(Output.passing)
            Output.passing = ""

    def _send(self, text: str) -> None:
        self.stream.buffer.write(text.encode(self.stream.encoding, "replace"))
        self.stream.flush()


out, err = Output(sys.stdout), Output(sys.stderr)


def print_json(value: object, indent: int | None = 2) -> None:
    out.line(json.dumps(value, indent=indent))


def report(args: Namespace, value: object, text: str, colour: str = "") -> None:
    print_json(value) if args.json else out.line(text, colour)


def report_facts(args: Namespace, value: object, facts: Json) -> None:
    print_json(value) if args.json else table(fact for fact in facts.items() if fact[1])


def table(rows: Iterable[Sequence[object]], headed: bool = False, dimmed: Container[int] = ()) -> None:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells)]
    for number, row in enumerate(cells):
        colour = BOLD if headed and number == 0 else DIM if number in dimmed else ""
        for cell, room in zip(row[:-1], widths):
            out.write(cell + " " * (room - width(cell) + 2), colour or COLOURS.get(cell, ""))
        out.write(row[-1], colour)
        out.write("\n")


def tables(*sections: tuple[str, Iterable[Sequence[object]]]) -> None:
    """Those that have rows, each under its heads."""
    whole = ([heads.split(), *rows] for heads, rows in sections)
    for number, rows in enumerate(rows for rows in whole if rows[1:]):
        out.write("\n" if number else "")
        table(rows, headed=True)


def listing(
    args: Namespace, items: list[Json], heads: str, row: Callable[[Json], Sequence[object]], empty: str = ""
) -> None:
    if args.json:
        print_json(items)
    elif items:
        table([heads.split(), *map(row, items)], headed=True)
    else:
        err.line(empty)


def prompt(question: str, secret: bool = False) -> str:
    """Ask a person, or take the next line of a pipe."""
    if secret and sys.stdin.isatty():
        from getpass import getpass

        with suppress(EOFError, UnicodeError):
            return getpass(f"{question} ", sys.stderr)
    else:
        err.write(f"{question} " if sys.stdin.isatty() else "")
        if line := sys.stdin.buffer.readline():
            err.mid_line = False
            return os.fsdecode(line).rstrip("\r\n")
    raise Failure(_('No answer to "{question}" came on standard input.', question=question), USAGE)


def confirm(args: Namespace, question: str, otherwise: str) -> None:
    if not args.yes and prompt(question).strip().lower() not in ("y", "yes", "s", "sim"):
        raise Failure(otherwise)


def duration(seconds: int) -> str:
    for size, unit, part, part_unit in ((86400, "d", 3600, "h"), (3600, "h", 60, "m"), (60, "m", 1, "s")):
        if seconds >= size:
            return f"{seconds // size}{unit}{seconds % size // part:02}{part_unit}"
    return f"{seconds}s"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 1 else re.sub(r"0{1,2}$", "", f"${amount:.4f}")


def local_time(moment: str) -> str:
    from datetime import datetime

    return f"{datetime.fromisoformat(moment[:19] + '+00:00').astimezone():%Y-%m-%d %H:%M:%S}"


# The stored login


def config_path() -> Path:
    from pathlib import Path

    return Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config", "fwx", "config.json")


def read_config() -> dict[str, str]:
    try:
        config = json.loads(config_path().read_bytes())
        return {"url": address(config["url"]), "token": config.get("token", "").strip()}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, Failure):
        err.line(_("{path} cannot be read, so it is ignored.", path=config_path()), YELLOW)
        return {}


def write_config(**config: str) -> None:
    path = config_path()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    private_file(json.dumps(config, indent=2).encode() + b"\n", path.parent, ".tmp").replace(path)


def private_file(content: bytes, folder: Path | None, suffix: str) -> Path:
    from pathlib import Path
    from tempfile import NamedTemporaryFile

    with NamedTemporaryFile(prefix="fwx-", suffix=suffix, dir=folder, delete=False) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return Path(file.name)


def address(url: str) -> str:
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:.]+\])(:\d{1,5})?(/[\w./~%-]*)?", url, re.ASCII):
        raise Failure(
            _("{url} is not a server's address, such as {example}.", url=url, example=DEFAULT_URL), USAGE
        )
    return url.rstrip("/")


@cache
def server() -> Server:
    url, token = os.getenv("FWX_URL"), os.getenv("FWX_TOKEN", "").strip()
    stored = {} if url and token else read_config()
    url = address(url or stored.get("url") or DEFAULT_URL)
    token = token or (stored["token"] if stored.get("url") == url else "")
    if not re.fullmatch(r"[!-~]+", token):
        raise Failure(_("You are not signed in to {url}. Run: fwx login --url {url}", url=url), SIGNED_OUT)
    return Server(url, token)


# Requests


class Server:
    """Paths are under /api/v1/ unless they start with a slash. Redirects are never followed."""

    def __init__(self, url: str, token: str = "") -> None:
        self.url = url
        self.token = token

    def call(self, method: str, path: str, body: Json | bytes | None = None, *, slow: bool = False) -> Json:
        """`slow` is for what waits on a clone or a command, which the server's own limits end."""
        with self._open(method, path, body, "application/json", None if slow else ANSWER_SECONDS) as response:
            return {} if response.status == 204 else self._parse(response.read())

    def text(self, path: str) -> str:
        with self._open("GET", path, None, "text/plain", ANSWER_SECONDS) as response:
            return response.read().decode(errors="replace")

    def stream(self, path: str) -> Iterator[Json | None]:
        """Server-sent events, and None for each sign of life between them."""
        with self._open("GET", path, None, "text/event-stream", SILENCE_SECONDS) as response:
            if response.headers.get_content_type() != "text/event-stream":
                raise self._stranger()
            for line in response:
                is_whole_event = line.startswith(b"data:") and line.endswith(b"\n")
                yield self._parse(line[5:]) if is_whole_event else None

    @contextmanager
    def _open(
        self, method: str, path: str, body: Json | bytes | None, accept: str, patience: float | None
    ) -> Iterator[HTTPResponse]:
        from http.client import HTTPConnection, HTTPException, HTTPSConnection
        from urllib.parse import urlsplit

        target = urlsplit(self.url + (path if path.startswith("/") else f"/api/v1/{path}"))
        connect = HTTPSConnection if target.scheme == "https" else HTTPConnection
        headers = {"Accept": accept, "Accept-Language": language(), "Content-Type": "application/json"}
        headers |= {"User-Agent": "fwx"} | ({"Authorization": f"Bearer {self.token}"} if self.token else {})
        headers |= {"Content-Type": "application/octet-stream"} if isinstance(body, bytes) else {}
        content = as_utf8(json.dumps(body, ensure_ascii=False)) if isinstance(body, dict) else body
        try:
            with closing(connect(str(target.hostname), target.port or connect.default_port)) as connection:
                connection.timeout = CONNECT_SECONDS
                connection.connect()
                connection.sock.settimeout(patience)
                with suppress(ConnectionError):  # a refusal can come before a large body is through
                    connection.request(method, f"{target.path}?{target.query}".rstrip("?"), content, headers)
                response = connection.getresponse()
                if response.status >= 300:
                    raise self._refusal(response)
                yield response
        except (OSError, HTTPException, ValueError) as error:
            raise self._outage(getattr(error, "strerror", None) or error) from None

    def _refusal(self, response: HTTPResponse) -> Failure:
        status = f"HTTP {response.status}"
        if response.status < 400:
            moved = _("{url} redirects to {to}.", url=self.url, to=response.getheader("Location"))
            return Failure(f"{moved} {_('If you trust that address, sign in to it.')}", UNREACHABLE)
        if response.headers.get_content_type() != "application/problem+json":
            return self._outage(status) if response.status >= 500 else self._stranger(status)
        detail = str(self._parse(response.read()).get("detail", status))
        if response.status == 401 and self.token:
            ended = _("Your login has ended. Run: fwx login --url {url}", url=self.url)
            advice = _("The server does not accept FWX_TOKEN. Replace it, or unset it and run: fwx login")
            return Failure(advice if os.getenv("FWX_TOKEN") else ended, SIGNED_OUT)
        kind = Outage if response.status >= 500 else Missing if response.status == 404 else Failure
        return kind(detail, SIGNED_OUT if response.status == 401 else FAILED)

    def _parse(self, content: bytes) -> Json:
        with suppress(ValueError):
            if isinstance(value := json.loads(content, object_hook=Answer), dict):
                return value
        raise self._stranger()

    def _outage(self, reason: object) -> Outage:
        cause = _("Cannot reach {url}: {reason}.", url=self.url, reason=one_line(reason).strip()[:200])
        return Outage(f"{cause} {_('Check the address, and that the server is running.')}", UNREACHABLE)

    def _stranger(self, sign: str = "HTTP 200") -> Failure:
        return Failure(
            _("{url} does not answer as ForgeWorks does ({sign}).", url=self.url, sign=sign), UNREACHABLE
        )


def as_utf8(text: str) -> bytes:
    """Bytes that the locale could not decode are most often UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace").encode()


def with_query(path: str, query: Json) -> str:
    from urllib.parse import urlencode

    given = {name: as_utf8(str(value)) for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}"


def get(path: str, /, *, slow: bool = False, **query: object) -> Json:
    return server().call("GET", with_query(path, query), slow=slow)


def post(path: str, /, *, slow: bool = False, **body: object) -> Json:
    return server().call("POST", path, body, slow=slow)


def put(path: str, /, **body: object) -> Json:
    return server().call("PUT", path, body)


def amend(path: str, /, **fields: object) -> Json:
    return server().call("PATCH", path, {name: value for name, value in fields.items() if value is not None})


def remove(path: str) -> Json:
    return server().call("DELETE", path, slow=True)


def quoted(name: str) -> str:
    from urllib.parse import quote

    return quote(as_utf8(name))


def every(path: str, /, **query: Any) -> Iterator[Any]:
    """The items of a list, page after page."""
    while True:
        page = get(path, **query)
        if not all(isinstance(item, (dict, str)) for item in page["items"]):
            raise not_understood("items")
        yield from page["items"]
        if not page["next"]:
            return
        query["cursor"] = page["next"]


def follow(session: str, after: int) -> Iterator[Json]:
    """Each event past `after` once, across any number of connections."""
    alive_at, warned = time.monotonic(), False
    while True:
        try:
            for event in server().stream(f"sessions/{session}/events?after={after}"):
                if warned:
                    err.line(_("Connected again."), DIM)
                alive_at, warned = time.monotonic(), False
                if event and event["seq"] > after:
                    after = event["seq"]
                    yield event
        except Outage:
            if time.monotonic() - alive_at > RECONNECT_SECONDS:
                raise
            if not warned:
                err.line(_("The connection was lost. Trying again..."), YELLOW)
            warned = True
        time.sleep(min(0.2 + (time.monotonic() - alive_at) / 10, 5) if warned else 0.2)


# A conversation


class Narrator:
    """Tells events as a conversation: replies on standard output, all else on `aside`."""

    def __init__(self, session: str, aside: Output, as_json: bool = False) -> None:
        self._session = session
        self._aside = aside
        self._as_json = as_json
        self._streamed = False
        self._running: dict[str, str] = {}

    def tell(self, event: Json) -> None:
        if self._as_json:
            return print_json(event, indent=None)
        if handler := getattr(self, f"on_{event['kind']}", None):
            handler(event["data"])
        elif notice := notice_of(event["kind"], event["data"]):
            self._aside.line(one_line(notice), YELLOW)
        if self._running and not out.mid_line:
            self._aside.in_passing(f"  [...] {next(iter(self._running.values()))}")
        return None

    def on_user_message(self, data: Json) -> None:
        self._aside.line()
        self._aside.line(f"{data['author']}> " + data["text"].strip().replace("\n", "\n  "), BOLD)
        for attachment in data["attachments"]:
            self._aside.line(f"  + {attachment['name']}", DIM)

    def on_text_delta(self, data: Json) -> None:
        self._streamed = True
        out.write(data["text"])

    def on_agent_message(self, data: Json) -> None:
        out.write("" if self._streamed else data["text"])
        out.fresh_line()
        self._streamed = False

    def on_tool_started(self, data: Json) -> None:
        name, title = data["name"], data["title"]
        self._running[data["call"]] = one_line(title if title.split()[:1] == [name] else f"{name} {title}")

    def on_tool_finished(self, data: Json) -> None:
        exited = data["status"] in ("ok", "failed") and data.get("exit_code")
        status = _("exit {code}", code=exited) if exited else _(data["status"].replace("_", " "))
        label = f"  [{status}] "
        self._aside.fresh_line()
        self._aside.write(label, RED if exited else COLOURS.get(data["status"], YELLOW))
        title = self._running.pop(data["call"], "...")
        self._aside.write(fit(title, self._aside.columns - width(label) - 1) + "\n")

    def on_command_started(self, data: Json) -> None:
        self._running[data["call"]] = one_line(f"{data['author']}$ {data['command']}")

    def on_command_finished(self, data: Json) -> None:
        self.on_tool_finished(data | {"status": "cancelled" if data["stopped_by"] == "request" else "ok"})

    def on_execution_failed(self, data: Json) -> None:
        self._aside.line(data["cause"], RED)
        if data["next_step"]:
            self._aside.line(data["next_step"])

    on_workspace_unavailable = on_execution_failed

    def on_publish_failed(self, data: Json) -> None:
        self._aside.line(not_published(data), RED)

    def on_published(self, data: Json) -> None:
        self._aside.line(published(data), GREEN)

    def on_checkpoint_taken(self, data: Json) -> None:
        self._aside.line(checkpoint_line(data), DIM)

    def on_checkout_incomplete(self, data: Json) -> None:
        self._aside.line(_("{path} is not checked out. {cause} {next_step}", **data), YELLOW)

    def on_setup_finished(self, data: Json) -> None:
        if data["exit_code"]:
            self._aside.line(_("The set-up failed. To run it again: fwx setup {id}", id=self._session), RED)
        else:
            self._aside.line(_("The set-up is done."), DIM)

    def on_base_merged(self, data: Json) -> None:
        self._aside.line(one_line(merge_line(data)), YELLOW)

    def on_ci_observed(self, data: Json) -> None:
        self._aside.line(one_line(ci_line(data)), COLOURS.get(data["verdict"], YELLOW))

    def on_agent_switched(self, data: Json) -> None:
        notice = _("{author} switched from {from_agent} to {to_agent}.")
        notice = (notice if data["author"] else _("{to_agent} takes over from {from_agent}.")).format_map(
            data
        )
        self._aside.line(one_line(f"{notice} {data['reason']}").strip(), YELLOW)

    def on_turn_waiting(self, data: Json) -> None:
        until = data["until"] and _("Until {time}.", time=local_time(data["until"]))
        self._aside.line(_("Waiting: {reason}", reason=f"{data['reason']} {until or ''}".strip()), YELLOW)

    def on_turn_resumed(self, data: Json) -> None:
        notices = {
            "restart": _("The server restarted, and the turn goes on."),
            "limit": _("{agent} tries again after the limit."),
            "handoff": _("{agent} goes on with the same turn."),
            "pause": _("The turn goes on from where it was paused."),
        }
        self._streamed = False
        self._aside.line(notices.get(data["after"], notices["handoff"]).format_map(data), YELLOW)

    def on_phase_set(self, data: Json) -> None:
        notice = _("{author} set the phase: {phase}", author=data["author"], phase=data["phase"] or "auto")
        self._aside.line(notice, YELLOW)

    def on_decision_requested(self, data: Json) -> None:
        show_decision(self._aside, self._session, data["decision"], data["request"])

    def on_decision_answered(self, data: Json) -> None:
        self._aside.line(verdict(data["author"], data["approved"], data["request"]), YELLOW)

    def on_skill_used(self, data: Json) -> None:
        self._aside.line(one_line(_("{agent} uses the skill {skill}.", **data)), DIM)

    def on_recipe_step_started(self, data: Json) -> None:
        if data["recipe"]:
            self._aside.line(one_line(_("{recipe}, step {step} of {steps}: {skill}", **data)), BOLD)

    def on_recipe_finished(self, data: Json) -> None:
        if data["outcome"] != "done":
            self._aside.line(_("It ended at step {step}. {cause}", **data).strip(), RED)
        elif data["recipe"]:
            self._aside.line(_("The recipe {recipe} is done.", **data), GREEN)

    def on_turn_finished(self, data: Json) -> None:
        self._running.clear()
        if data["outcome"] == "cancelled":
            self._aside.line(_("The turn was cancelled."), YELLOW)
        if data.get("cost_usd"):
            self._aside.line(_("This turn cost {cost}.", cost=dollars(data["cost_usd"])), DIM)


def notice_of(kind: str, data: Json) -> str:
    notices = {
        "session_renamed": _("{author} renamed the session: {title}"),
        "session_paused": _("{author} paused the session."),
        "session_resumed": _("{author} resumed the session."),
        "session_finished": _("{author} finished the session."),
        "subscription_used": _("{agent} runs on {author}'s subscription, so only they can execute here."),
        "turn_proceeding": _("The wait is over."),
        "context_summarised": _("Earlier messages were summarised to make room."),
        "cancel_requested": _("{author} asked to cancel."),
        "checkpoint_failed": _("No checkpoint was taken: {cause}"),
        "checkpoint_restored": _("{author} restored checkpoint {number}; checkpoint {undo} undoes that."),
        "review_commented": _("{author} commented on {path}:{line}: {text}"),
        "decision_voided": _("{decision} no longer waits for an answer. {reason}"),
    }
    return notices.get(kind, "").format_map(data)


def checkpoint_line(checkpoint: Json) -> str:
    return one_line(_("Checkpoint {number} (files changed: {files}). {note}", **checkpoint)).strip()


def merge_line(merge: Json) -> str:
    line = _("Merged {branches}.", branches=", ".join(merge["merged"]))
    conflicts = _("Not committed, because of conflicts in: {paths}", paths=", ".join(merge["conflicts"]))
    return f"{line} {conflicts}" if merge["conflicts"] else line


def ci_line(ci: Json) -> str:
    lines = {
        "passed": _("CI passed on {commit:.12}."),
        "failed": _("CI failed on {commit:.12}: {failing}."),
        "pending": _("CI is still running on {commit:.12}."),
        "none": _("CI has no result for {commit:.12}: nothing was checked."),
    }
    failing = ", ".join(check["name"] for check in ci["checks"] if check["state"] == "failed")
    line = lines.get(ci["verdict"], _("CI could not be read.")).format(commit=ci["commit"], failing=failing)
    return f"{line} {ci['note']}".strip()


def published(push: Json) -> str:
    return f"{_('Published {commit:.12} to {branch}.', **push)} {push['url'] or ''}".strip()


def not_published(failure: Json) -> str:
    return _("Publishing failed: {cause} {next_step}", **failure).strip()


def gist(request: Json) -> str:
    gists = {
        REACH: _("reach {host}"),
        PUBLISH: _("publish {commit:.12} to {branch}"),
        USE_SKILL: _("use the skill {skill} in this session"),
        RECIPE_STEP: _("step {step} of the recipe {recipe}"),
    }
    action = request["action"]
    return one_line(gists[action].format_map(request["details"]) if action in gists else action)


def verdict(author: str, approved: bool, request: Json) -> str:
    notice = _("{author} approved: {what}") if approved else _("{author} refused: {what}")
    return notice.format(author=author, what=gist(request))


def show_details(output: Output, request: Json) -> None:
    """In full, since this is what a person agrees to. A value's own lines cannot pass for a field."""
    action, details = request["action"], request["details"]
    for name, value in (
        {} if action == REACH else proposal(details) if action == PUBLISH else details
    ).items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        output.line(f"  {one_line(name)}: " + text.replace("\n", "\n    | "))


def proposal(details: Json) -> Json:
    opening = details["base_branch"] and _("a new one into {base_branch}, if this is on GitHub", **details)
    facts = {
        _("Commit"): details["commit"],
        _("Commits"): "".join(f"\n{subject}" for subject in details["commits"]),
        _("Commits in all"): details["commit_count"] > len(details["commits"])
        and str(details["commit_count"]),
        _("Files changed"): str(details["files"]),
        _("Also pushed (added, then deleted)"): ", ".join(details["only_in_history"]),
        _("Destination"): _("branch {branch} of {to}", to=details["fork"] or details["remote"], **details),
        _("Pull request"): _("updates #{pull_request}", **details) if details["pull_request"] else opening,
    }
    if not details["pull_request"]:
        facts |= {_("Title"): details["title"], _("Description"): details["body"]}
    return {name: value for name, value in facts.items() if value}


def show_decision(output: Output, session: str, decision: str, request: Json) -> None:
    output.line(_("Waiting for approval: {what}", what=gist(request)), YELLOW)
    show_details(output, request)
    if request["action"] == PUBLISH:
        if left := request["details"]["uncommitted"]:
            output.line(
                _("Uncommitted files stay behind: {count}. See: fwx git {id}", count=left, id=session), YELLOW
            )
        output.line(_("To read it: {command}", command=f"fwx diff {session} --decision {decision}"))
        commenting = f'fwx comment {session} PATH:LINE "..." --decision {decision}'
        output.line(_("To comment: {command}", command=commenting))
    options = "[--project | --refuse]" if request["action"] == REACH else "[--refuse]"
    output.line(_("To answer: {command}", command=f"fwx approve {session} {decision} {options}"))


# Declaring commands

COMMANDS: dict[str, tuple[Action, str, Sequence[Argument], str]] = {}
TOPICS: dict[int, str] = {}  # by the position of their first command


def topic(title: str) -> None:
    TOPICS[len(COMMANDS)] = title


def command(name: str, summary: str, *arguments: Argument, example: str = "") -> Callable[[Action], Action]:
    """`name` may be two words. An argument named `words` also takes all that follows `--`."""

    def register(action: Action) -> Action:
        COMMANDS[name] = action, summary, arguments, example
        return action

    return register


def arg(name: str, about: str, **options: Any) -> Argument:
    return name, about, options


def flag(name: str, about: str) -> Argument:
    return arg(name, about, action="store_true")


def session_id(text: str) -> str:
    if not re.fullmatch(r"[\w-]+", text, re.ASCII):
        raise argparse.ArgumentTypeError(_('"{text}" is not a session id; fwx ls lists them', text=text))
    return text


def count(text: str, least: int = 1) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", text) or int(text) < least:
        raise argparse.ArgumentTypeError(_("give a whole number, {least} or more", least=least))
    return int(text)


def github_number(text: str) -> int:
    return count(text.removeprefix("#"))


def place(text: str) -> tuple[str, int]:
    if not (found := re.fullmatch(r"(?:\./)?(.+):([0-9]+)", text, re.DOTALL)):
        raise argparse.ArgumentTypeError(_("give a file and a line, such as src/app.py:12"))
    return found[1], count(found[2])


def amount(text: str) -> str:
    if not re.fullmatch(r"[0-9]{1,9}([.,][0-9]{1,2}|\.[0-9]{1,6})?", text):
        raise argparse.ArgumentTypeError(_("give an amount in dollars, such as 20 or 0.50"))
    return text.replace(",", ".")


def cap(text: str) -> str | None:
    return None if text == "none" else amount(text)


def expiry(text: str) -> str:
    if days := re.fullmatch(r"([0-9]{1,4})d", text):
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + int(days[1]) * 86400))
    if not re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        raise argparse.ArgumentTypeError(_("give days or a date, such as 90d or 2030-12-31"))
    return text


def skill_name(text: str) -> str:
    if not re.fullmatch(r"\w[^/]*", text):
        raise argparse.ArgumentTypeError(_('"{text}" is not a skill; fwx skills lists them', text=text))
    return text


def file_text(name: str) -> str:
    from pathlib import Path

    try:
        return Path(name).read_bytes().decode(errors="replace")
    except OSError as error:
        raise argparse.ArgumentTypeError(f"{name}: {error.strerror}") from None


SESSION = arg("session", "the session's id", metavar="ID", type=session_id)
JSON = flag("--json", "print JSON")
PROJECT = arg("project", "the project's name", metavar="PROJECT")
KEY = arg("key", "an id or a name from fwx keys", metavar="KEY")
AGENT = arg("agent", "a name from fwx subscription", metavar="AGENT")
LIVE_JSON = flag("--json", "print JSON; live events come one to a line")
NO_FOLLOW = flag("--no-follow", "return as soon as the message is stored")
YES = flag("--yes", "do not ask first")
DECISION = arg("--decision", "in what this request would publish, rather than in the checkout")
SEND = flag("--send", "give every unsent comment to the agent, and follow its turn")
STOP = flag("--stop", "stop it")
LOG = flag("--log", "print what it has logged")


topic("Your account")


@command(
    "login",
    "Sign in, and keep a token (never the password)",
    arg("--url", "the server's address (default: the last one used, or http://127.0.0.1:8700)"),
    arg("--username", "your username; asked for if left out"),
    example="--url https://forge.example.com",
)
def login(args: Namespace) -> None:
    door = Server(address(args.url or os.getenv("FWX_URL") or read_config().get("url") or DEFAULT_URL))
    door.call("GET", "/healthz")  # a wrong address should not cost a password
    if not re.match(r"https:|http://(localhost|127[\d.]+|\[::1\])(:|/|$)", door.url):
        err.line(_("{url} is not encrypted: the network can read your password.", url=door.url), YELLOW)
    username = args.username or prompt(_("Username:"))
    body = {"username": username, "password": prompt(_("Password:"), secret=True)}
    write_config(url=door.url, token=door.call("POST", "/api/login", body)["token"])
    out.line(_("Signed in to {url} as {username}.", url=door.url, username=username))
    if os.getenv("FWX_TOKEN"):
        err.line(_("FWX_TOKEN is set, and is used in place of this login."), YELLOW)


@command("logout", "End this login, here and on the server")
def logout(args: Namespace) -> None:
    door = server()
    try:
        post("/api/logout")
    except Failure as failure:
        if failure.exit_code != SIGNED_OUT:
            err.line(_("The server could not end the login, so its token is valid until it expires."), YELLOW)
            raise
    finally:
        if read_config() == {"url": door.url, "token": door.token}:
            write_config(url=door.url)
    out.line(_("Signed out."))


@command("whoami", "Show who you are signed in as, and where", JSON)
def whoami(args: Namespace) -> None:
    person = get("me") | {"url": server().url}
    role = f" ({_('administrator')})" if person["is_admin"] else ""
    report(args, person, _("{name} at {url}", name=person["username"] + role, url=person["url"]))


@command("passwd", "Change your password")
def passwd(args: Namespace) -> None:
    get("me")
    current, new = prompt(_("Current password:"), secret=True), prompt(_("New password:"), secret=True)
    if sys.stdin.isatty() and prompt(_("New password again:"), secret=True) != new:
        raise Failure(_("The two differ, so nothing was changed."))
    post("me/password", current=current, new=new)
    out.line(_("The password is changed, and your other logins have ended."))


@command("keys", "List API keys", JSON, example="--json\ncreate --help")
def keys(args: Namespace) -> None:
    def row(key: Json) -> Sequence[object]:
        ends = _("revoked") if key["revoked_at"] else key["expires_at"] and local_time(key["expires_at"])
        return key["id"], key["name"], key["owner"], ",".join(key["scopes"]), ends

    heads, empty = _("ID NAME OWNER SCOPES EXPIRES"), _("No API keys. To make one: fwx keys create")
    listing(args, list(every("keys")), heads, row, empty)


@command(
    "keys create",
    "Make an API key, and print its secret this once",
    arg("name", "what the key is for", metavar="NAME"),
    arg(
        "--scope",
        "leitura (read), chat, conhecimento, decisoes, projetos, ambientes or admin; repeat for more",
        action="append",
        required=True,
    ),
    arg("--expires", "days or a date (UTC), such as 90d or 2030-12-31", metavar="WHEN", type=expiry),
    arg("--cap", "the most that it may spend in a month", metavar="USD", type=cap),
    JSON,
    example="shop --scope chat --cap 20\nci --scope leitura,admin --expires 90d",
)
def create_key(args: Namespace) -> None:
    scopes = ",".join(args.scope).replace(",", " ").split()
    key = post("keys", name=args.name, scopes=scopes, expires_at=args.expires, monthly_cap_usd=args.cap)
    report(args, key, key["secret"])
    err.line(_("Keep it now: it is not shown again. To end it: fwx keys revoke {id}", id=key["id"]), DIM)


@command("keys revoke", "End an API key at once", KEY)
def revoke_key(args: Namespace) -> None:
    remove(key_path(args.key))
    out.line(_("Revoked {key}.", key=args.key))


def key_path(given: str) -> str:
    found = [key for key in every("keys") if given in (key["id"], key["name"]) and not key["revoked_at"]]
    if len(found) != 1:
        raise Failure(_("{key} does not name exactly one key in use. Give an id from: fwx keys", key=given))
    return f"keys/{found[0]['id']}"


@command("subscription", "List the agents that can run on your own login", JSON, example="add claude-code")
def subscriptions(args: Namespace) -> None:
    offers = list(every("me/subscriptions"))
    if args.json:
        return print_json(offers)
    for offer in offers:
        out.line(f"{offer['agent']}: {_('connected') if offer['connected'] else _('not connected')}", BOLD)
        show_offer(out, offer)
    return err.line(_("To connect one: fwx subscription add AGENT"), DIM)


def show_offer(output: Output, offer: Json) -> None:
    output.line(f"  {offer['how_to']}")
    output.line("  " + _("The vendor's terms apply: {terms}", terms=offer["terms"]))


@command(
    "subscription add",
    "Store your own login to an agent, from a file, a pipe or a hidden prompt",
    AGENT,
    arg("--file", "a file with the login", metavar="FILE", type=file_text),
    example="claude-code\ngemini --file ~/.gemini/oauth_creds.json",
)
def add_subscription(args: Namespace) -> None:
    offers = {offer["agent"]: offer for offer in every("me/subscriptions")}
    if args.agent not in offers:
        raise Failure(_("Choose one of: {names}.", names=", ".join(offers)), USAGE)
    show_offer(err, offers[args.agent])
    err.line("  " + _("A session that runs on it is then yours alone: nobody else can execute in it."))
    put(f"me/subscriptions/{quoted(args.agent)}", login=login_from(args.file))
    out.line(_("Connected {agent}. Sessions started with --shared never use it.", agent=args.agent))


def login_from(file: str | None) -> str:
    if file is not None:
        return file
    if sys.stdin.isatty():
        return prompt(_("Login (hidden; for several lines, use --file):"), secret=True)
    return os.fsdecode(sys.stdin.buffer.read())


@command("subscription remove", "Forget your login to an agent", AGENT)
def remove_subscription(args: Namespace) -> None:
    remove(f"me/subscriptions/{quoted(args.agent)}")
    out.line(_("Removed {name}.", name=args.agent))


topic("Sessions")


@command(
    "start",
    "Start a session, and print its id",
    arg("--project", "a name from fwx projects, or __free__ for a private chat", required=True),
    arg("--pr", "work on this pull request's branch", metavar="N", type=github_number),
    arg("--issue", "work on this issue, on a new branch", metavar="N", type=github_number),
    arg("--objective", "what the session is for", default=""),
    arg("--agent", "a name from fwx agents, or auto (default: the first; auto if you have a subscription)"),
    flag("--shared", "for several people, so nobody's subscription is used in it"),
    JSON,
    example='--project acme/portal --objective "Fix the login form"\n--project acme/portal --pr 145',
)
def start(args: Namespace) -> None:
    about = {"objective": args.objective, "pr": args.pr, "issue": args.issue}
    session = post("sessions", project=args.project, agent=args.agent, shared=args.shared, **about)
    report(args, session, session["id"])
    with suppress(Failure):  # a key may start a session and yet not read
        for agent in every("agents"):
            if agent["name"] == session["agent"] and not agent["ready"]:
                err.line(_("{name} cannot work yet: {obstacle}", **agent), YELLOW)
    err.line(_('Next: fwx ask {id} "..."', id=session["id"]), DIM)


@command(
    "ls",
    "List sessions, newest first",
    arg("--project", "only this project's"),
    arg("--state", "only those that are new, running, waiting, idle, failed, paused or finished"),
    arg("-q", "only those with these words in their title, project, branch or author", metavar="WORDS"),
    arg("--limit", "at most this many (default: all)", metavar="N", type=count),
    JSON,
    example="--state running",
)
def ls(args: Namespace) -> None:
    found = every(
        "sessions", project=args.project, state=args.state, q=args.q, limit=min(args.limit or 500, 500)
    )

    def row(session: Json) -> Sequence[object]:
        course = session["state"], session["phase"], duration(session["duration_seconds"])
        wait = session["waiting_for"] and f"[{_('Waiting: {reason}', reason=session['waiting_for'])}] "
        title = fit((wait or "") + session["title"], max(out.columns - 90, 24))
        return (
            session["id"],
            *course,
            dollars(session["cost_usd"]),
            session["project"],
            agent_of(session),
            title,
        )

    heads = _("ID STATE PHASE DURATION COST PROJECT AGENT TITLE")
    listing(args, list(islice(found, args.limit)), heads, row, _("No sessions. To begin one: fwx start"))


def agent_of(session: Json) -> str:
    name: str = session["agent"]
    return f"auto:{name}" if session["auto"] and name != "auto" else name


@command("status", "Show one session in detail", SESSION, JSON)
def status(args: Namespace) -> None:
    session = get(f"sessions/{args.session}")
    facts = {
        _("Session"): session["id"],
        _("Title"): session["title"],
        _("Objective"): session["objective"] != session["title"] and session["objective"],
        _("State"): session["state"],
        _("Phase"): session["phase"],
        _("Waiting"): session["waiting_for"]
        or (session["state"] == "waiting" and f"fwx approve {session['id']}"),
        _("Queued"): session["queued"],
        _("Project"): session["project"],
        _("Branch"): session["branch"] and f"{session['branch']} ({session['checkout']})",
        _("Pull request"): session["pull_request"] and f"#{session['pull_request']}",
        _("Issue"): session["issue"] and f"#{session['issue']}",
        _("Checkpoint"): session["checkpoint"],
        _("Agent"): agent_of(session),
        _("Executed in"): session["executed_in"] and f"{session['executed_in']} ({session['worker']})",
        _("Reserved for"): session["reserved_for"],
        _("Started"): f"{local_time(session['created_at'])}, {session['author']}",
        _("Duration"): duration(session["duration_seconds"]),
        _("Usage"): _("calls: {calls}; tokens: {input_tokens} in, {output_tokens} out", **session["usage"]),
        _("Cost"): cost(session["usage"]),
        _("Failure"): session["state"] == "failed" and last_failure(session),
        _("Page"): f"{server().url}/sessions/{session['id']}",
    }
    report_facts(args, session, facts)


def last_failure(session: Json) -> str:
    recent = get(f"sessions/{session['id']}/events", after=max(session["last_seq"] - 100, 0))["items"]
    failures = (event["data"] for event in reversed(recent) if "next_step" in event["data"])
    return next((f"{failure['cause']} {failure['next_step']}" for failure in failures), "")


@command(
    "ask",
    "Send a message, and follow the agent's turn to its end",
    SESSION,
    arg("words", "the message, or - to read it from standard input", metavar="TEXT", nargs="*"),
    arg("--attach", "a file or an image to send with it; can be repeated", metavar="FILE", action="append"),
    NO_FOLLOW,
    LIVE_JSON,
    example='FWX-abc123 "Review the diff"\nFWX-abc123 - < task.md > reply.md',
)
def ask(args: Namespace) -> None:
    with message_from(args.words) as text:
        session = get(f"sessions/{args.session}")
        attachments = [upload(args.session, name) for name in args.attach or ()]
        turn = post(f"sessions/{args.session}/messages", text=text, attachments=attachments)["seq"]
    see_through(args, session, turn)


def upload(session: str, name: str) -> Json:
    from pathlib import Path

    file = Path(name)
    try:
        content = file.read_bytes()
    except OSError as error:
        raise Failure(_("{path} cannot be attached: {cause}.", path=file, cause=error.strerror)) from None
    return server().call(
        "POST", with_query(f"sessions/{session}/attachments", {"name": file.name}), content, slow=True
    )


def see_through(args: Namespace, session: Json, turn: int) -> None:
    """`session` is as it stood before the message was sent."""
    if session["state"] == "paused":
        err.line(how_to_resume(args.session), YELLOW)
    elif session["state"] == "running":
        err.line(f"{_('Queued behind another turn.')} {session['waiting_for'] or ''}".strip(), YELLOW)
    if not args.no_follow:
        sys.exit(FAILED if session["state"] == "paused" else follow_turn(session, turn, args.json))
    elif args.json:
        print_json({"seq": turn})
    else:
        err.line(_("Sent. To watch: fwx attach {id}", id=args.session), DIM)


@contextmanager
def message_from(words: list[str]) -> Iterator[str]:
    """The shell's history keeps arguments. Nothing keeps standard input, so it is saved if sending fails."""
    piped = sys.stdin.buffer.read() if words == ["-"] else None
    text = " ".join(words) if piped is None else os.fsdecode(piped)
    if not text.strip():
        raise Failure(_("Give the message as arguments, or - to read it from standard input."), USAGE)
    with saved_on_failure(piped):
        yield text


@contextmanager
def saved_on_failure(piped: bytes | None) -> Iterator[None]:
    try:
        yield
    except BaseException:
        if piped:
            err.line(_("Your message is saved in {path}", path=private_file(piped, None, ".txt")), YELLOW)
        raise


def how_to_resume(session: str) -> str:
    return _("The session is paused, and your message keeps its place. To go on: fwx resume {id}", id=session)


def follow_turn(before: Json, turn: int, as_json: bool) -> int:
    """The exit code. It starts from `before` the message was sent, so that no pause goes unseen."""
    # The turn repeats a checkout's failure; the rest is other people's doing.
    unrelated = {"workspace_unavailable", "user_message", "command_started", "command_finished"}
    of_every_turn = {"agent_switched", "session_paused", "session_finished"}
    session, begun = before["id"], False
    narrator = Narrator(session, err, as_json)
    try:
        for event in follow(session, before["last_seq"]):
            kind = event["kind"]
            begun = begun or (kind == "turn_started" and event["data"]["turn"] == turn)
            if kind in of_every_turn or (begun and kind not in unrelated):
                narrator.tell(event)
            if kind == "session_paused":
                raise Failure(how_to_resume(session))
            if kind == "session_finished" or (begun and kind == "turn_finished"):
                break
    except KeyboardInterrupt:
        going = _("Detached; the turn goes on.") if begun else _("Detached; your message keeps its place.")
        hint = _("To watch: fwx attach {id}. To stop the current turn: fwx cancel {id}", id=session)
        raise Failure(f"{going}\n{hint}", INTERRUPTED) from None
    return 0 if event["data"].get("outcome") == "done" else FAILED


@command(
    "attach",
    "Show the recent conversation, then follow it live",
    SESSION,
    arg("--last", "how many messages back to start (default: 10)", metavar="N", type=count, default=10),
    LIVE_JSON,
)
def attach(args: Namespace) -> None:
    session = get(f"sessions/{args.session}")
    recent = get(f"sessions/{args.session}/messages", limit=min(args.last, 2000))
    err.line(_("{id} ({state}) {title} - Ctrl-C detaches", **session), DIM)
    if recent["next"]:
        err.line(_("Earlier messages are left out; --last shows more."), DIM)
    narrator = Narrator(session["id"], out, args.json)
    for event in follow(args.session, recent["items"][0]["seq"] - 1 if recent["next"] else 0):
        narrator.tell(event)
        if event["kind"] == "session_finished":
            return


@command("cancel", "Stop the current turn; queued messages still run", SESSION)
def cancel(args: Namespace) -> None:
    post(f"sessions/{args.session}/cancel")
    out.line(_("The turn was cancelled."))


@command(
    "agent",
    "Hand a session, and any turn in progress, to another agent",
    SESSION,
    arg("name", "a name from fwx agents, or auto to let the platform choose", metavar="NAME"),
    arg("--reason", "why, for the record and the next agent", default=""),
    JSON,
    example='FWX-abc123 codex-cli --reason "usage limit"',
)
def switch_agent(args: Namespace) -> None:
    steer(args, "agent", _("{id} goes on with {agent}."), agent=args.name, reason=args.reason)


@command("pause", "Stop the agent where it is; messages queue until it is resumed", SESSION, JSON)
def pause(args: Namespace) -> None:
    steer(args, "pause", _("Paused. To go on: fwx resume {id}"))


@command("resume", "Go on with the paused turn, then with the queue", SESSION, JSON)
def resume(args: Namespace) -> None:
    steer(args, "resume", _("Resumed. To watch: fwx attach {id}"))


@command("finish", "End a session for good; its log and changes stay readable", SESSION, JSON)
def finish(args: Namespace) -> None:
    steer(args, "finish", _("Finished {id}. Its changes stay readable: fwx diff {id}"))


@command(
    "phase",
    "Show a session's phase, or override it",
    SESSION,
    arg("name", "plan, build, test, review, publish, done, or auto to infer it", metavar="NAME", nargs="?"),
    JSON,
)
def phase(args: Namespace) -> None:
    if args.name is not None:
        return steer(args, "phase", "{phase}", phase=args.name)
    session = get(f"sessions/{args.session}")
    return report(args, session, session["phase"])


def steer(args: Namespace, action: str, outcome: str, **body: object) -> None:
    session = server().call("POST", f"sessions/{args.session}/{action}", body)
    report(args, session, outcome.format_map(session | {"agent": agent_of(session)}))


@command(
    "rename",
    "Change a session's title",
    SESSION,
    arg("title", "the new title", metavar="TITLE", nargs="+"),
    example='FWX-abc123 "Login form"',
)
def rename(args: Namespace) -> None:
    session = amend(f"sessions/{args.session}", title=" ".join(args.title))
    out.line(_("Renamed {id}: {title}", **session))


@command("delete", "Delete a session's log and checkout for good", SESSION, YES)
def delete(args: Namespace) -> None:
    session = get(f"sessions/{args.session}")
    confirm(
        args,
        _("Delete {id} ({title}) and its checkout for good? [y/N]", **session),
        _("Nothing was deleted."),
    )
    remove(f"sessions/{args.session}")
    out.line(_("Deleted {id}.", **session))


@command(
    "logs",
    "Print a session's events",
    SESSION,
    arg("--after", "only events past this number", metavar="N", type=partial(count, least=0), default=0),
    flag("--follow", "keep printing events as they come"),
    flag("--verify", "have the server check the log's hash chain instead"),
    LIVE_JSON,
    example="FWX-abc123 --after 120 --follow",
)
def logs(args: Namespace) -> None:
    if args.verify:
        return verify(args)
    if args.follow:
        get(f"sessions/{args.session}")  # only a server that has answered once is worth waiting for
    stored = every(f"sessions/{args.session}/events", after=args.after)
    if args.json and not args.follow:
        return print_json(list(stored))
    for event in follow(args.session, args.after) if args.follow else stored:
        out.line(json.dumps(event) if args.json else log_line(event))
    return None


def log_line(event: Json) -> str:
    data = json.dumps(event["data"], ensure_ascii=False)
    if out.is_terminal:  # a pipe gets all of it
        data = fit(re.sub(r'"([0-9a-f]{12})[0-9a-f]{28,52}"', r'"\1"', data), LONGEST_LOG_LINE)
    return f"{event['seq']:>4}  {local_time(event['at'])}  {event['kind']:<19} {data}"


def verify(args: Namespace) -> None:
    chain = get(f"sessions/{args.session}/chain", slow=True)
    if args.json:
        print_json(chain)
    if not chain["intact"]:
        raise Failure(_("The log was altered: its hash chain breaks at event {broken_at}.", **chain))
    if not args.json:
        out.line(_("The log is intact: {events} events, ending in {head}", **chain))


topic("The checkout")


@command(
    "diff",
    "Show what a session has changed since its starting commit",
    SESSION,
    arg("path", "only this file", metavar="PATH", nargs="?"),
    flag("--stat", "list the files with their line counts"),
    DECISION,
    JSON,
    example="FWX-abc123 --stat\nFWX-abc123 | git apply",
)
def diff(args: Namespace) -> None:
    changes = changes_in(args.session, args.path, args.decision)
    if args.stat or not changes:
        listing(args, changes, _("CHANGE LINES FILE"), stat_row, empty=_("No changes."))
    elif args.json:
        print_json(list(patches(args.session, changes, args.decision)))
    else:
        for change in patches(args.session, changes, args.decision):
            print_patch(change)


def changes_in(session: str, path: str | None, decision: str | None) -> list[Json]:
    page = get(f"sessions/{session}/changes", slow=True, decision=decision)
    rest = (
        every(f"sessions/{session}/changes", cursor=page["next"], decision=decision) if page["next"] else ()
    )
    changes = [*page["items"], *rest]
    if path is not None:
        path = as_utf8(path).decode().removeprefix("./")
        named = [change for change in changes if path in (change["path"], change["old_path"])]
        return named or [get(f"sessions/{session}/diff", path=path, decision=decision)]
    if page["truncated"]:
        err.line(_("More files changed than these {count}.", count=len(changes)), YELLOW)
    return changes


def patches(session: str, changes: list[Json], decision: str | None) -> Iterator[Json]:
    from concurrent.futures import ThreadPoolExecutor

    def fetch(change: Json) -> Json | None:
        if change["added"] is None and not change["old_path"]:
            return change | {"patch": "", "too_large": False}
        try:
            return get(
                f"sessions/{session}/diff",
                path=change["path"],
                old_path=change["old_path"],
                decision=decision,
            )
        except Missing as gone:  # an agent at work can undo a change after it was listed
            err.line(str(gone), YELLOW)
            return None

    pool = ThreadPoolExecutor(PATCHES_AT_ONCE)
    for first in range(0, len(changes), PATCHES_AT_ONCE):
        yield from filter(None, pool.map(fetch, changes[first : first + PATCHES_AT_ONCE]))


def stat_row(change: Json) -> Sequence[str]:
    lines = _("binary") if change["added"] is None else f"+{change['added']} -{change['removed']}"
    return _(change["status"]), lines, " -> ".join(filter(None, (change["old_path"], change["path"])))


def print_patch(change: Json) -> None:
    """What `git apply` could not take goes to standard error."""
    patch = change["patch"]
    if change["too_large"]:
        err.line(_("{path}: too large to show (+{added} -{removed} lines).", **change), YELLOW)
    elif change["added"] is None and (not patch or "\nBinary files " in patch):
        err.line(
            _("{path}: binary file, {how}; not shown.", path=change["path"], how=_(change["status"])), YELLOW
        )
    elif out.is_terminal:
        for line in patch.removesuffix("\n").split("\n"):
            heading = line.startswith(("diff ", "--- ", "+++ "))
            out.line(line, BOLD if heading else {"+": GREEN, "-": RED, "@": CYAN}.get(line[:1], ""))
    else:
        out.content(patch)
        if "\ufffd" in patch:
            err.line(_("{path} may not be UTF-8, so its patch may not be exact.", **change), YELLOW)


@command(
    "files",
    "List a folder of the checkout, or print a file",
    SESSION,
    arg("path", "a folder or a file (default: the top folder)", metavar="PATH", nargs="?", default=""),
    JSON,
)
def files(args: Namespace) -> None:
    def row(entry: Json) -> Sequence[object]:
        name = entry["name"] + {"folder": "/", "link": f" -> {entry['target']}"}.get(entry["kind"], "")
        return entry["size"] if entry["kind"] == "file" else None, name

    try:
        entries = list(every(f"sessions/{args.session}/files", path=args.path, slow=True))
    except Missing:
        return print_file(args, get(f"sessions/{args.session}/file", path=args.path))
    return listing(args, entries, _("BYTES NAME"), row, _("The folder is empty."))


def print_file(args: Namespace, file: Json) -> None:
    if args.json:
        return print_json(file)
    if file["binary"]:
        raise Failure(_("{path} is a binary file of {size} bytes; not shown.", **file))
    out.content(file["text"])
    if file["truncated"]:
        raise Failure(_("That is only the start of {path}, which has {size} bytes.", **file))
    return None


@command(
    "git",
    "Show the branch and what is not committed",
    SESSION,
    flag("--log", "list the last 50 commits instead"),
    JSON,
)
def git(args: Namespace) -> None:
    def row(commit: Json) -> Sequence[object]:
        return commit["id"][:12], local_time(commit["at"]), commit["author"], commit["subject"]

    state = get(f"sessions/{args.session}/git{'/log' * args.log}", slow=True)
    if args.log:
        return listing(args, state["items"], _("COMMIT WHEN AUTHOR SUBJECT"), row, _("No commits."))
    lines = [f"  [{standing_of(file)}] {one_line(file['path'])}" for file in state["files"]]
    head = _("On {branch}, at {head:.12}.", branch=state["branch"] or "HEAD", head=state["head"] or "-")
    return report(args, state, "\n".join([head, *(lines or [_("Everything is committed.")])]))


def standing_of(file: Json) -> str:
    letters = file["staged"] + file["unstaged"]
    if "U" in letters or letters in ("AA", "DD"):
        return _("conflict")
    return {".": _("staged"), "?": _("untracked"), "D": _("deleted")}.get(file["unstaged"], _("modified"))


@command("update", "Merge in what was pushed to the session's branch and to its base", SESSION, JSON)
def update(args: Namespace) -> None:
    merge = post(f"sessions/{args.session}/update", slow=True)
    report(args, merge, merge_line(merge) if merge["merged"] else _("Already up to date."))
    if merge["conflicts"]:
        raise Failure(_('Next: fwx ask {id} "Resolve the conflicts and commit"', id=args.session))


@command(
    "checkpoint",
    "Keep the files as they are now",
    SESSION,
    arg("--note", "what to remember it by", default=""),
    JSON,
    example='FWX-abc123 --note "Before the schema change"',
)
def checkpoint(args: Namespace) -> None:
    taken = post(f"sessions/{args.session}/checkpoints", note=args.note, slow=True)
    report(args, taken, checkpoint_line(taken))
    err.line(_("To come back to it: fwx restore {id} {number}", id=args.session, **taken), DIM)


@command("checkpoints", "List a session's checkpoints, newest first", SESSION, JSON)
def checkpoints(args: Namespace) -> None:
    def row(taken: Json) -> Sequence[object]:
        note = taken["note"] or (_("After a turn") if taken["turn"] else "")
        return taken["number"], local_time(taken["at"]), taken["author"], taken["files"], note

    found = list(every(f"sessions/{args.session}/checkpoints"))
    listing(args, found, _("N WHEN AUTHOR FILES NOTE"), row, _("No checkpoints."))


@command(
    "restore",
    "Put the files back as they were at a checkpoint; commits stay",
    SESSION,
    arg("number", "a number from fwx checkpoints", metavar="N", type=partial(count, least=0)),
    YES,
)
def restore(args: Namespace) -> None:
    path = f"sessions/{args.session}/checkpoints/{args.number}"
    plan = get(path, slow=True)
    if left := ", ".join(plan["not_covered"]):
        err.line(_("Nested repositories and submodules stay as they are: {paths}", paths=left), YELLOW)
    if not plan["changes"]:
        return out.line(_("The files are already as they were at checkpoint {number}.", **plan))
    tables((_("CHANGE LINES FILE"), map(stat_row, plan["changes"])))
    if plan["truncated"]:
        err.line(_("More files changed than these {count}.", count=len(plan["changes"])), YELLOW)
    confirm(
        args,
        _("Make these changes, to restore checkpoint {number}? [y/N]", **plan),
        _("Nothing was restored."),
    )
    done = post(f"{path}/restore", slow=True)
    return out.line(
        _("Restored checkpoint {number}. To undo: fwx restore {id} {undo}", id=args.session, **done)
    )


topic("Running things")


@command(
    "run",
    "Run one command in a session's sandbox, and pass on its exit code",
    SESSION,
    arg("words", "the command, after --; no shell reads it", metavar="COMMAND", nargs="*"),
    JSON,
    example="FWX-abc123 -- git log --oneline\nFWX-abc123 -- sh -c 'make 2>&1 | tail'",
)
def run(args: Namespace) -> None:
    if not args.words:
        raise Failure(_("Give the command after --, as in: fwx run {id} -- ls", id=args.session), USAGE)
    execute(args, "commands", command=command_line(args.words))


def command_line(words: list[str]) -> str:
    import shlex

    return words[0] if len(words) == 1 else shlex.join(words)


def execute(args: Namespace, route: str, **body: object) -> None:
    """The command ends when its reader does, as it would in a local shell."""
    started = post(f"sessions/{args.session}/{route}", slow=True, wait=False, **body)
    try:
        result = watch(args, started, echo="command" not in body)
    except (KeyboardInterrupt, BrokenPipeError):
        with suppress(Failure):  # it may have just ended
            post(f"sessions/{args.session}/commands/{started['call']}/stop")
            err.line(_("The command was stopped."), YELLOW)
        raise
    if args.json:
        print_json(result)
    if limit := result["stopped_by"]:
        notice = _("The command was stopped at its {limit} limit.", limit=_(limit))
        err.line(_("The command was stopped.") if limit == "request" else notice, YELLOW)
    code = result["exit_code"]
    sys.exit(128 - code if code < 0 else code)


def watch(args: Namespace, started: Json, echo: bool) -> Json:
    seen = {"stdout": "", "stderr": ""}

    def show(channel: str, text: str) -> None:
        seen[channel] += text
        (out if channel == "stdout" else err).write("" if args.json else text)

    for event in follow(args.session, started["seq"] - 1):
        kind, data = event["kind"], event["data"]
        if kind == "decision_requested" and data["request"]["action"] == REACH:
            show_decision(err, args.session, data["decision"], data["request"])
        elif data.get("call") != started["call"]:
            continue
        elif kind == "command_started" and echo:
            err.line(f"$ {data['command']}", BOLD)
        elif kind == "command_output":
            show(data["channel"], data["text"])
        elif kind == "command_finished":
            break
    for channel, whole in () if data["streamed"] else whole_output(args.session, data).items():
        show(channel, whole.removeprefix(seen[channel]))
    return {"exit_code": data["exit_code"], **seen, "stopped_by": data["stopped_by"]}


def whole_output(session: str, end: Json) -> dict[str, str]:
    text = server().text(f"sessions/{session}/blobs/{end['blob']}") if end["blob"] else end["output"]
    return {"stdout": text[: end["stderr_at"]], "stderr": text[end["stderr_at"] :]}


@command(
    "test",
    "Show the command that runs the project's tests, and where it came from",
    SESSION,
    flag("--run", "run it, and pass on its exit code"),
    JSON,
)
def tests(args: Namespace) -> None:
    suite = get(f"sessions/{args.session}/tests", slow=True)
    if suite["command"] is None:
        if args.json:
            print_json(suite)
        raise Failure(suite["explanation"])
    if args.run:
        err.line(suite["explanation"], DIM)
        return execute(args, "tests")
    report(args, suite, suite["command"])
    return err.line(f"{suite['explanation']} {_('To run it: fwx test {id} --run', id=args.session)}", DIM)


@command("setup", "Run the project's set-up command again", SESSION, JSON)
def set_up(args: Namespace) -> None:
    execute(args, "setup")


@command("editor", "Open VS Code on a session's checkout, and print its address", SESSION, STOP, LOG, JSON)
def editor(args: Namespace) -> None:
    manage(args, "editor")


@command(
    "preview",
    "Run a dev server in a session's sandbox, and print its address",
    SESSION,
    arg("words", "the command, after --; no shell reads it", metavar="COMMAND", nargs="*"),
    arg("--port", "the port that the command listens on", metavar="N", type=count),
    STOP,
    LOG,
    JSON,
    example="FWX-abc123 --port 5173 -- npm run dev\nFWX-abc123 --stop",
)
def preview(args: Namespace) -> None:
    asked = [bool(args.port), bool(args.words)]
    if any(asked) and (args.stop or args.log or not all(asked)):
        raise Failure(_("Give both --port and a command, or else --stop or --log."), USAGE)
    if args.port or args.stop or args.log:
        return manage(args, "preview", command=command_line(args.words), port=args.port)
    state = get(f"sessions/{args.session}/preview")
    if state["state"] == "stopped" and not args.json:
        raise Failure(
            _("No preview is running. To start one: fwx preview {id} --port N -- COMMAND", id=args.session)
        )
    return report(args, state, f"{server().url}/preview/{args.session}/")


def manage(args: Namespace, kind: str, **body: object) -> None:
    path = f"sessions/{args.session}/{kind}"
    if args.log:
        log = get(f"{path}/log")
        report(args, log, log["text"].rstrip() or _("Nothing was logged."))
    if args.stop:
        report(args, remove(path), _("Stopped."))
    if not (args.log or args.stop):
        err.in_passing(_("Starting..."))
        entrance = post(path, slow=True, **body)
        report(args, entrance, entrance["url"])


topic("Review and publishing")


@command(
    "comment",
    "Comment on a line of the diff",
    SESSION,
    arg("place", "the file and its line", metavar="PATH:LINE", type=place),
    arg("words", "the message, or - to read it from standard input", metavar="TEXT", nargs="*"),
    flag("--old", "the line is a removed one, by its old number"),
    DECISION,
    SEND,
    NO_FOLLOW,
    LIVE_JSON,
    example='FWX-abc123 src/app.py:12 "This can be None" --send',
)
def comment(args: Namespace) -> None:
    where = {"path": args.place[0], "line": args.place[1], "side": "old" if args.old else "new"}
    with message_from(args.words) as text:
        made = post(f"sessions/{args.session}/comments", text=text, decision=args.decision, **where)
    if args.send:
        err.line(comment_text(made))
        return send_comments(args)
    report(args, made, comment_text(made))
    return err.line(how_to_send(args.session), DIM)


@command("comments", "List the comments on the diff, or send them", SESSION, SEND, NO_FOLLOW, LIVE_JSON)
def comments(args: Namespace) -> None:
    if args.send:
        return send_comments(args)
    made = list(every(f"sessions/{args.session}/comments"))
    report(args, made, "\n\n".join(map(comment_text, made)) or _("No comments."))
    return None if all(each["sent"] for each in made) else err.line(how_to_send(args.session), DIM)


def comment_text(made: Json) -> str:
    heading = "{path}:{line}, {author}".format_map(made) + ("" if made["sent"] else f" ({_('not sent yet')})")
    code = f"{'-' if made['side'] == 'old' else '>'} {made['code']}"
    return "\n  ".join([one_line(heading), code, *made["text"].strip().split("\n")])


def how_to_send(session: str) -> str:
    return _("A developer sends comments to the agent with: fwx comments {id} --send", id=session)


def send_comments(args: Namespace) -> None:
    session = get(f"sessions/{args.session}")
    if session["role"] in ("observer", "reviewer"):
        raise Failure(how_to_send(args.session))
    see_through(args, session, post(f"sessions/{args.session}/comments/send")["seq"])


@command(
    "publish",
    "Ask for a review of the last commit; approval pushes it",
    SESSION,
    arg("--title", "for a new pull request (default: the session's title)", default=""),
    arg("--body", "a new pull request's description", default=""),
    JSON,
)
def publish(args: Namespace) -> None:
    asked = post(f"sessions/{args.session}/publish", title=args.title, body=args.body, slow=True)
    print_json(asked) if args.json else show_waiting(asked)


@command(
    "approve",
    "List what needs you, or answer a decision",
    arg("session", "only this session's", metavar="ID", type=session_id, nargs="?"),
    arg("decision", "the decision to answer", metavar="DECISION", nargs="?"),
    arg("--skill", "decide on a high-risk skill, for this session alone", type=skill_name),
    flag("--refuse", "refuse it"),
    flag("--project", "allow a host for the whole project"),
    arg("--note", "a word to the agent, kept with the answer", default=""),
    JSON,
    example="FWX-abc123\nFWX-abc123 DEC-0123456789ab --project\nFWX-abc123 --skill deploy --refuse",
)
def approve(args: Namespace) -> None:
    if args.skill and args.session and not (args.decision or args.project):
        return decide_on_skill(args, args.session)
    if args.skill or (args.decision is None and (args.refuse or args.project or args.note)):
        raise Failure(_("Name the session and the decision to answer; fwx approve lists them."), USAGE)
    if args.session is None:
        return paragraphs(args, list(every("attention")), show_need, _("Nothing needs you."))
    session = get(f"sessions/{args.session}")
    if args.decision is None:
        waiting = list(every("decisions", session=session["id"], state="pending"))
        paragraphs(args, waiting, show_waiting, _("Nothing waits for a decision."))
        return None if args.json else show_undecided(session["id"])
    for decision in every("decisions", session=session["id"]):
        if decision["id"].lower() == args.decision.lower():
            return answer_decision(args, session, decision)
    raise Failure(_("No such decision in this session. See: fwx approve {id}", id=session["id"]))


def paragraphs(args: Namespace, items: list[Json], show: Callable[[Json], None], empty: str) -> None:
    if args.json:
        return print_json(items)
    for number, item in enumerate(items):
        out.write("\n" if number else "")
        show(item)
    return None if items else err.line(empty)


def show_waiting(decision: Json) -> None:
    show_decision(out, decision["session_id"], decision["id"], decision)


def show_need(need: Json) -> None:
    out.line(one_line("{session} ({project}) {title}".format_map(need)), BOLD)
    if need["decision"]:
        return show_waiting(need["decision"])
    out.line(_("Failed: {cause}", cause=one_line(need["cause"])), RED)
    return out.line(_('To answer: fwx ask {session} "...", or fwx dismiss {session}', **need))


def answer_decision(args: Namespace, before: Json, decision: Json) -> None:
    answer = {"approve": not args.refuse, "for_project": args.project, "note": args.note}
    answered = post(f"decisions/{decision['id']}/answer", slow=True, digest=decision["digest"], **answer)
    report_answer(args, answered)
    if decision["action"] == PUBLISH and not args.refuse:
        (err if args.json else out).line(published(push_of(before, decision["id"])), GREEN)


def report_answer(args: Namespace, decision: Json) -> None:
    report(args, decision, verdict(decision["answered_by"], not args.refuse, decision))
    if not args.json:
        show_details(out, decision)


def push_of(before: Json, decision: str) -> Json:
    """The last word on it: a push can go through, and its pull request then fail to open."""
    newest, ending = get(f"sessions/{before['id']}")["last_seq"], {}
    for event in follow(before["id"], before["last_seq"]):
        if event["kind"] in ("published", "publish_failed") and event["data"]["decision"] == decision:
            ending = event
        if ending and (event.get("seq") or 0) >= newest:
            break
    push: Json = ending["data"]
    if ending["kind"] == "publish_failed":
        raise Failure(not_published(push))
    return push


@command("dismiss", "Take a session's failure off the list of what needs you", SESSION)
def dismiss(args: Namespace) -> None:
    post(f"sessions/{args.session}/dismiss")
    out.line(_("Dismissed."))


@command("ci", "Show the checks of a session's pull request; exit 0 only if they passed", SESSION, JSON)
def ci(args: Namespace) -> None:
    seen = get(f"sessions/{args.session}/ci", slow=True)
    report(args, seen, ci_line(seen), COLOURS.get(seen["verdict"], YELLOW))
    for check in () if args.json else seen["checks"]:
        out.line(f"  [{_(check['state'])}] {one_line(check['name'])}", COLOURS.get(check["state"], ""))
        if check["state"] == "failed":
            for line in filter(None, [*check["summary"].splitlines(), check["url"]]):
                out.line(f"    | {line}")
    sys.exit({"passed": 0, "failed": FAILED}.get(seen["verdict"], NO_VERDICT))


topic("Memory and evidence")

ENTRY = arg(
    "entry", "an id from fwx memory, or a session's id for its conclusion", metavar="ID", type=session_id
)
IN_PROJECT = arg("--project", "only this project's; __free__ for your free chats")
AT_MOST = arg("--limit", "at most this many", metavar="N", type=count, default=20)
NEW_TEXT = arg("words", "the text, or - to read it from standard input", metavar="TEXT", nargs="*")


@command(
    "memory",
    "List what sessions have concluded, the latest first",
    IN_PROJECT,
    AT_MOST,
    JSON,
    example="search --help",
)
def memory(args: Namespace) -> None:
    found = every("memory", project=args.project, limit=min(args.limit, 500))
    list_entries(args, list(islice(found, args.limit)), _("The memory is empty."))


@command(
    "memory search",
    "Search what sessions have concluded",
    arg("words", "what to look for, in any language", metavar="WORDS", nargs="*"),
    IN_PROJECT,
    AT_MOST,
    JSON,
    example="why we chose SQLite --project acme/portal",
)
def search_memory(args: Namespace) -> None:
    if not (query := " ".join(args.words).strip()):
        raise Failure(_("Give the words to look for."), USAGE)
    found = get("memory", q=query, project=args.project, limit=min(args.limit, 200))
    list_entries(args, found["items"], _("The memory has nothing on that."))
    if found["notice"]:
        err.line(found["notice"], DIM)


def list_entries(args: Namespace, entries: list[Json], empty: str) -> None:
    def show(entry: Json) -> None:
        out.line(fit(one_line(f"{entry['id']}  {entry['title'] or entry['key']}"), out.columns), BOLD)
        out.line(one_line(f"{entry['project']}  {provenance(entry, entry['updated_at'])}"), DIM)
        out.line(fit(one_line(entry["text"]), 2 * min(out.columns, 120)))

    paragraphs(args, entries, show, empty)


def provenance(revision: Json, at: str) -> str:
    origins = {
        "person": _("written by {author}"),
        "agent": _("by {author}, not reviewed"),
        "outside": _("by {author} after reading outside text, not reviewed"),
    }
    return f"{local_time(at)}  {origins.get(revision['origin'], '{author}').format_map(revision)}"


@command(
    "memory show",
    "Print an entry, and where it came from",
    ENTRY,
    flag("--revisions", "print every revision, the latest first"),
    JSON,
    example="MEM-0a1b2c3d4e5f --revisions\nFWX-abc123",
)
def show_memory(args: Namespace) -> None:
    if args.revisions:
        return paragraphs(args, list(every(f"memory/{args.entry}/revisions")), show_revision, "")
    entry = get(f"memory/{args.entry}")
    if args.json:
        return print_json(entry)
    out.line(one_line(f"{entry['id']}  {entry['project']}  {entry['key']}"), BOLD)
    show_revision({**entry, "number": entry["revision"], "at": entry["updated_at"], "held": False})
    if entry["held_revision"]:
        advice = _("An agent has since written revision {held_revision}. To use it: {command}")
        adopt = f"fwx memory correct {entry['id']} --revision {entry['held_revision']}"
        err.line(advice.format(command=adopt, **entry), YELLOW)
    return None


def show_revision(revision: Json) -> None:
    heading = _("Revision {number} (held)") if revision["held"] else _("Revision {number}")
    out.line(f"{heading.format_map(revision)}  {provenance(revision, revision['at'])}", DIM)
    if revision["session"]:
        out.line(_("Evidence: event {seq} of {session}", **revision), DIM)
    out.line(revision["text"])


@command(
    "memory add",
    "Write an entry of your own",
    PROJECT,
    arg("key", "the topic, as in database/choice", metavar="KEY"),
    NEW_TEXT,
    JSON,
    example='acme/portal releases "We never release on a Friday."',
)
def add_memory(args: Namespace) -> None:
    with message_from(args.words) as text:
        entry = post("memory", project=args.project, key=args.key, text=text)
    report(args, entry, _("Kept as {id}.", **entry))


@command(
    "memory correct",
    "Replace an entry's text; no agent overwrites yours",
    ENTRY,
    NEW_TEXT,
    arg("--revision", "take the text of this revision instead", metavar="N", type=count),
    JSON,
    example='FWX-abc123 "The limit is 30 s, not 60."\nMEM-0a1b2c3d4e5f - < conclusion.md',
)
def correct_memory(args: Namespace) -> None:
    if args.revision and args.words:
        raise Failure(_("Give a text or --revision, not both."), USAGE)
    with message_from([revision_text(args.entry, args.revision)] if args.revision else args.words) as text:
        entry = put(f"memory/{args.entry}", text=text)
    report(args, entry, _("{id} is now at revision {revision}.", **entry))


def revision_text(entry: str, number: int) -> str:
    for revision in every(f"memory/{entry}/revisions"):
        if revision["number"] == number:
            return str(revision["text"])
    raise Failure(_("{id} has no revision {number}.", id=entry, number=number))


@command("memory forget", "Erase an entry and all of its revisions for good", ENTRY, YES, JSON)
def forget_memory(args: Namespace) -> None:
    entry = get(f"memory/{args.entry}")
    question = _("Forget {id} ({title}) for good? [y/N]", id=entry["id"], title=one_line(entry["title"]))
    confirm(args, question, _("Nothing was forgotten."))
    remove(f"memory/{entry['id']}")
    report(args, {"forgotten": entry["id"]}, _("Forgot {id}.", **entry))


EVIDENCE_FILTERS = (
    arg("words", "only evidence with all of these words", metavar="WORDS", nargs="*"),
    arg("--kind", "turn, commit, test, decision, publish, session, memory or admin; commas join several"),
    IN_PROJECT,
    arg("--session", "only this session's", metavar="ID"),
    arg("--author", "only this person's", metavar="NAME"),
    arg("--since", "from this date or time, in UTC", metavar="DATE"),
    arg("--until", "up to this date or time, in UTC", metavar="DATE"),
)


def evidence_filters(args: Namespace) -> Json:
    names = ("kind", "project", "session", "author", "since", "until")
    return {"q": " ".join(args.words), **{name: getattr(args, name) for name in names}}


@command(
    "evidence",
    "List the timeline of evidence, the latest first",
    *EVIDENCE_FILTERS,
    AT_MOST,
    JSON,
    example="--kind commit,publish --project acme/portal\nmigration --since 2027-01-01",
)
def evidence(args: Namespace) -> None:
    def row(item: Json) -> Sequence[object]:
        who = local_time(item["at"]), item["action"], item["author"] or None
        return (
            *who,
            item["project"],
            item["session"],
            fit(one_line(item["subject"]), max(out.columns - 90, 24)),
        )

    found = every("evidence", limit=min(args.limit, 500), **evidence_filters(args))
    heads = _("WHEN WHAT WHO PROJECT SESSION SUBJECT")
    listing(args, list(islice(found, args.limit)), heads, row, _("No evidence matches."))


@command(
    "evidence export",
    "Print all the evidence that matches, as CSV",
    *EVIDENCE_FILTERS,
    flag("--json", "print a JSON object a line instead"),
    example="--kind admin > changes.csv",
)
def export_evidence(args: Namespace) -> None:
    wanted = {**evidence_filters(args), "format": "jsonl" if args.json else "csv"}
    out.content(server().text(with_query("evidence/export", wanted)))


@command("evidence check", "Check every hash chain that you can read; exit 0 only if all hold", JSON)
def check_evidence(args: Namespace) -> None:
    found = get("evidence/check", slow=True)
    intact = _("All is intact: {events} events in {streams} chains.", **found)
    report(args, found, "\n".join(map(fault_line, found["faults"])) or intact)
    if not found["intact"]:
        raise Failure(_("The record has been tampered with, or restored from an older copy."))


def fault_line(fault: Json) -> str:
    damages = {
        "altered": _("{stream}: event {seq} was changed or removed."),
        "rewritten": _("{stream}: the chain was rewritten or cut short, at or before event {seq}."),
        "missing": _("{stream}: the whole chain has gone, and nobody deleted it."),
        "timeline": _("{stream}: the timeline does not show event {seq} as the log has it."),
    }
    return damages[fault["damage"]].format(stream=fault["stream"] or _("A private chat"), seq=fault["seq"])


topic("Skills")

PACK = "pack:"
SKILL_STATES = ("discovered", "reviewed", "approved", "active", "deprecated", "archived", "blocked")
NOT_OF_A_SKILL = {".git", "__pycache__", ".DS_Store", "node_modules"}
SKILL = arg("skill", "a name or a key from fwx skills", metavar="SKILL", type=skill_name)
SKILL_OR_PACK = arg("skill", "a name, a key, or pack:NAME for a whole pack", metavar="SKILL", type=skill_name)
SKILL_NOTE = arg("--note", "a remark to keep with your name", default="")
SKILL_SOURCE = arg("--source", "forgeworks, project, personal, house, runtime, or an agent's name")
SKILL_PROJECT = arg("--project", "as this project's sessions would have it")
SKILL_DIGEST = arg("--digest", "only if it still has this digest, from fwx skills show")
PERMISSION = arg("permission", "one that the skill declares", metavar="PERMISSION")
SKILL_TEXT = arg(
    "--from", "a file, or a folder with a SKILL.md (default: standard input)", metavar="PATH", dest="path"
)
SKILL_FILTERS = (
    SKILL_SOURCE,
    arg("--compatible", "only those that are native or portable on this agent", metavar="AGENT"),
    arg("-q", "words to look for", metavar="WORDS"),
    arg("--state", "only those in this state", metavar="STATE", choices=SKILL_STATES),
    arg("--pack", "only those of this pack"),
    SKILL_PROJECT,
    JSON,
)


@command(
    "skills list", "List the skills that you can see", *SKILL_FILTERS, example="--source runtime\n-q review"
)
@command("skills", "The skill catalogue; alone, the same as skills list", *SKILL_FILTERS)
def skills(args: Namespace) -> None:
    filters = {name: vars(args)[name] for name in ("source", "compatible", "q", "state", "pack", "project")}
    page = get("skills", limit=2000, **filters)
    found = [
        *page["items"],
        *(every("skills", limit=2000, cursor=page["next"], **filters) if page["next"] else ()),
    ]
    if page["notice"]:
        err.line(page["notice"], DIM)
    if args.json or not found:
        return print_json(found) if args.json else err.line(_("No skill matches."))
    names = Counter(skill["name"].casefold() for skill in found)
    rows = [skill_row(skill, names[skill["name"].casefold()] > 1) for skill in found]
    dimmed = {number for number, skill in enumerate(found, 1) if skill["unmet"]}
    return table([_("SKILL SOURCE SCOPE STATE AGENTS USED ABOUT").split(), *rows], headed=True, dimmed=dimmed)


def skill_row(skill: Json, has_namesake: bool) -> Sequence[object]:
    agents = [agent for agent, how in skill["compatibility"].items() if how in ("native", "portable")]
    return (
        skill["key" if has_namesake else "name"],
        skill["runtime"] if skill["source"] == "runtime" else skill["source"],
        skill["project"] or _(skill["scope"]),
        _(skill["state"]),
        ",".join(agents) or None,
        skill_use(skill),
        " ".join(skill["unmet"]) or fit(one_line(skill["description"]), 50),
    )


def skill_use(skill: Json) -> str:
    return f"{skill['uses']}x, {local_time(skill['last_used_at'])[:16]}" if skill["uses"] else _("never")


def signature(signed: Json) -> str:
    note = f": {signed['note']}" if signed["note"] else ""
    return f"{signed['by']}, {local_time(signed['at'])[:16]}{note}"


@command(
    "skills show",
    "Show a skill, with its audit and its history",
    SKILL,
    flag("--body", "with its SKILL.md"),
    arg("--file", "print only this file of it", metavar="PATH"),
    SKILL_PROJECT,
    JSON,
    example="review.code --body",
)
def show_skill(args: Namespace) -> None:
    if args.file:
        return print_skill_file(args.skill, args.file)
    skill = get(f"skills/{quoted(args.skill)}", project=args.project)
    report_facts(args, skill, skill_facts(skill))
    if not args.json:
        out.write("\n")
        skill_tables(skill)
        for change in skill["since_approval"]:
            out.write("\n")
            out.line(
                _("Since its approval, {path} was {how}.", path=change["path"], how=_(change["status"])), BOLD
            )
            out.write(change["patch"] or "")
        out.write(f"\n{skill['body']}" if args.body else "")
        out.fresh_line()
    return None


def print_skill_file(skill: str, path: str) -> None:
    if "\0" in (text := server().text(with_query(f"skills/{quoted(skill)}/file", {"path": path}))):
        raise Failure(_("{path}: binary file; not shown.", path=path))
    out.content(text)


def skill_facts(skill: Json) -> Json:
    requires, adoption = skill["requires"], skill["adoption"]
    needed = [
        *requires["programs"],
        " | ".join(requires["any_program"]),
        *(f"${each}" for each in requires["variables"]),
    ]
    original = {"changed": _("has changed since"), "gone": _("is gone")}
    return {
        _("Skill"): f"{skill['name']} ({skill['key']})",
        _("About"): skill["description"],
        _("Source"): ", ".join(
            filter(None, map(skill.get, ("source", "runtime", "pack", "path", "promoted_from")))
        ),
        _("Scope"): skill["project"] or _(skill["scope"]),
        _("State"): f"{_(skill['state'])} ({signature(skill['decided'])})",
        _("Imported"): adoption and f"{adoption['mode']} ({signature(adoption)})",
        _("Original"): original.get(skill["original"]),
        "Digest": skill["digest"][:16],
        _("Requires"): ", ".join(filter(None, needed)),
        _("Unavailable"): " ".join(skill["unmet"]),
        _("Used"): skill_use(skill),
    }


def skill_tables(skill: Json) -> None:
    def permission_row(name: str) -> Sequence[object]:
        risk = _("high") if name in skill["high_risk"] else None
        return name, _("granted") if name in skill["granted"] else _("only declared"), risk

    def result_row(agent: str, how: str) -> Sequence[object]:
        result = skill["results"].get(agent)
        stale = f" ({_('for an earlier text')})" if result and result["digest"] != skill["digest"] else ""
        return agent, how, result and signature(result) + stale

    tables(
        (_("PERMISSION STATE RISK"), map(permission_row, skill["declared"])),
        (_("AGENT COMPATIBILITY SIGNED"), starmap(result_row, skill["compatibility"].items())),
        (_("FILE BYTES"), ((file["path"], file["size"]) for file in skill["files"])),
        (_("AUDIT WHERE SIGN LINE"), map(sign_row, skill["signs"])),
        (_("FILE REMARK"), map(remark_row, skill["remarks"])),
        (
            _("HISTORY SIGNED"),
            ((f"{each['action']} {each['detail']}", signature(each)) for each in skill["history"][:10]),
        ),
    )


def sign_row(sign: Json, folder: str = "") -> Sequence[object]:
    return _(sign["level"]), f"{folder}{sign['path']}:{sign['line']}", sign["meaning"], sign["excerpt"]


def remark_row(remark: Json, folder: str = "") -> Sequence[object]:
    return f"{folder}{remark['path']}", remark["text"]


@command(
    "skills sources",
    "Show where the server looks, and whether it can read each place",
    arg("--forget", "stop looking in a folder that was imported", metavar="FOLDER"),
    JSON,
)
def skill_sources(args: Namespace) -> None:
    if args.forget:
        remove(with_query("skill-sources", {"path": args.forget}))
    show_sources(args, list(every("skill-sources")))


@command(
    "skills sync",
    "Look for skills again (administrators only)",
    SKILL_SOURCE,
    arg("--project", "only in this project's repository"),
    JSON,
    example="--source codex-cli",
)
def sync_skills(args: Namespace) -> None:
    sources = post("skills/sync", slow=True, source=args.source, project=args.project)["items"]
    show_sources(args, sources)
    new, changed, gone = (
        sum(each["changes"].get(how, 0) for each in sources) for how in ("discover", "change", "vanish")
    )
    err.line(_("New: {new}. Changed: {changed}. Gone: {gone}.", new=new, changed=changed, gone=gone))


def show_sources(args: Namespace, sources: list[Json]) -> None:
    def row(source: Json) -> Sequence[object]:
        state = f"{_(source['state'])}: {source['reason']}" if source["reason"] else _(source["state"])
        return source["runtime"] or source["source"], source["skills"], where(source), state

    def where(source: Json) -> str:
        return str(source["project"] or source["path"])

    skipped = (remark_row(problem, f"{where(each)}/") for each in sources for problem in each["problems"])
    rows = (_("SOURCE SKILLS PLACE STATE"), map(row, sources)), (_("SKIPPED REASON"), skipped)
    print_json(sources) if args.json else tables(*rows)


def change_skill(args: Namespace, action: str, **body: Any) -> Json:
    return post(f"skills/{quoted(args.skill)}/{action}", **body)


def report_state(args: Namespace, skill: Json) -> None:
    report(args, skill, _("{key} is {state}.", key=skill["key"], state=_(skill["state"])))
    if skill["state"] == "discovered":
        err.line(_("It does not run until it is approved: fwx skills approve {key}", **skill), DIM)
    elif skill["state"] == "approved" and {"native", "portable"}.isdisjoint(skill["compatibility"].values()):
        err.line(
            _("No agent gets it until a result is recorded: fwx skills compat {key} AGENT portable", **skill),
            DIM,
        )


@command("skills review", "Record that you have read a skill", SKILL, SKILL_NOTE, SKILL_DIGEST, JSON)
def review_skill(args: Namespace) -> None:
    report_state(args, change_skill(args, "review", note=args.note, digest=args.digest))


@command(
    "skills approve",
    "Approve a skill's present content, which makes it usable",
    SKILL_OR_PACK,
    SKILL_NOTE,
    SKILL_DIGEST,
    flag("--accept-signs", "even though its audit found dangerous signs"),
    JSON,
    example="architecture-review\npack:gws",
)
def approve_skill(args: Namespace) -> None:
    reading = {"note": args.note, "digest": args.digest}
    if not args.skill.startswith(PACK):
        return report_state(args, change_skill(args, "approve", accept_signs=args.accept_signs, **reading))
    if args.accept_signs:
        raise Failure(_("Dangerous signs are accepted one skill at a time."), USAGE)
    pack = post(f"{pack_path(args.skill)}/approve", slow=True, **reading)
    report(
        args, pack, _("Approved every skill of {name} that was waiting and has no dangerous sign.", **pack)
    )
    if pack["waiting"]:
        raise Failure(
            _("These have some; read each with fwx skills show: {keys}", keys=", ".join(pack["waiting"]))
        )
    return None


def pack_path(name: str) -> str:
    return f"skill-packs/{quoted(name.removeprefix(PACK))}"


@command(
    "skills block",
    "Take a skill out of use, whatever happens to its files",
    SKILL,
    arg("--reason", "why, for everyone who sees it", required=True),
    JSON,
)
def block_skill(args: Namespace) -> None:
    report_state(args, change_skill(args, "block", reason=args.reason))


@command("skills unblock", "Lift a block; the skill is discovered again", SKILL, SKILL_NOTE, JSON)
def unblock_skill(args: Namespace) -> None:
    report_state(args, change_skill(args, "unblock", note=args.note))


@command("skills deprecate", "Retire an approved skill", SKILL, SKILL_NOTE, JSON)
def deprecate_skill(args: Namespace) -> None:
    report_state(args, change_skill(args, "deprecate", note=args.note))


@command("skills archive", "Put a skill away", SKILL, SKILL_NOTE, JSON)
def archive_skill(args: Namespace) -> None:
    report_state(args, change_skill(args, "archive", note=args.note))


@command(
    "skills grant",
    "Grant a permission to a skill",
    SKILL,
    PERMISSION,
    JSON,
    example="review.code repository.read",
)
def grant_to_skill(args: Namespace) -> None:
    report_grants(args, change_skill(args, "grant", permission=args.permission))


@command("skills revoke", "Take a permission back from a skill", SKILL, PERMISSION, JSON)
def revoke_from_skill(args: Namespace) -> None:
    report_grants(args, change_skill(args, "revoke", permission=args.permission))


def report_grants(args: Namespace, skill: Json) -> None:
    granted = ", ".join(skill["granted"]) or _("nothing")
    report(args, skill, _("Granted to {key}: {permissions}.", key=skill["key"], permissions=granted))


@command(
    "skills compat",
    "Record, under your name, how a skill did on an agent",
    SKILL_OR_PACK,
    arg("agent", "a name from fwx agents", metavar="AGENT"),
    arg("result", "what you found", choices=("native", "portable", "incompatible", "unknown")),
    SKILL_NOTE,
    JSON,
    example='my-skill claude-code portable --note "ran on PR 145"',
)
def record_compatibility(args: Namespace) -> None:
    path = pack_path(args.skill) if args.skill.startswith(PACK) else f"skills/{quoted(args.skill)}"
    signed = post(f"{path}/compat", slow=True, agent=args.agent, compatibility=args.result, note=args.note)
    report(args, signed, _("Recorded: {skill} is {result} on {agent}.", **vars(args)))


@command(
    "skills import",
    "Adopt a skill that was found, or a folder of them",
    arg("skill", "a name, a key, or the path of a folder on the server", metavar="SKILL"),
    arg(
        "--mode",
        "reference (the default) follows it in place; mirror keeps a copy; promote makes an organisation skill",
        choices=("reference", "mirror", "promote"),
        default="reference",
    ),
    JSON,
    example="architecture-review --mode reference\n/srv/team-skills --mode mirror",
)
def import_skills(args: Namespace) -> None:
    from pathlib import Path

    skill = str(Path(args.skill).absolute()) if "/" in args.skill else args.skill
    adopted = post("skills/import", slow=True, skill=skill, mode=args.mode)["items"]
    listing(args, adopted, _("SKILL MODE STATE"), lambda each: (each["key"], args.mode, _(each["state"])))


@command(
    "skills create",
    "Write a skill of your own, private until you share it",
    arg("name", "the skill's name", metavar="NAME"),
    arg("--description", "what it does and when to use it; an agent chooses by this", default=""),
    SKILL_TEXT,
    arg("--permission", "one to declare; may be repeated", action="append", default=[]),
    arg("--trigger", "a phrase that should find it; may be repeated", action="append", default=[]),
    flag("--organisation", "for everyone (administrators only)"),
    JSON,
    example='release-notes\nrelease-notes --description "Writes release notes" --from steps.md',
)
def create_skill(args: Namespace) -> None:
    asks = not (args.description or args.path) and sys.stdin.isatty()
    description = prompt(_("What does it do, and when should it be used?")) if asks else args.description
    details = {"description": description, "permissions": args.permission, "triggers": args.trigger}
    with skill_from(args.path) as content:
        source = "forgeworks" if args.organisation else "personal"
        skill = server().call("POST", "skills", {"name": args.name, "source": source, **details, **content})
    report_state(args, skill)


@command(
    "skills edit", "Replace the SKILL.md, or all the files, of a skill written here", SKILL, SKILL_TEXT, JSON
)
def edit_skill(args: Namespace) -> None:
    with skill_from(args.path) as content:
        skill = put(f"skills/{quoted(args.skill)}", **content)
    report_state(args, skill)


@contextmanager
def skill_from(given: str | None) -> Iterator[Json]:
    from pathlib import Path

    if given and given != "-":
        yield skill_in(Path(given)) if Path(given).is_dir() else {"text": utf8_file(Path(given))}
        return
    err.write(_("Type the instructions, and end with Ctrl-D:") + "\n" if sys.stdin.isatty() else "")
    if not (typed := sys.stdin.buffer.read()).strip():
        raise Failure(_("Give the instructions with --from, or on standard input."), USAGE)
    with saved_on_failure(typed):
        yield {"text": utf8_text(typed, _("Standard input"))}


def skill_in(folder: Path) -> Json:
    paths = {path.relative_to(folder): path for path in sorted(folder.rglob("*"))}
    files = [
        {"path": inner.as_posix(), "text": utf8_file(path), "executable": os.access(path, os.X_OK)}
        for inner, path in paths.items()
        if path.is_file() and str(inner) != "SKILL.md" and NOT_OF_A_SKILL.isdisjoint(inner.parts)
    ]
    return {"text": utf8_file(folder / "SKILL.md"), "files": files}


def utf8_file(path: Path) -> str:
    if path.is_symlink():
        raise Failure(_("{path} is a link. Put the file itself there.", path=path))
    return utf8_text(path.read_bytes(), str(path))


def utf8_text(content: bytes, origin: str) -> str:
    try:
        return content.decode()
    except UnicodeDecodeError:
        raise Failure(
            _("{path} is not UTF-8 text. Convert it, or use: fwx skills install", path=origin)
        ) from None


@command(
    "skills share",
    "Show a personal skill to everyone",
    SKILL,
    flag("--private", "make it private again"),
    JSON,
)
def share_skill(args: Namespace) -> None:
    report_state(args, change_skill(args, "share", shared=not args.private))


@command("skills delete", "Delete a skill that was written here", SKILL, YES, JSON)
def delete_skill(args: Namespace) -> None:
    skill = get(f"skills/{quoted(args.skill)}")
    confirm(args, _("Delete {key}? [y/N]", **skill), _("Nothing was deleted."))
    remove(f"skills/{quoted(skill['key'])}")
    report(args, skill, _("Deleted {key}.", **skill))


@command(
    "skills install",
    "Audit a third party's pack, and install it as discovered",
    arg("address", "a git address, or a folder or archive here or on the server", metavar="FROM"),
    arg("--name", "what to call the pack"),
    arg("--ref", "a branch, a tag or a commit"),
    arg("--folder", "the only folder in it to take skills from"),
    flag("--dry-run", "audit it, and install nothing"),
    JSON,
    example="https://github.com/googleworkspace/cli --folder skills --name gws\nreversa.zip --dry-run",
)
def install_pack(args: Namespace) -> None:
    from pathlib import Path

    options = {"name": args.name, "folder": args.folder, "dry_run": args.dry_run}
    if (local := Path(args.address)).exists() and not args.ref and local.suffix != ".git":
        path = with_query("skill-packs/upload", {"file": local.resolve().name, **options})
        pack = server().call("POST", path, archive_of(local), slow=True)
    else:
        pack = post("skill-packs", slow=True, address=args.address, ref=args.ref, **options)
    print_json(pack) if args.json else show_audit(pack)
    if not args.dry_run:
        err.line(
            _("Installed. To approve those with no dangerous sign: fwx skills approve pack:{name}", **pack)
        )


def archive_of(path: Path) -> bytes:
    import io
    import tarfile

    if not path.is_dir():
        return path.read_bytes()
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(
            path.resolve(),
            ".",
            filter=lambda each: each if NOT_OF_A_SKILL.isdisjoint(each.name.split("/")) else None,
        )
    return packed.getvalue()


def show_audit(pack: Json) -> None:
    audited = pack["skills"]
    signs = [sign_row(sign, f"{each['name']}/") for each in audited for sign in each["signs"]]
    remarks = [remark_row(remark, f"{each['name']}/") for each in audited for remark in each["remarks"]]
    tables(
        (_("AUDIT WHERE SIGN LINE"), signs),
        (_("FILE REMARK"), [*remarks, *map(remark_row, pack["problems"])]),
    )
    risky = sum(any(sign["level"] == "danger" for sign in each["signs"]) for each in audited)
    out.line(
        _(
            "Skills in {name}: {count}. With dangerous signs: {risky}.",
            name=pack["name"],
            count=len(audited),
            risky=risky,
        )
    )


@command("skills packs", "List the installed packs", JSON)
def packs(args: Namespace) -> None:
    def row(pack: Json) -> Sequence[object]:
        installed = pack["installed"]
        return pack["name"], pack["skills"], len(pack["waiting"]), signature(installed), installed["address"]

    empty = _("No pack is installed. To add one: fwx skills install")
    listing(args, list(every("skill-packs")), _("PACK SKILLS WAITING INSTALLED FROM"), row, empty)


@command("skills uninstall", "Remove a pack", arg("pack", "its name", metavar="PACK", type=skill_name), JSON)
def uninstall_pack(args: Namespace) -> None:
    remove(pack_path(args.pack))
    packs(args)


@command(
    "skills variables",
    "List or change the variables that every sandbox is given",
    arg(
        "--set",
        "one that a skill requires; never a credential",
        metavar="NAME=VALUE",
        action="append",
        default=[],
    ),
    arg("--remove", "one to give no longer", metavar="NAME", action="append", default=[]),
    JSON,
    example="--set AWS_REGION=sa-east-1",
)
def sandbox_variables(args: Namespace) -> None:
    if not all(re.match(r"\w+=", each) for each in args.set):
        raise Failure(_("Give each as NAME=VALUE."), USAGE)
    for name, value in (each.split("=", 1) for each in args.set):
        put(f"sandbox-variables/{quoted(name)}", value=value)
    for name in args.remove:
        remove(f"sandbox-variables/{quoted(name)}")
    rows = list(every("sandbox-variables"))
    listing(args, rows, _("VARIABLE VALUE"), lambda each: (each["name"], each["value"]), _("None is set."))


topic("Skills in a session, and recipes")

RECIPE = arg("recipe", "a name from fwx recipes", metavar="RECIPE")
OF_PROJECT = arg("--project", "a project's, rather than the organisation's")
REQUEST = arg(
    "words", "what to work on, or - to read it from standard input", metavar="REQUEST", nargs="*", default=[]
)
APPROVAL = "approval"


@command(
    "session-skills",
    "List what a session's agent can use, and why each other skill cannot run",
    SESSION,
    JSON,
)
def session_skills(args: Namespace) -> None:
    listed = skills_of(args.session)
    listing(args, listed, _("SKILL STATUS USES WHY"), session_skill_row, _("The catalogue is empty."))


def skills_of(session: str) -> list[Json]:
    return list(every(f"sessions/{session}/skills"))


def session_skill_row(skill: Json) -> Sequence[object]:
    why = [f"{reason['cause']} {reason['next_step']}".strip() for reason in skill["reasons"]]
    if not why and (lacking := [each for each in skill["declared"] if each not in skill["granted"]]):
        why = [_("Not granted: {permissions}.", permissions=", ".join(lacking))]
    return skill["key"], _(skill["status"]), skill["uses"] or _("never"), " ".join(why)


def decide_on_skill(args: Namespace, session: str) -> None:
    """What waits may be someone else's private skill, which the list would not hold."""
    listed = [(each["key"], each["name"], each["decision_digest"]) for each in skills_of(session)]
    for asked in every("decisions", session=session, state="pending"):
        if asked["action"] == USE_SKILL:
            key = asked["details"]["skill"]
            listed.append((key, key.rpartition(":")[2], asked["digest"]))
    meant = [each for each in listed if args.skill == each[0] or args.skill.casefold() == each[1].casefold()]
    found = {key: digest for key, _name, digest in reversed(meant) if digest}
    key, digest = found.popitem() if len(found) == 1 else (args.skill, "-")  # the server says what is amiss
    path = f"sessions/{session}/skills/{quoted(key)}/decision"
    answered = post(path, approve=not args.refuse, digest=digest, note=args.note)
    report_answer(args, answered)


def show_undecided(session: str) -> None:
    """Risky skills that nobody has been asked about yet."""
    for skill in skills_of(session):
        if skill["status"] == "undecided":
            out.line(one_line(f"{skill['key']}: {session_skill_row(skill)[-1]}"), DIM)


@command(
    "skill run",
    "Have a session's agent follow one skill",
    SESSION,
    SKILL,
    REQUEST,
    NO_FOLLOW,
    LIVE_JSON,
    example='FWX-abc123 review.code "Mind the migration"',
)
def run_skill(args: Namespace) -> None:
    start_run(args, f"skills/{quoted(args.skill)}/run")


def start_run(args: Namespace, route: str, **body: object) -> None:
    with request_from(args.words) as text:
        started = post(f"sessions/{args.session}/{route}", slow=False, request=text, **body)
    if get(f"sessions/{args.session}")["state"] == "paused":
        raise Failure(how_to_resume(args.session))
    if args.no_follow:
        return report(args, started, _("Started. To watch: fwx attach {id}", id=args.session), DIM)
    end = follow_run(args.session, started["seq"], Narrator(args.session, err, args.json).tell)
    if end["kind"] == "recipe_waiting":
        hint = _("It goes on by itself after the answer. See: fwx approve {id}", id=args.session)
        raise Failure(hint, NO_VERDICT)
    if end["data"].get("outcome") != "done":
        sys.exit(FAILED)
    return None


def request_from(words: list[str]) -> AbstractContextManager[str]:
    return message_from(words) if words else nullcontext("")


def follow_run(session: str, after: int, tell: Callable[[Json], object]) -> Json:
    """The event at which it ends, or comes to wait for a person."""
    try:
        for event in follow(session, after):
            tell(event)
            if event["kind"] in ("recipe_finished", "recipe_waiting", "session_paused", "session_finished"):
                break
    except KeyboardInterrupt:
        raise Failure(
            _("Detached; it goes on. To stop it: fwx recipes stop {id}", id=session), INTERRUPTED
        ) from None
    return event


@command(
    "skills test",
    "Try an approved skill on an agent, with the cases in its tests.toml or with one given here",
    SKILL,
    REQUEST,
    arg("--agent", "the agent to try it on (default: octopus)", default="octopus"),
    arg("--project", "run in a checkout of this project"),
    arg(
        "--expect",
        "words that the reply must hold; may be repeated",
        metavar="TEXT",
        action="append",
        default=[],
    ),
    arg("--check", "a shell command that must then succeed", metavar="COMMAND", default=""),
    flag("--record", "if every case passes, record it as portable, in your name"),
    JSON,
    example='changelog --agent codex-cli --record\nchangelog "Describe the last commit" --expect Added',
)
def try_skill(args: Namespace) -> None:
    if args.record and args.words and not (args.expect or args.check):
        raise Failure(_("A case that cannot fail shows nothing: add --expect or --check."), USAGE)
    with request_from(args.words) as text:
        case = {"request": text, "expect": args.expect, "check": args.check}
        test = post(
            f"skills/{quoted(args.skill)}/test", agent=args.agent, project=args.project, slow=True, **case
        )
    test["cases"] = [each | outcome_of_case(each["session"]) for each in test["cases"]]
    print_json(test) if args.json else table(
        [_("RESULT SESSION REQUEST WHY").split(), *map(case_row, test["cases"])], True
    )
    results = {each["result"] for each in test["cases"]}
    if results != {"passed"}:
        sys.exit(FAILED if "failed" in results else NO_VERDICT)
    if args.record:
        record_passing(test, args.agent)


def outcome_of_case(session: str) -> Json:
    end = follow_run(session, 0, lambda _event: None)
    if end["kind"] == "recipe_waiting":
        return {"result": "waiting", "cause": _("To answer: {command}", command=f"fwx approve {session}")}
    return {
        "result": "passed" if end["data"].get("outcome") == "done" else "failed",
        "cause": end["data"].get("cause", ""),
    }


def case_row(case: Json) -> Sequence[object]:
    return _(case["result"]), case["session"], fit(one_line(case["request"]), 40), case["cause"]


def record_passing(test: Json, agent: str) -> None:
    path = f"skills/{quoted(test['skill'])}"
    skill = get(path)
    if skill["digest"] != test["digest"]:
        raise Failure(_("The skill changed during the test, so nothing was recorded."))
    result = "native" if skill["compatibility"].get(agent) == "native" else "portable"
    note = _("Passed in {sessions}", sessions=", ".join(each["session"] for each in test["cases"]))
    post(f"{path}/compat", agent=agent, compatibility=result, note=note)
    err.line(_("Recorded as {result} on {agent}.", result=result, agent=agent), GREEN)


@command(
    "recipes",
    "List the recipes",
    arg("--project", "only those that it can run"),
    JSON,
    example="create --help",
)
def recipes(args: Namespace) -> None:
    found = list(every("recipes", project=args.project))
    empty = _("There is no recipe yet. See: fwx recipes create --help")
    listing(args, found, _("RECIPE PROJECT STEPS DESCRIPTION"), recipe_row, empty)


def recipe_row(recipe: Json) -> Sequence[object]:
    words = [word for step in recipe["steps"] for word in [_(APPROVAL)] * step["approval"] + [step["skill"]]]
    return recipe["name"], recipe["project"] or "-", " > ".join(words), recipe["description"]


@command(
    "recipes create",
    "Keep a sequence of skills, with approvals between",
    arg("recipe", "its name", metavar="RECIPE"),
    arg(
        "words",
        "SKILL, SKILL=REQUEST, or approval to wait for a reviewer there",
        metavar="STEP",
        nargs="*",
        default=[],
    ),
    arg("--file", "the steps as a JSON list, which can also hold expect and check", type=file_text),
    arg("--description", "what it is for", default=""),
    OF_PROJECT,
    flag("--replace", "replace the recipe of that name"),
    JSON,
    example='fix debug approval "test.write=Cover the fix" review.code --project acme/portal',
)
def create_recipe(args: Namespace) -> None:
    if bool(args.words) == (args.file is not None):
        raise Failure(_("Give the steps as arguments, or with --file."), USAGE)
    try:
        steps = steps_in(args.words) if args.words else json.loads(args.file.encode())
    except ValueError as error:
        raise Failure(_("The file is not JSON: {error}", error=error), USAGE) from None
    facts = {"description": args.description, "project": args.project, "replace": args.replace}
    saved = post("recipes", name=args.recipe, steps=steps, **facts)
    report(args, saved, _("Saved. To run it: fwx recipes run ID {name}", name=saved["name"]))


def steps_in(words: list[str]) -> list[Json]:
    if words[-1] == APPROVAL:
        raise Failure(_("An approval goes before the step that it allows."), USAGE)
    steps = []
    for before, word in zip(["", *words], words):
        skill, _equals, request = word.partition("=")
        if word != APPROVAL:
            steps.append({"skill": skill, "request": request, "approval": before == APPROVAL})
    return steps


@command("recipes remove", "Delete a recipe; runs that have started go on", RECIPE, OF_PROJECT)
def remove_recipe(args: Namespace) -> None:
    remove(with_query(f"recipes/{quoted(args.recipe)}", {"project": args.project}))
    out.line(_("Removed {name}.", name=args.recipe))


@command(
    "recipes run",
    "Run a recipe in a session, and follow it until it ends or needs a reviewer",
    SESSION,
    RECIPE,
    REQUEST,
    arg("--from", "start at this step", metavar="N", dest="first_step", type=count, default=1),
    NO_FOLLOW,
    LIVE_JSON,
    example='FWX-abc123 fix "Totals are wrong for refunds"',
)
def run_recipe(args: Namespace) -> None:
    start_run(args, "recipe", recipe=args.recipe, first_step=args.first_step)


@command("recipes status", "Show how far a session's latest recipe has come", SESSION, JSON)
def recipe_status(args: Namespace) -> None:
    show_run(args, get(f"sessions/{args.session}/recipe"))


@command("recipes stop", "Stop a session's recipe, and the step that is under way", SESSION, JSON)
def stop_recipe(args: Namespace) -> None:
    show_run(args, remove(f"sessions/{args.session}/recipe"))


def show_run(args: Namespace, run: Json) -> None:
    if args.json:
        return print_json(run)
    earlier = ["skipped"] * (run["first_step"] - 1) + ["done"] * (run["step"] - run["first_step"])
    states = [*map(_, earlier), _(run["state"]), *["-"] * len(run["steps"])]
    steps = enumerate(zip(states, run["steps"]), 1)
    rows = [(number, state, step["skill"], step["request"]) for number, (state, step) in steps]
    table([_("STEP STATE SKILL REQUEST").split(), *rows], headed=True)
    return out.line(run["cause"], RED) if run["cause"] else None


topic("Projects and agents")


@command("projects", "List the projects that you can open", JSON, example="--json\nadd --help")
def projects(args: Namespace) -> None:
    listing(
        args,
        list(every("projects")),
        _("PROJECT ROLE REPOSITORY"),
        lambda project: (project["name"], project["role"], project["git_url"]),
        empty=_("No projects yet. An administrator can give you a role, or run: fwx projects add"),
    )


@command(
    "projects add",
    "Add a project (administrators only)",
    arg("name", "the project's name", metavar="NAME"),
    arg("git_url", "its repository, if it has one", metavar="GIT_URL", nargs="?"),
    arg("--token-file", "a file with the token for a private HTTPS remote", metavar="FILE", type=file_text),
    arg("--deploy-key", "a file with the private key for an SSH remote", metavar="FILE", type=file_text),
    JSON,
    example="acme/portal https://git.example.com/acme/portal.git --token-file token.txt",
)
def add_project(args: Namespace) -> None:
    token = args.token_file and args.token_file.strip()
    project = post("projects", name=args.name, git_url=args.git_url, token=token, deploy_key=args.deploy_key)
    report(args, project, _("Added {name}. Next: fwx start --project {name}", name=project["name"]))


@command(
    "projects options",
    "Show or change how a project is set up and published",
    PROJECT,
    arg("--setup", "one command to run in each new checkout; empty for none", metavar="COMMAND"),
    arg(
        "--toolchain",
        "all the server's folders to show read-only; alone, none",
        metavar="DIR",
        nargs="*",
        action="extend",
    ),
    arg(
        "--second-person",
        "whether publishing needs someone else's approval",
        action=argparse.BooleanOptionalAction,
    ),
    JSON,
    example='acme/portal --setup "npm ci" --toolchain /opt/node --second-person',
)
def project_options(args: Namespace) -> None:
    path = f"projects/{quoted(args.project)}/options"
    given = {"setup": args.setup, "toolchains": args.toolchain, "second_person": args.second_person}
    options = get(path) if all(value is None for value in given.values()) else amend(path, **given)
    facts = {
        _("Set-up"): options["setup"] or _("none"),
        _("Toolchains"): ", ".join(options["toolchains"]) or _("none"),
        _("Second person"): _("required") if options["second_person"] else _("not required"),
    }
    report_facts(args, options, facts)


@command(
    "hosts",
    "List or change the hosts that a project's sandboxes may reach",
    PROJECT,
    arg("--allow", "a host, host:port or *.domain to allow", metavar="HOST", action="append", default=[]),
    arg("--remove", "one to allow no longer", metavar="HOST", action="append", default=[]),
    JSON,
    example="acme/portal --allow '*.example.org'",
)
def hosts(args: Namespace) -> None:
    path = f"projects/{quoted(args.project)}/hosts"
    for host in (*args.allow, *args.remove):
        post(path, host=host, allowed=host not in args.remove)
    listing(args, list(every(path)), _("HOST"), lambda host: [host], _("No host is allowed for the project."))


@command("github", "Show which GitHub the server uses, and as whom (administrators only)", JSON)
def github(args: Namespace) -> None:
    site = get("github")
    kinds = {"token": _("a token"), "app": _("GitHub App {app_id}", **site)}
    facts = {
        _("Address"): site["url"],
        "API": site["api_url"],
        _("Credential"): kinds.get(site["credential"], _("none; to set one: fwx github set")),
        _("Set by"): "fwx github set" if site["stored"] else _("the server's environment"),
    }
    report_facts(args, site, facts)


@command(
    "github set",
    "Store a GitHub token, or a GitHub App's ID and private key",
    arg("--url", "the address of a GitHub Enterprise server"),
    arg("--token-file", "a file with the token; asked for if left out", metavar="FILE", type=file_text),
    arg("--app-id", "the App's ID", metavar="ID"),
    arg("--private-key", "a file with the App's private key", metavar="FILE", type=file_text),
    JSON,
    example="--token-file token.txt\n--app-id 12345 --private-key app.pem",
)
def set_github(args: Namespace) -> None:
    get("github")  # a refusal should come before a token is typed
    asks = args.token_file is None and not (args.app_id or args.private_key)
    token = prompt(_("Token (hidden):"), secret=True) if asks else args.token_file
    put("github", url=args.url, token=token, app_id=args.app_id, private_key=args.private_key)
    github(args)


@command("github remove", "Forget the stored GitHub address and credential", JSON)
def remove_github(args: Namespace) -> None:
    remove("github")
    github(args)


@command("agents", "List the agents, and what each one still needs", JSON)
def agents(args: Namespace) -> None:
    listing(
        args,
        list(every("agents")),
        _("AGENT STATE"),
        lambda agent: (agent["name"], agent["obstacle"] or _("ready")),
    )


topic("Models and spending")


@command("models", "Show providers, chains and resting models (administrators only)", JSON)
def models(args: Namespace) -> None:
    setup = get("models")
    if args.json:
        return print_json(setup)
    return tables(
        (_("PROVIDER KEY BILLING FORMATS ADDRESS"), map(provider_row, setup["providers"])),
        (chain_heads(), starmap(chain_row, setup["chains"].items())),
        (_("PRICE/1M INPUT OUTPUT CACHE-READ"), starmap(price_row, setup["prices"].items())),
        (_("RESTING UNTIL CAUSE"), map(rest_row, setup["resting"])),
    )


def provider_row(provider: Json) -> Sequence[object]:
    key, billing = provider["has_key"] and _("set"), _("paid") if provider["paid"] else _("free")
    return provider["name"], key or None, billing, ",".join(provider["formats"]), provider["base_url"]


def chain_heads() -> str:
    return _("CLASS AT-LIMIT NO-CREDIT CHAIN")


def chain_row(name: str, chain: Json) -> Sequence[object]:
    links = [_("subscription")] * chain["subscription"] + chain["links"]
    return name, chain["at_limit"], chain["no_credit"], " > ".join(links) or None


def price_row(link: str, price: Json) -> Sequence[object]:
    return link, *(price[kind] and dollars(float(price[kind])) for kind in ("input", "output", "cache_read"))


def rest_row(rest: Json) -> Sequence[object]:
    return rest["name"], local_time(rest["until"]), rest["cause"]


@command(
    "models provider",
    "Set up a provider, replacing its address and key together",
    arg("name", "openai, anthropic, gemini, openrouter, groq, ollama, or a name of yours", metavar="NAME"),
    arg("--base-url", "its address, unless it is the vendor's usual one", metavar="URL"),
    arg("--key-file", "a file with its key; asked for if left out", metavar="FILE", type=file_text),
    arg("--format", "chat, responses, messages or gemini; repeat for more", action="append"),
    flag("--free", "it costs nothing, and no key is asked for"),
    flag("--remove", "forget it and its key"),
    example="anthropic\nlab --base-url http://127.0.0.1:8080/v1 --free",
)
def set_provider(args: Namespace) -> None:
    path = f"models/providers/{quoted(args.name)}"
    if args.remove:
        remove(path)
        return out.line(_("Removed {name}.", name=args.name))
    get("models")  # a refusal should come before a key is typed
    asks = args.key_file is None and not args.free
    key = prompt(_("Key (hidden; empty for none):"), secret=True) if asks else args.key_file or ""
    put(path, key=key, base_url=args.base_url, formats=args.format, paid=False if args.free else None)
    return out.line(_("Saved {name}. Next: fwx models chain default {name}:MODEL", name=args.name))


@command(
    "models chain",
    "Set a task class's whole chain: its models in order, and its policies",
    arg(
        "name",
        "default, brain, classification, summaries, light_chat, heavy_reasoning or coding",
        metavar="CLASS",
    ),
    arg("links", "provider:model; with none, the default's models", metavar="LINK", nargs="*"),
    arg("--at-limit", "at a subscription's limit: paid (the default) or wait", default="paid"),
    arg(
        "--no-credit", "with no credit: subscription (the default), skip_paid or stop", default="subscription"
    ),
    flag("--no-subscription", "never use people's own subscriptions"),
    example="default anthropic:MODEL openai:MODEL\ncoding --at-limit wait",
)
def set_chain(args: Namespace) -> None:
    policies = {"at_limit": args.at_limit, "no_credit": args.no_credit}
    put(
        f"models/chains/{quoted(args.name)}",
        links=args.links,
        subscription=not args.no_subscription,
        **policies,
    )
    tables((chain_heads(), [chain_row(args.name, get("models")["chains"][args.name])]))


@command(
    "models price",
    "State a model's price, in dollars for a million tokens",
    arg("link", "provider:model", metavar="LINK"),
    arg("input", "for tokens in", metavar="INPUT", nargs="?", type=amount),
    arg("output", "for tokens out", metavar="OUTPUT", nargs="?", type=amount),
    arg("--cache-read", "for tokens read from the cache", metavar="USD", type=amount),
    flag("--remove", "go back to the bundled price"),
    example="lab:big 3 15 --cache-read 0.30",
)
def set_price(args: Namespace) -> None:
    path = f"models/prices/{quoted(args.link)}"
    if args.remove:
        remove(path)
    elif args.output:
        put(path, input=args.input, output=args.output, cache_read=args.cache_read)
    else:
        raise Failure(_("Give the input and output prices, or --remove."), USAGE)
    out.line(_("Saved."))


@command(
    "models local",
    "Set up a model on the server itself, which needs no key",
    arg("model", "OWNER/REPOSITORY[:QUANTISATION], or a GGUF on the server", metavar="MODEL", nargs="?"),
    flag("--remove", "stop any set-up, and delete what was downloaded"),
)
def local_model(args: Namespace) -> None:
    if args.remove:
        remove("models/local")
        return out.line(_("Removed {name}.", name="local"))
    local = get("models/local")
    if args.model or local["state"] in ("absent", "failed"):
        local = post("models/local", model=args.model)
    local = follow_set_up(local)
    if local["failure"]:
        raise Failure("{cause} {next_step}".format_map(local["failure"]))
    if not local["model"]:
        raise Failure(_("The set-up was cancelled."))
    return out.line(_("{link} is ready, and starts when it is first needed.", **local["model"]))


def follow_set_up(local: Json) -> Json:
    step = None
    while progress := local["progress"]:
        if step != (step := progress["step"]):
            err.line(progress["step"], DIM)
        if progress["total_bytes"]:
            err.in_passing(f"  {(progress['done_bytes'] or 0) / progress['total_bytes']:.0%}")
        time.sleep(0.5)
        local = get("models/local")
    return local


@command(
    "models search",
    "Show how the model for search by meaning stands",
    flag("--prepare", "download and load it now, and wait until it is ready"),
    JSON,
)
def search_model(args: Namespace) -> None:
    status = post("models/search") if args.prepare else get("models/search")
    while args.prepare and status["state"] in ("downloading", "loading"):
        err.in_passing(status["summary"])
        time.sleep(0.5)
        status = get("models/search")
    if args.prepare and status["failure"]:
        raise Failure("{cause} {next_step}".format_map(status["failure"]))
    print_json(status) if args.json else show_search_model(status)


def show_search_model(status: Json) -> None:
    out.line(status["summary"])
    if status["model"]:
        out.line(_("{model}; passages that wait for a vector: {waiting}", **status), DIM)
    if status["failure"]:
        out.line("{cause} {next_step}".format_map(status["failure"]), RED)


@command("models wake", "Try every resting model again")
def wake_models(args: Namespace) -> None:
    remove("models/rests")
    out.line(_("No model is resting now."))


@command(
    "spend",
    "Show a month's spending against its caps",
    arg("--month", "such as 2030-01 (default: this one, in UTC)", metavar="YYYY-MM"),
    JSON,
    example="--month 2030-01\ncap --help",
)
def spend(args: Namespace) -> None:
    month = get("spend", month=args.month)
    if args.json:
        return print_json(month)
    return tables(
        (_("MONTH SPENT CAP"), [account_row(month["overall"] | {"name": month["month"]})]),
        (_("PROJECT SPENT CAP"), map(account_row, filter(is_in_use, month["projects"]))),
        (_("KEY SPENT CAP"), map(account_row, filter(is_in_use, month["keys"]))),
        (_("MODEL SPENT CALLS"), ((name, cost(use), use["calls"]) for name, use in month["models"].items())),
    )


def is_in_use(account: Json) -> bool:
    return bool(account["spent_usd"]) or account["cap_usd"] is not None


def account_row(account: Json) -> Sequence[object]:
    limit = _("none") if account["cap_usd"] is None else dollars(account["cap_usd"])
    return account["name"], dollars(account["spent_usd"]), limit


def cost(usage: Json) -> str:
    return dollars(usage["cost_usd"]) + (f" ({_('estimated')})" if usage["estimated"] else "")


@command(
    "spend cap",
    "Set the monthly cap of the server, a project or a key",
    arg("cap", "dollars, or none to lift it", metavar="USD", type=cap),
    arg("--project", "a name from fwx projects"),
    arg("--key", "an id or a name from fwx keys"),
    example="200\n20 --project acme/portal\nnone --key shop",
)
def set_cap(args: Namespace) -> None:
    put(f"{capped(args.project, args.key)}/cap", monthly_cap_usd=args.cap)
    spend(argparse.Namespace(month=None, json=False))  # the operator's own cap may be lower


def capped(project: str | None, key: str | None) -> str:
    if project is not None and key is not None:
        raise Failure(_("Give --project or --key, not both."), USAGE)
    if key is not None:
        return key_path(key)
    return "spend" if project is None else f"projects/{quoted(project)}"


# Reading the command line

OVERVIEW = """\
Work with coding agents on a ForgeWorks server.

usage: fwx COMMAND [--help]
{commands}

examples:
  fwx login
  ID=$(fwx start --project acme/portal --issue 812)
  fwx ask $ID "Find the bug, fix it and commit"
  fwx diff $ID
  fwx publish $ID

environment:
  FWX_URL and FWX_TOKEN override ~/.config/fwx/config.json. FWX_TOKEN may be an API key.
  LC_ALL, LC_MESSAGES or LANG chooses English or Portuguese. NO_COLOR turns colour off.

exit codes:
  0 done; 1 refused, or the turn failed, was cancelled or is paused; 2 wrong usage; 3 not signed in;
  4 server unreachable; 5 CI has no verdict, or a run waits; 130 interrupted; 141 output closed.
  Commands that run something pass on its code.
"""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Failure(f"{self.prog}: {message}\n{_('See: {command} --help', command=self.prog)}", USAGE)

    def print_help(self, file: object = None) -> None:
        out.write(self.format_help())


def overview() -> str:
    lines = []
    for position, (name, (_action, summary, *_rest)) in enumerate(COMMANDS.items()):
        if position in TOPICS:
            lines.append(f"\n{_(TOPICS[position])}:")
        lines.append(f"  {name:<21}{_(summary)}")
    return re.sub(r"\S.*", lambda line: _(line[0]), OVERVIEW).format(commands="\n".join(lines))


def parser_for(name: str) -> Parser:
    # argparse has no other way to take translations of its own words.
    vars(argparse)["_"] = lambda text: text and text.replace(text.strip(), _(text.strip()))
    _action, summary, arguments, example = COMMANDS[name]
    examples = "".join(f"\n  fwx {name} {line}" for line in example.splitlines())
    family = "".join(
        f"\n  {other:<21}{_(COMMANDS[other][1])}" for other in COMMANDS if other.startswith(f"{name} ")
    )
    sections = (family and _("commands:") + family, examples and _("examples:") + examples)
    parser = Parser(f"fwx {name}", description=_(summary), epilog="\n\n".join(filter(None, sections)))
    parser.formatter_class, parser.allow_abbrev = argparse.RawDescriptionHelpFormatter, False
    for argument, about, options in arguments:
        parser.add_argument(argument, help=_(about), **options)
    parser.usage = parser.format_usage().partition(": ")[2]  # argparse would cut it at the English length
    return parser


def dispatch(argv: list[str]) -> None:
    if argv[:1] == ["help"]:
        argv = [*argv[1:], "--help"]
    if not argv or argv[0] in ("-h", "--help"):
        (out if argv else err).write(overview())
        sys.exit(0 if argv else USAGE)
    name = " ".join(argv[:2]) if " ".join(argv[:2]) in COMMANDS else argv[0]
    if name not in COMMANDS:
        raise Failure(_("There is no command named {name}. See: fwx --help", name=name), USAGE)
    action, _summary, arguments, _example = COMMANDS[name]
    argv = argv[len(name.split()) :]
    if "--" in argv and any(argument[0] == "words" for argument in arguments):
        split = argv.index("--")  # argparse would also drop a `--` among the words
        args = parser_for(name).parse_intermixed_args(argv[:split])
        args.words = [*args.words, *argv[split + 1 :]]
    else:
        args = parser_for(name).parse_intermixed_args(argv)
    action(args)


def outcome(argv: list[str]) -> int:
    try:
        dispatch(argv)
    except Failure as failure:
        err.line(str(failure), "" if failure.exit_code == INTERRUPTED else RED)
        return failure.exit_code
    except BrokenPipeError:
        raise
    except OSError as error:
        err.line(f"fwx: {error}", RED)
        return FAILED
    except Exception:
        from traceback import format_exc

        err.line(format_exc() + _("This is a bug in fwx. Please report it, with the lines above."), RED)
        return FAILED
    return 0


def main() -> None:
    # os._exit neither waits for requests in flight nor flushes into a closed pipe.
    try:
        sys.exit(outcome(sys.argv[1:]))
    except BrokenPipeError:
        os._exit(PIPE_CLOSED)
    except KeyboardInterrupt:
        err.write("\n" if err.is_terminal else "")
        os._exit(INTERRUPTED)


# English => Portuguese. A long entry breaks before its arrow.
PORTUGUESE = """
a file or an image to send with it; can be repeated => um arquivo ou imagem para enviar junto; pode repetir
{path} cannot be attached: {cause}. => Não foi possível anexar {path}: {cause}.
only those with these words in their title, project, branch or author
  => só as que têm estas palavras no título, projeto, branch ou autor
Executed in => Executou em
{path} cannot be read, so it is ignored. => Não foi possível ler {path}, que será ignorado.
No pack is installed. To add one: fwx skills install
  => Nenhum pacote instalado. Para instalar: fwx skills install
never => nunca
has changed since => mudou desde então
is gone => sumiu
Skill => Skill
About => Sobre
Source => Origem
Scope => Escopo
Imported => Importada
Original => Original
Requires => Exige
Unavailable => Indisponível
Used => Uso
New: {new}. Changed: {changed}. Gone: {gone}. => Novas: {new}. Alteradas: {changed}. Sumidas: {gone}.
{key} is {state}. => {key} está {state}.
Approved every skill of {name} that was waiting and has no dangerous sign.
  => Aprovadas todas as skills de {name} que esperavam e não têm sinal perigoso.
nothing => nada
Granted to {key}: {permissions}. => Concedido a {key}: {permissions}.
Recorded: {skill} is {result} on {agent}. => Registrado: {skill} é {result} em {agent}.
SKILL MODE STATE => SKILL MODO ESTADO
Delete {key}? [y/N] => Apagar {key}? [s/N]
Deleted {key}. => {key} apagada.
Skills in {name}: {count}. With dangerous signs: {risky}.
  => Skills em {name}: {count}. Com sinais perigosos: {risky}.
PACK SKILLS WAITING INSTALLED FROM => PACOTE SKILLS ESPERANDO INSTALADO DE
VARIABLE VALUE => VARIÁVEL VALOR
None is set. => Nenhuma está definida.
"{text}" is not a skill; fwx skills lists them => "{text}" não é uma skill; fwx skills lista todas
high => alto
PERMISSION STATE RISK => PERMISSÃO ESTADO RISCO
AGENT COMPATIBILITY SIGNED => AGENTE COMPATIBILIDADE ASSINATURA
FILE BYTES => ARQUIVO BYTES
AUDIT WHERE SIGN LINE => AUDITORIA ONDE SINAL LINHA
FILE REMARK => ARQUIVO OBSERVAÇÃO
HISTORY SIGNED => HISTÓRICO ASSINATURA
SOURCE SKILLS PLACE STATE => ORIGEM SKILLS LUGAR ESTADO
SKIPPED REASON => IGNORADO MOTIVO
It does not run until it is approved: fwx skills approve {key}
  => Ela não roda até ser aprovada: fwx skills approve {key}
Dangerous signs are accepted one skill at a time. => Sinais perigosos são aceitos uma skill por vez.
These have some; read each with fwx skills show: {keys}
  => Estas têm; leia cada uma com fwx skills show: {keys}
What does it do, and when should it be used? => O que ela faz, e quando deve ser usada?
Give the instructions with --from, or on standard input.
  => Passe as instruções com --from, ou pela entrada padrão.
{path} is a link. Put the file itself there. => {path} é um link. Ponha o próprio arquivo ali.
Installed. To approve those with no dangerous sign: fwx skills approve pack:{name}
  => Instalado. Para aprovar as que não têm sinal perigoso: fwx skills approve pack:{name}
Give each as NAME=VALUE. => Informe cada uma como NOME=VALOR.
No skill matches. => Nenhuma skill corresponde.
Since its approval, {path} was {how}. => Desde a aprovação, {path} foi {how}.
granted => concedida
only declared => só declarada
No agent gets it until a result is recorded: fwx skills compat {key} AGENT portable
  => Nenhum agente a recebe até haver um resultado registrado: fwx skills compat {key} AGENTE portable
Type the instructions, and end with Ctrl-D: => Digite as instruções e termine com Ctrl-D:
Standard input => A entrada padrão
{path} is not UTF-8 text. Convert it, or use: fwx skills install
  => {path} não é texto UTF-8. Converta-o, ou use: fwx skills install
commands: => comandos:
SKILL SOURCE SCOPE STATE AGENTS USED ABOUT => SKILL ORIGEM ESCOPO ESTADO AGENTES USO SOBRE
for an earlier text => para um texto anterior
The skill catalogue; alone, the same as skills list => O catálogo de skills; sozinho, o mesmo que skills list
{path}: binary file; not shown. => {path}: arquivo binário; não exibido.
forgeworks, project, personal, house, runtime, or an agent's name
  => forgeworks, project, personal, house, runtime, ou o nome de um agente
only those that are native or portable on this agent => só as que são native ou portable neste agente
words to look for => palavras a procurar
only those in this state => só as que estão neste estado
only those of this pack => só as deste pacote
as this project's sessions would have it => como seria nas sessões deste projeto
List the skills that you can see => Lista as skills que você enxerga
Show a skill, with its audit and its history => Mostra uma skill, com auditoria e histórico
a name or a key from fwx skills => um nome ou uma chave de fwx skills
with its SKILL.md => com o SKILL.md junto
print only this file of it => imprime só este arquivo dela
Show where the server looks, and whether it can read each place
  => Mostra onde o servidor procura, e se consegue ler cada lugar
stop looking in a folder that was imported => para de procurar em uma pasta importada
Look for skills again (administrators only) => Procura skills de novo (só administradores)
only in this project's repository => só no repositório deste projeto
Record that you have read a skill => Registra que você leu uma skill
a remark to keep with your name => uma observação a guardar com o seu nome
only if it still has this digest, from fwx skills show
  => só se ela ainda tiver este digest, de fwx skills show
Approve a skill's present content, which makes it usable
  => Aprova o conteúdo atual de uma skill, tornando-a utilizável
a name, a key, or pack:NAME for a whole pack => um nome, uma chave, ou pack:NOME para um pacote inteiro
even though its audit found dangerous signs => mesmo que a auditoria tenha achado sinais perigosos
Take a skill out of use, whatever happens to its files
  => Tira uma skill de circulação, mudem ou não os arquivos
why, for everyone who sees it => o motivo, para todos que a virem
Lift a block; the skill is discovered again => Desfaz um bloqueio; a skill volta a descoberta
Retire an approved skill => Descontinua uma skill aprovada
Put a skill away => Arquiva uma skill
Grant a permission to a skill => Concede uma permissão a uma skill
one that the skill declares => uma que a skill declare
Take a permission back from a skill => Revoga uma permissão de uma skill
Record, under your name, how a skill did on an agent
  => Registra, em seu nome, como uma skill se saiu em um agente
a name from fwx agents => um nome de fwx agents
what you found => o que você constatou
Adopt a skill that was found, or a folder of them => Adota uma skill descoberta, ou uma pasta delas
a name, a key, or the path of a folder on the server
  => um nome, uma chave, ou o caminho de uma pasta no servidor
reference (the default) follows it in place; mirror keeps a copy; promote makes an organisation skill
  => reference (o padrão) a acompanha onde está; mirror guarda uma cópia; promote cria uma skill da organização
Write a skill of your own, private until you share it => Cria uma skill sua, privada até você compartilhar
the skill's name => o nome da skill
what it does and when to use it; an agent chooses by this
  => o que ela faz e quando usar; o agente escolhe por isto
a file, or a folder with a SKILL.md (default: standard input)
  => um arquivo, ou uma pasta com SKILL.md (padrão: a entrada padrão)
one to declare; may be repeated => uma a declarar; pode repetir
a phrase that should find it; may be repeated => uma frase que deve encontrá-la; pode repetir
for everyone (administrators only) => para todos (só administradores)
Replace the SKILL.md, or all the files, of a skill written here
  => Troca o SKILL.md, ou todos os arquivos, de uma skill criada aqui
Show a personal skill to everyone => Mostra uma skill pessoal a todos
make it private again => torna-a privada de novo
Delete a skill that was written here => Apaga uma skill criada aqui
Audit a third party's pack, and install it as discovered
  => Audita um pacote de terceiros e instala as skills como descobertas
a git address, or a folder or archive here or on the server
  => um endereço git, ou uma pasta ou arquivo compactado daqui ou do servidor
what to call the pack => o nome a dar ao pacote
a branch, a tag or a commit => uma branch, uma tag ou um commit
the only folder in it to take skills from => a única pasta dele de onde tirar skills
audit it, and install nothing => audita, sem instalar nada
List the installed packs => Lista os pacotes instalados
Remove a pack => Remove um pacote
its name => o nome dele
List or change the variables that every sandbox is given
  => Lista ou altera as variáveis que todo sandbox recebe
one that a skill requires; never a credential => uma que uma skill exige; nunca uma credencial
one to give no longer => uma a não passar mais
Skills => Skills
discovered => descoberta
reviewed => revisada
approved => aprovada
active => ativa
deprecated => descontinuada
archived => arquivada
blocked => bloqueada
shared => todos
private => privada
readable => legível
missing => não existe
unreadable => ilegível
unread => ainda não lida
danger => perigo
caution => atenção
No answer to "{question}" came on standard input. => Não veio resposta para "{question}" na entrada padrão.
{url} is not a server's address, such as {example}. => {url} não é um endereço de servidor, como {example}.
You are not signed in to {url}. Run: fwx login --url {url}
  => Você não entrou em {url}. Rode: fwx login --url {url}
Your login has ended. Run: fwx login --url {url} => Seu login terminou. Rode: fwx login --url {url}
The server does not accept FWX_TOKEN. Replace it, or unset it and run: fwx login
  => O servidor não aceita o FWX_TOKEN. Troque-o, ou remova-o e rode: fwx login
{url} redirects to {to}. => {url} redireciona para {to}.
If you trust that address, sign in to it. => Se você confia nesse endereço, entre por ele.
Cannot reach {url}: {reason}. => Não foi possível conectar a {url}: {reason}.
Check the address, and that the server is running. => Confira o endereço e se o servidor está no ar.
{url} does not answer as ForgeWorks does ({sign}). => {url} não responde como o ForgeWorks ({sign}).
The server's answer was not understood ({field}). => A resposta do servidor não foi entendida ({field}).
This is a bug in fwx. Please report it, with the lines above.
  => Isto é um bug do fwx. Por favor, relate-o com as linhas acima.
Check the address, or download its own client from /fwx. => Confira o endereço, ou baixe o cliente dele em /fwx.
The connection was lost. Trying again... => A conexão caiu. Tentando de novo...
Connected again. => Conexão restabelecida.

exit {code} => código {code}
ok => ok
failed => falhou
timed out => tempo esgotado
refused => recusado
waiting => aguardando
cancelled => cancelado
interrupted => interrompido
The turn was cancelled. => O turno foi cancelado.
{author} renamed the session: {title} => {author} renomeou a sessão: {title}
The server restarted, and the turn goes on. => O servidor reiniciou, e o turno continua.
Earlier messages were summarised to make room. => As mensagens anteriores foram resumidas para abrir espaço.
{author} asked to cancel. => {author} pediu para cancelar.
{author} switched from {from_agent} to {to_agent}. => {author} trocou de {from_agent} para {to_agent}.
{to_agent} takes over from {from_agent}. => {to_agent} assume no lugar de {from_agent}.
Waiting: {reason} => Aguardando: {reason}
Until {time}. => Até {time}.
The wait is over. => A espera acabou.
{agent} tries again after the limit. => {agent} tenta de novo depois do limite.
{agent} goes on with the same turn. => {agent} continua o mesmo turno.
The turn goes on from where it was paused. => O turno continua de onde foi pausado.
{author} set the phase: {phase} => {author} definiu a etapa: {phase}
{author} paused the session. => {author} pausou a sessão.
{author} resumed the session. => {author} retomou a sessão.
{author} finished the session. => {author} encerrou a sessão.
{agent} runs on {author}'s subscription, so only they can execute here.
  => {agent} usa a assinatura de {author}, então só essa pessoa pode executar aqui.
This turn cost {cost}. => Este turno custou {cost}.
reach {host} => acessar {host}
Waiting for approval: {what} => Aguardando aprovação: {what}
To answer: {command} => Para responder: {command}
{author} approved: {what} => {author} aprovou: {what}
{author} refused: {what} => {author} recusou: {what}

Sign in, and keep a token (never the password) => Entra e guarda um token (nunca a senha)
the server's address (default: the last one used, or http://127.0.0.1:8700)
  => o endereço do servidor (padrão: o último usado, ou http://127.0.0.1:8700)
your username; asked for if left out => seu usuário; é perguntado se faltar
{url} is not encrypted: the network can read your password.
  => {url} não usa criptografia: a rede pode ler a sua senha.
Username: => Usuário:
Password: => Senha:
Signed in to {url} as {username}. => Você entrou em {url} como {username}.
FWX_TOKEN is set, and is used in place of this login. => FWX_TOKEN está definido e vale no lugar deste login.
End this login, here and on the server => Encerra este login, aqui e no servidor
The server could not end the login, so its token is valid until it expires.
  => O servidor não pôde encerrar o login, então o token vale até expirar.
Signed out. => Você saiu.
Show who you are signed in as, and where => Mostra com que usuário você entrou, e onde
administrator => administrador
{name} at {url} => {name} em {url}
Change your password => Troca a sua senha
Current password: => Senha atual:
New password: => Nova senha:
New password again: => Repita a nova senha:
The two differ, so nothing was changed. => As duas são diferentes, então nada mudou.
The password is changed, and your other logins have ended.
  => A senha foi trocada, e os seus outros logins foram encerrados.
List API keys => Lista as chaves de API
revoked => revogada
ID NAME OWNER SCOPES EXPIRES => ID NOME DONO ESCOPOS EXPIRA
No API keys. To make one: fwx keys create => Nenhuma chave de API. Para criar uma: fwx keys create
Make an API key, and print its secret this once => Cria uma chave de API e imprime o segredo uma única vez
what the key is for => para que serve a chave
leitura (read), chat, conhecimento, decisoes, projetos, ambientes or admin; repeat for more
  => leitura, chat, conhecimento, decisoes, projetos, ambientes ou admin; repita para mais de um
days or a date (UTC), such as 90d or 2030-12-31 => dias ou uma data (UTC), como 90d ou 2030-12-31
the most that it may spend in a month => o máximo que ela pode gastar por mês
Keep it now: it is not shown again. To end it: fwx keys revoke {id}
  => Guarde agora: ela não aparece de novo. Para revogar: fwx keys revoke {id}
End an API key at once => Revoga uma chave de API na hora
an id or a name from fwx keys => um id ou um nome de fwx keys
Revoked {key}. => {key} revogada.
{key} does not name exactly one key in use. Give an id from: fwx keys
  => {key} não identifica exatamente uma chave em uso. Use um id de: fwx keys
List the agents that can run on your own login => Lista os agentes que podem usar a sua própria assinatura
connected => conectado
not connected => não conectado
To connect one: fwx subscription add AGENT => Para conectar um: fwx subscription add AGENTE
The vendor's terms apply: {terms} => Valem os termos do fornecedor: {terms}
Store your own login to an agent, from a file, a pipe or a hidden prompt
  => Guarda o seu login de um agente, vindo de arquivo, pipe ou digitação oculta
a name from fwx subscription => um nome de fwx subscription
a file with the login => um arquivo com o login
Choose one of: {names}. => Escolha entre: {names}.
A session that runs on it is then yours alone: nobody else can execute in it.
  => A sessão que usar essa assinatura passa a ser só sua: ninguém mais executa nela.
Login (hidden; for several lines, use --file): => Login (oculto; para várias linhas, use --file):
Connected {agent}. Sessions started with --shared never use it.
  => {agent} conectado. Sessões abertas com --shared nunca usam a assinatura.
Forget your login to an agent => Esquece o seu login de um agente
Removed {name}. => {name} removido.

List the projects that you can open => Lista os projetos que você pode abrir
PROJECT ROLE REPOSITORY => PROJETO PAPEL REPOSITÓRIO
No projects yet. An administrator can give you a role, or run: fwx projects add
  => Nenhum projeto ainda. Um administrador pode dar um papel a você, ou rodar: fwx projects add
Add a project (administrators only) => Adiciona um projeto (só administradores)
the project's name => o nome do projeto
its repository, if it has one => o repositório, se houver
a file with the token for a private HTTPS remote => um arquivo com o token de um remoto HTTPS privado
a file with the private key for an SSH remote => um arquivo com a chave privada de um remoto SSH
Added {name}. Next: fwx start --project {name} => {name} adicionado. Agora: fwx start --project {name}
List the agents, and what each one still needs => Lista os agentes e o que falta a cada um
AGENT STATE => AGENTE ESTADO
ready => pronto
List or change the hosts that a project's sandboxes may reach
  => Lista ou altera os hosts que os sandboxes de um projeto podem acessar
a host, host:port or *.domain to allow => um host, host:porta ou *.domínio a liberar
one to allow no longer => um que deixa de ser liberado
HOST => HOST
No host is allowed for the project. => Nenhum host está liberado para o projeto.

Show providers, chains and resting models (administrators only)
  => Mostra provedores, cadeias e modelos em descanso (só administradores)
PROVIDER KEY BILLING FORMATS ADDRESS => PROVEDOR CHAVE COBRANÇA FORMATOS ENDEREÇO
CLASS AT-LIMIT NO-CREDIT CHAIN => CLASSE NO-LIMITE SEM-CRÉDITO CADEIA
PRICE/1M INPUT OUTPUT CACHE-READ => PREÇO/1M ENTRADA SAÍDA CACHE
RESTING UNTIL CAUSE => DESCANSANDO ATÉ CAUSA
set => definida
paid => pago
free => grátis
subscription => assinatura
Set up a provider, replacing its address and key together => Configura um provedor, trocando endereço e chave juntos
openai, anthropic, gemini, openrouter, groq, ollama, or a name of yours
  => openai, anthropic, gemini, openrouter, groq, ollama, ou um nome seu
its address, unless it is the vendor's usual one => o endereço, se não for o habitual do fornecedor
a file with its key; asked for if left out => um arquivo com a chave; é perguntada se faltar
chat, responses, messages or gemini; repeat for more => chat, responses, messages ou gemini; repita para mais de um
it costs nothing, and no key is asked for => não custa nada, e nenhuma chave é perguntada
forget it and its key => esquece o provedor e a chave
Key (hidden; empty for none): => Chave (oculta; vazia para nenhuma):
Saved {name}. Next: fwx models chain default {name}:MODEL
  => {name} salvo. Agora: fwx models chain default {name}:MODELO
Set a task class's whole chain: its models in order, and its policies
  => Define toda a cadeia de uma classe de tarefa: os modelos em ordem e as políticas
default, brain, classification, summaries, light_chat, heavy_reasoning or coding
  => default, brain, classification, summaries, light_chat, heavy_reasoning ou coding
provider:model; with none, the default's models => provedor:modelo; sem nenhum, os modelos de default
at a subscription's limit: paid (the default) or wait => no limite da assinatura: paid (padrão) ou wait
with no credit: subscription (the default), skip_paid or stop => sem crédito: subscription (padrão), skip_paid ou stop
never use people's own subscriptions => nunca usa as assinaturas das pessoas
State a model's price, in dollars for a million tokens => Informa o preço de um modelo, em dólares por milhão de tokens
provider:model => provedor:modelo
for tokens in => dos tokens de entrada
for tokens out => dos tokens de saída
for tokens read from the cache => dos tokens lidos do cache
go back to the bundled price => volta ao preço de fábrica
Give the input and output prices, or --remove. => Informe os preços de entrada e de saída, ou --remove.
Saved. => Salvo.
Set up a model on the server itself, which needs no key => Instala um modelo no próprio servidor, sem precisar de chave
OWNER/REPOSITORY[:QUANTISATION], or a GGUF on the server => DONO/REPOSITÓRIO[:QUANTIZAÇÃO], ou um GGUF no servidor
stop any set-up, and delete what was downloaded => interrompe a instalação e apaga o que foi baixado
Show how the model for search by meaning stands => Mostra a situação do modelo da busca por significado
download and load it now, and wait until it is ready => baixa e carrega agora, e espera até ficar pronto
{model}; passages that wait for a vector: {waiting} => {model}; trechos à espera de vetor: {waiting}
The set-up was cancelled. => A instalação foi cancelada.
{link} is ready, and starts when it is first needed. => {link} está pronto e inicia quando for preciso.
Try every resting model again => Volta a tentar todos os modelos em descanso
No model is resting now. => Nenhum modelo está em descanso agora.
Show a month's spending against its caps => Mostra o gasto de um mês e os tetos
such as 2030-01 (default: this one, in UTC) => como 2030-01 (padrão: o atual, em UTC)
MONTH SPENT CAP => MÊS GASTO TETO
PROJECT SPENT CAP => PROJETO GASTO TETO
KEY SPENT CAP => CHAVE GASTO TETO
MODEL SPENT CALLS => MODELO GASTO CHAMADAS
none => nenhum
estimated => estimado
Set the monthly cap of the server, a project or a key => Define o teto mensal do servidor, de um projeto ou de uma chave
dollars, or none to lift it => dólares, ou none para tirar o teto
a name from fwx projects => um nome de fwx projects
Give --project or --key, not both. => Use --project ou --key, não os dois.

Start a session, and print its id => Abre uma sessão e imprime o id dela
a name from fwx projects, or __free__ for a private chat
  => um nome de fwx projects, ou __free__ para uma conversa privada
what the session is for => para que serve a sessão
a name from fwx agents, or auto (default: the first; auto if you have a subscription)
  => um nome de fwx agents, ou auto (padrão: o primeiro; auto se você tem assinatura)
for several people, so nobody's subscription is used in it => para várias pessoas; não usa a assinatura de ninguém
{name} cannot work yet: {obstacle} => {name} ainda não pode trabalhar: {obstacle}
Next: fwx ask {id} "..." => Agora: fwx ask {id} "..."
List sessions, newest first => Lista as sessões, das mais novas às mais antigas
only this project's => só as deste projeto
only those that are new, running, waiting, idle, failed, paused or finished
  => só as que estão em new, running, waiting, idle, failed, paused ou finished
at most this many (default: all) => no máximo esta quantidade (padrão: todas)
ID STATE PHASE DURATION COST PROJECT AGENT TITLE => ID ESTADO ETAPA DURAÇÃO CUSTO PROJETO AGENTE TÍTULO
No sessions. To begin one: fwx start => Nenhuma sessão. Para abrir uma: fwx start
Show one session in detail => Mostra uma sessão em detalhe
Session => Sessão
Title => Título
Objective => Objetivo
State => Estado
Phase => Etapa
Waiting => Aguardando
Reserved for => Reservada para
Cost => Custo
Queued => Na fila
Project => Projeto
Branch => Branch
Agent => Agente
Started => Início
Duration => Duração
Usage => Consumo
Failure => Falha
Page => Página
calls: {calls}; tokens: {input_tokens} in, {output_tokens} out
  => chamadas: {calls}; tokens: {input_tokens} de entrada, {output_tokens} de saída
Send a message, and follow the agent's turn to its end => Envia uma mensagem e acompanha o turno até o fim
the message, or - to read it from standard input => a mensagem, ou - para lê-la da entrada padrão
return as soon as the message is stored => retorna assim que a mensagem for guardada
Queued behind another turn. => Na fila, atrás de outro turno.
Sent. To watch: fwx attach {id} => Enviada. Para acompanhar: fwx attach {id}
Give the message as arguments, or - to read it from standard input.
  => Passe a mensagem como argumentos, ou - para lê-la da entrada padrão.
Your message is saved in {path} => Sua mensagem está salva em {path}
Detached; the turn goes on. => Você deixou de acompanhar; o turno continua.
Detached; your message keeps its place. => Você deixou de acompanhar; sua mensagem continua na fila.
To watch: fwx attach {id}. To stop the current turn: fwx cancel {id}
  => Para acompanhar: fwx attach {id}. Para parar o turno atual: fwx cancel {id}
Show the recent conversation, then follow it live => Mostra a conversa recente e a acompanha ao vivo
how many messages back to start (default: 10) => quantas mensagens voltar (padrão: 10)
{id} ({state}) {title} - Ctrl-C detaches => {id} ({state}) {title} - Ctrl-C para sair
Earlier messages are left out; --last shows more. => Há mensagens anteriores; --last mostra mais.
Stop the current turn; queued messages still run => Para o turno atual; as mensagens na fila ainda rodam
The session is paused, and your message keeps its place. To go on: fwx resume {id}
  => A sessão está pausada, e a sua mensagem mantém o lugar. Para continuar: fwx resume {id}
Hand a session, and any turn in progress, to another agent => Passa a sessão, e o turno em andamento, a outro agente
a name from fwx agents, or auto to let the platform choose => um nome de fwx agents, ou auto para a plataforma escolher
why, for the record and the next agent => o motivo, para o registro e para o próximo agente
{id} goes on with {agent}. => {id} segue com {agent}.
Stop the agent where it is; messages queue until it is resumed
  => Para o agente onde está; as mensagens ficam na fila até retomar
Paused. To go on: fwx resume {id} => Pausada. Para continuar: fwx resume {id}
Go on with the paused turn, then with the queue => Continua o turno pausado, e depois a fila
Resumed. To watch: fwx attach {id} => Retomada. Para acompanhar: fwx attach {id}
End a session for good; its log and changes stay readable
  => Encerra uma sessão de vez; o registro e as mudanças continuam legíveis
Finished {id}. Its changes stay readable: fwx diff {id} => {id} encerrada. As mudanças continuam legíveis: fwx diff {id}
Show a session's phase, or override it => Mostra a etapa de uma sessão, ou força outra
plan, build, test, review, publish, done, or auto to infer it
  => plan, build, test, review, publish, done, ou auto para inferir
List what needs you, or answer a decision => Lista o que precisa de você, ou responde a uma decisão
only this session's => só as desta sessão
the decision to answer => a decisão a responder
refuse it => recusa
allow a host for the whole project => libera um host para o projeto inteiro
a word to the agent, kept with the answer => um recado ao agente, guardado com a resposta
Name the session and the decision to answer; fwx approve lists them.
  => Informe a sessão e a decisão a responder; fwx approve lista as duas.
No such decision in this session. See: fwx approve {id} => Não há essa decisão nesta sessão. Veja: fwx approve {id}
Nothing waits for a decision. => Nada espera decisão.
Change a session's title => Troca o título de uma sessão
the new title => o novo título
Renamed {id}: {title} => {id} renomeada: {title}
Delete a session's log and checkout for good => Apaga de vez o registro e o checkout de uma sessão
do not ask first => não pergunta antes
Delete {id} ({title}) and its checkout for good? [y/N] => Apagar de vez {id} ({title}) e o checkout dela? [s/N]
Nothing was deleted. => Nada foi apagado.
Deleted {id}. => {id} apagada.
Print a session's events => Imprime os eventos de uma sessão
only events past this number => só os eventos depois deste número
keep printing events as they come => continua imprimindo os eventos que chegarem
have the server check the log's hash chain instead => em vez disso, pede ao servidor que confira a cadeia de hashes
The log was altered: its hash chain breaks at event {broken_at}.
  => O registro foi alterado: a cadeia de hashes quebra no evento {broken_at}.
The log is intact: {events} events, ending in {head} => O registro está íntegro: {events} eventos, até {head}

Show what a session has changed since its starting commit => Mostra o que a sessão mudou desde o commit inicial
only this file => só este arquivo
list the files with their line counts => lista os arquivos com a contagem de linhas
CHANGE LINES FILE => MUDANÇA LINHAS ARQUIVO
No changes. => Nenhuma mudança.
More files changed than these {count}. => Há mais arquivos alterados além destes {count}.
binary => binário
added => adicionado
modified => modificado
deleted => apagado
renamed => renomeado
{path}: too large to show (+{added} -{removed} lines).
  => {path}: grande demais para mostrar (+{added} -{removed} linhas).
{path}: binary file, {how}; not shown. => {path}: arquivo binário, {how}; não é mostrado.
{path} may not be UTF-8, so its patch may not be exact. => {path} talvez não seja UTF-8; o patch pode não ser exato.
Run one command in a session's sandbox, and pass on its exit code
  => Roda um comando no sandbox da sessão e repassa o código de saída
the command, after --; no shell reads it => o comando, depois de --; nenhum shell o interpreta
Give the command after --, as in: fwx run {id} -- ls => Passe o comando depois de --, como em: fwx run {id} -- ls
The command was stopped at its {limit} limit. => O comando foi interrompido no limite de {limit}.
time => tempo
output => saída
memory => memória
The command was stopped. => O comando foi interrompido.
request => pedido
Show the command that runs the project's tests, and where it came from
  => Mostra o comando que roda os testes do projeto, e de onde ele veio
run it, and pass on its exit code => roda o comando e repassa o código de saída
To run it: fwx test {id} --run => Para rodar: fwx test {id} --run
Run the project's set-up command again => Roda de novo o comando de preparação do projeto
The set-up failed. To run it again: fwx setup {id} => A preparação falhou. Para rodar de novo: fwx setup {id}
The set-up is done. => A preparação terminou.
Open VS Code on a session's checkout, and print its address
  => Abre o VS Code no checkout da sessão e imprime o endereço
Run a dev server in a session's sandbox, and print its address
  => Roda um servidor de desenvolvimento no sandbox da sessão e imprime o endereço
the port that the command listens on => a porta em que o comando escuta
stop it => encerra
print what it has logged => imprime o log
Give both --port and a command, or else --stop or --log.
  => Passe --port e um comando, ou então --stop ou --log.
No preview is running. To start one: fwx preview {id} --port N -- COMMAND
  => Nenhuma prévia está no ar. Para iniciar uma: fwx preview {id} --port N -- COMANDO
Nothing was logged. => O log está vazio.
Stopped. => Encerrado.
Starting... => Iniciando...

List a folder of the checkout, or print a file => Lista uma pasta do checkout, ou imprime um arquivo
a folder or a file (default: the top folder) => uma pasta ou um arquivo (padrão: a raiz)
BYTES NAME => BYTES NOME
The folder is empty. => A pasta está vazia.
{path} is a binary file of {size} bytes; not shown.
  => {path} é um arquivo binário de {size} bytes; não é mostrado.
That is only the start of {path}, which has {size} bytes.
  => Isso é só o começo de {path}, que tem {size} bytes.
Show the branch and what is not committed => Mostra a branch e o que está sem commit
list the last 50 commits instead => em vez disso, lista os últimos 50 commits
COMMIT WHEN AUTHOR SUBJECT => COMMIT QUANDO AUTOR ASSUNTO
conflict => conflito
staged => no índice
untracked => não rastreado
No commits. => Nenhum commit.
On {branch}, at {head:.12}. => Em {branch}, no commit {head:.12}.
Everything is committed. => Não há nada sem commit.
Merge in what was pushed to the session's branch and to its base
  => Faz merge do que foi enviado à branch da sessão e à base dela
Already up to date. => Já está em dia.
Merged {branches}. => Merge de {branches}.
Not committed, because of conflicts in: {paths} => Sem commit, por causa de conflitos em: {paths}
Next: fwx ask {id} "Resolve the conflicts and commit"
  => Agora: fwx ask {id} "Resolva os conflitos e faça o commit"
Keep the files as they are now => Guarda os arquivos como estão agora
what to remember it by => uma nota para lembrar dele
Checkpoint => Checkpoint
Checkpoint {number} (files changed: {files}). {note}
  => Checkpoint {number} (arquivos alterados: {files}). {note}
No checkpoint was taken: {cause} => O checkpoint não foi feito: {cause}
To come back to it: fwx restore {id} {number} => Para voltar a ele: fwx restore {id} {number}
List a session's checkpoints, newest first => Lista os checkpoints da sessão, dos mais novos aos mais antigos
After a turn => Depois de um turno
N WHEN AUTHOR FILES NOTE => N QUANDO AUTOR ARQUIVOS NOTA
No checkpoints. => Nenhum checkpoint.
Put the files back as they were at a checkpoint; commits stay
  => Volta os arquivos a um checkpoint; os commits ficam
a number from fwx checkpoints => um número de fwx checkpoints
The files are already as they were at checkpoint {number}.
  => Os arquivos já estão como no checkpoint {number}.
Make these changes, to restore checkpoint {number}? [y/N]
  => Fazer estas mudanças, para restaurar o checkpoint {number}? [s/N]
Nothing was restored. => Nada foi restaurado.
Restored checkpoint {number}. To undo: fwx restore {id} {undo}
  => Checkpoint {number} restaurado. Para desfazer: fwx restore {id} {undo}
{author} restored checkpoint {number}; checkpoint {undo} undoes that.
  => {author} restaurou o checkpoint {number}; o checkpoint {undo} desfaz isso.

work on this pull request's branch => trabalha na branch desta PR
work on this issue, on a new branch => trabalha nesta issue, em uma branch nova
Pull request => Pull request
Issue => Issue
Comment on a line of the diff => Comenta uma linha do diff
the file and its line => o arquivo e a linha
give a file and a line, such as src/app.py:12 => use um arquivo e uma linha, como src/app.py:12
the line is a removed one, by its old number => a linha foi removida, e o número é o antigo
in what this request would publish, rather than in the checkout
  => no que este pedido publicaria, e não no checkout
give every unsent comment to the agent, and follow its turn
  => envia ao agente os comentários pendentes e acompanha o turno
List the comments on the diff, or send them => Lista os comentários do diff, ou os envia
No comments. => Nenhum comentário.
not sent yet => ainda não enviado
A developer sends comments to the agent with: fwx comments {id} --send
  => Um developer envia os comentários ao agente com: fwx comments {id} --send
{author} commented on {path}:{line}: {text} => {author} comentou em {path}:{line}: {text}
Ask for a review of the last commit; approval pushes it
  => Pede a revisão do último commit; a aprovação faz o push
for a new pull request (default: the session's title) => de uma PR nova (padrão: o título da sessão)
a new pull request's description => a descrição de uma PR nova
publish {commit:.12} to {branch} => publicar {commit:.12} em {branch}
Commit => Commit
Commits => Commits
Commits in all => Total de commits
Also pushed (added, then deleted) => Também enviados (criados e depois apagados)
Nested repositories and submodules stay as they are: {paths} => Repos aninhados e submódulos ficam como estão: {paths}
{path} is not checked out. {cause} {next_step} => {path} não está no checkout. {cause} {next_step}
Files changed => Arquivos alterados
Destination => Destino
Description => Descrição
branch {branch} of {to} => branch {branch} de {to}
updates #{pull_request} => atualiza a #{pull_request}
a new one into {base_branch}, if this is on GitHub => uma nova para {base_branch}, se for no GitHub
Uncommitted files stay behind: {count}. See: fwx git {id}
  => Arquivos sem commit ficam de fora: {count}. Veja: fwx git {id}
To read it: {command} => Para ler: {command}
To comment: {command} => Para comentar: {command}
{decision} no longer waits for an answer. {reason} => {decision} não espera mais resposta. {reason}
Published {commit:.12} to {branch}. => {commit:.12} publicado em {branch}.
Publishing failed: {cause} {next_step} => A publicação falhou: {cause} {next_step}
Nothing needs you. => Nada precisa de você.
Failed: {cause} => Falhou: {cause}
To answer: fwx ask {session} "...", or fwx dismiss {session}
  => Para responder: fwx ask {session} "...", ou fwx dismiss {session}
Take a session's failure off the list of what needs you
  => Tira a falha de uma sessão da lista do que precisa de você
Dismissed. => Dispensada.
Show the checks of a session's pull request; exit 0 only if they passed
  => Mostra os checks da PR da sessão; sai com 0 só se passaram
CI passed on {commit:.12}. => O CI passou em {commit:.12}.
CI failed on {commit:.12}: {failing}. => O CI falhou em {commit:.12}: {failing}.
CI is still running on {commit:.12}. => O CI ainda está rodando em {commit:.12}.
CI has no result for {commit:.12}: nothing was checked.
  => O CI não tem resultado para {commit:.12}: nada foi verificado.
CI could not be read. => Não foi possível ler o CI.
passed => passou
pending => pendente
skipped => pulado

Show or change how a project is set up and published
  => Mostra ou altera como um projeto é preparado e publicado
one command to run in each new checkout; empty for none
  => um comando a rodar em cada checkout novo; vazio para nenhum
all the server's folders to show read-only; alone, none
  => todas as pastas do servidor a mostrar só para leitura; sozinho, nenhuma
whether publishing needs someone else's approval => se publicar exige a aprovação de outra pessoa
Set-up => Preparação
Toolchains => Toolchains
Second person => Segunda pessoa
required => exigida
not required => não exigida
Show which GitHub the server uses, and as whom (administrators only)
  => Mostra qual GitHub o servidor usa, e como quem (só administradores)
Address => Endereço
Credential => Credencial
a token => um token
GitHub App {app_id} => GitHub App {app_id}
none; to set one: fwx github set => nenhuma; para definir: fwx github set
Set by => Definido por
the server's environment => o ambiente do servidor
Store a GitHub token, or a GitHub App's ID and private key
  => Guarda um token do GitHub, ou o ID e a chave privada de um GitHub App
the address of a GitHub Enterprise server => o endereço de um servidor GitHub Enterprise
a file with the token; asked for if left out => um arquivo com o token; é perguntado se faltar
the App's ID => o ID do App
a file with the App's private key => um arquivo com a chave privada do App
Token (hidden): => Token (oculto):
Forget the stored GitHub address and credential => Esquece o endereço e a credencial do GitHub guardados

Your account => Sua conta
Skills in a session, and recipes => Skills numa sessão, e receitas
a name from fwx recipes => um nome de fwx recipes
a project's, rather than the organisation's => de um projeto, e não da organização
what to work on, or - to read it from standard input => no que trabalhar, ou - para ler da entrada padrão
List what a session's agent can use, and why each other skill cannot run
  => Lista o que o agente da sessão pode usar, e por que cada outra skill não roda
SKILL STATUS USES WHY => SKILL SITUAÇÃO USOS MOTIVO
The catalogue is empty. => O catálogo está vazio.
Not granted: {permissions}. => Sem concessão: {permissions}.
undecided => sem decisão
unavailable => indisponível
untested => não testada
incompatible => incompatível
unapproved => não aprovada
approval => aprovação
done => concluído
stopped => interrompido
running => executando
Have a session's agent follow one skill => Faz o agente da sessão seguir uma skill
Started. To watch: fwx attach {id} => Começou. Para acompanhar: fwx attach {id}
It goes on by itself after the answer. See: fwx approve {id}
  => Continua por conta própria depois da resposta. Veja: fwx approve {id}
Detached; it goes on. To stop it: fwx recipes stop {id}
  => Desconectado; a execução continua. Para parar: fwx recipes stop {id}
Try an approved skill on an agent, with the cases in its tests.toml or with one given here
  => Testa uma skill aprovada num agente, com os casos do tests.toml dela ou com um dado aqui
the agent to try it on (default: octopus) => o agente em que testar (padrão: octopus)
run in a checkout of this project => roda num checkout deste projeto
words that the reply must hold; may be repeated => palavras que a resposta deve conter; pode ser repetido
a shell command that must then succeed => um comando de shell que deve dar certo em seguida
if every case passes, record it as portable, in your name
  => se todos os casos passarem, registra como portable, em seu nome
A case that cannot fail shows nothing: add --expect or --check.
  => Um caso que não pode falhar não mostra nada: use --expect ou --check.
RESULT SESSION REQUEST WHY => RESULTADO SESSÃO PEDIDO MOTIVO
The skill changed during the test, so nothing was recorded.
  => A skill mudou durante o teste, e nada foi registrado.
Passed in {sessions} => Passou em {sessions}
Recorded as {result} on {agent}. => Registrada como {result} em {agent}.
List the recipes => Lista as receitas
only those that it can run => só as que ele pode rodar
There is no recipe yet. See: fwx recipes create --help
  => Ainda não há receitas. Veja: fwx recipes create --help
RECIPE PROJECT STEPS DESCRIPTION => RECEITA PROJETO PASSOS DESCRIÇÃO
Keep a sequence of skills, with approvals between => Guarda uma sequência de skills, com aprovações no meio
SKILL, SKILL=REQUEST, or approval to wait for a reviewer there
  => SKILL, SKILL=PEDIDO, ou approval para esperar ali por um revisor
the steps as a JSON list, which can also hold expect and check
  => os passos numa lista JSON, que também aceita expect e check
what it is for => para que serve
replace the recipe of that name => substitui a receita com esse nome
Give the steps as arguments, or with --file. => Dê os passos como argumentos, ou com --file.
The file is not JSON: {error} => O arquivo não é JSON: {error}
Saved. To run it: fwx recipes run ID {name} => Salva. Para rodar: fwx recipes run ID {name}
An approval goes before the step that it allows. => Uma aprovação vem antes do passo que ela libera.
Delete a recipe; runs that have started go on => Apaga uma receita; as execuções já iniciadas continuam
Run a recipe in a session, and follow it until it ends or needs a reviewer
  => Roda uma receita numa sessão, e acompanha até ela terminar ou precisar de um revisor
start at this step => começa neste passo
Show how far a session's latest recipe has come => Mostra até onde chegou a última receita da sessão
Stop a session's recipe, and the step that is under way => Para a receita da sessão, e o passo em andamento
STEP STATE SKILL REQUEST => PASSO ESTADO SKILL PEDIDO
use the skill {skill} in this session => usar a skill {skill} nesta sessão
step {step} of the recipe {recipe} => passo {step} da receita {recipe}
decide on a high-risk skill, for this session alone
  => decide sobre uma skill de alto risco, só para esta sessão
{agent} uses the skill {skill}. => {agent} usa a skill {skill}.
{recipe}, step {step} of {steps}: {skill} => {recipe}, passo {step} de {steps}: {skill}
It ended at step {step}. {cause} => Terminou no passo {step}. {cause}
The recipe {recipe} is done. => A receita {recipe} foi concluída.

Projects and agents => Projetos e agentes
Models and spending => Modelos e gastos
Sessions => Sessões
The checkout => O checkout
Running things => Execução
Review and publishing => Revisão e publicação
Work with coding agents on a ForgeWorks server. => Trabalhe com agentes de código em um servidor ForgeWorks.
usage: fwx COMMAND [--help] => uso: fwx COMANDO [--help]
examples: => exemplos:
environment: => ambiente:
FWX_URL and FWX_TOKEN override ~/.config/fwx/config.json. FWX_TOKEN may be an API key.
  => FWX_URL e FWX_TOKEN prevalecem sobre ~/.config/fwx/config.json. FWX_TOKEN pode ser uma chave de API.
LC_ALL, LC_MESSAGES or LANG chooses English or Portuguese. NO_COLOR turns colour off.
  => LC_ALL, LC_MESSAGES ou LANG escolhe inglês ou português. NO_COLOR desliga as cores.
exit codes: => códigos de saída:
0 done; 1 refused, or the turn failed, was cancelled or is paused; 2 wrong usage; 3 not signed in;
  => 0 feito; 1 recusado, ou o turno falhou, foi cancelado ou está pausado; 2 uso incorreto; 3 sem login;
4 server unreachable; 5 CI has no verdict, or a run waits; 130 interrupted; 141 output closed.
  => 4 servidor inacessível; 5 CI sem veredito, ou execução à espera; 130 interrompido; 141 saída fechada.
Commands that run something pass on its code. => Os comandos que rodam algo repassam o código recebido.
the session's id => o id da sessão
print JSON => imprime JSON
print JSON; live events come one to a line => imprime JSON; eventos ao vivo vêm um por linha
"{text}" is not a session id; fwx ls lists them => "{text}" não é um id de sessão; fwx ls lista os ids
give a whole number, {least} or more => use um número inteiro, {least} ou maior
give an amount in dollars, such as 20 or 0.50 => use um valor em dólares, como 20 ou 0,50
give days or a date, such as 90d or 2030-12-31 => use dias ou uma data, como 90d ou 2030-12-31
See: {command} --help => Veja: {command} --help
There is no command named {name}. See: fwx --help => Não existe o comando {name}. Veja: fwx --help
usage: => uso:
positional arguments => argumentos
optional arguments => opções
options => opções
show this help message and exit => mostra esta ajuda
Memory and evidence => Memória e evidência
an id from fwx memory, or a session's id for its conclusion
  => um id de fwx memory, ou o id de uma sessão para a conclusão dela
only this project's; __free__ for your free chats => só deste projeto; __free__ para os seus chats livres
at most this many => no máximo esta quantidade
the text, or - to read it from standard input => o texto, ou - para lê-lo da entrada padrão
List what sessions have concluded, the latest first => Lista o que as sessões concluíram, das mais recentes
The memory is empty. => A memória está vazia.
Search what sessions have concluded => Busca no que as sessões concluíram
what to look for, in any language => o que procurar, em qualquer idioma
Give the words to look for. => Informe as palavras a procurar.
The memory has nothing on that. => A memória não tem nada sobre isso.
written by {author} => escrita por {author}
by {author}, not reviewed => de {author}, sem revisão humana
by {author} after reading outside text, not reviewed => de {author} após ler texto externo, sem revisão humana
Print an entry, and where it came from => Mostra uma entrada e de onde ela veio
print every revision, the latest first => mostra todas as revisões, da mais recente
An agent has since written revision {held_revision}. To use it: {command}
  => Depois disso, um agente escreveu a revisão {held_revision}. Para usá-la: {command}
Revision {number} (held) => Revisão {number} (retida)
Revision {number} => Revisão {number}
Evidence: event {seq} of {session} => Evidência: evento {seq} de {session}
Write an entry of your own => Escreve uma entrada sua
the topic, as in database/choice => o assunto, como em banco/escolha
Kept as {id}. => Guardada como {id}.
Replace an entry's text; no agent overwrites yours => Troca o texto de uma entrada; nenhum agente sobrescreve o seu
take the text of this revision instead => usa o texto desta revisão
Give a text or --revision, not both. => Informe um texto ou --revision, não os dois.
{id} is now at revision {revision}. => {id} está agora na revisão {revision}.
{id} has no revision {number}. => {id} não tem a revisão {number}.
Erase an entry and all of its revisions for good => Apaga de vez uma entrada e todas as suas revisões
Forget {id} ({title}) for good? [y/N] => Esquecer {id} ({title}) de vez? [s/N]
Nothing was forgotten. => Nada foi esquecido.
Forgot {id}. => {id} foi esquecida.
only evidence with all of these words => só evidências com todas estas palavras
turn, commit, test, decision, publish, session, memory or admin; commas join several
  => turn, commit, test, decision, publish, session, memory ou admin; separe vários com vírgulas
only this session's => só desta sessão
only this person's => só desta pessoa
from this date or time, in UTC => a partir desta data ou hora, em UTC
up to this date or time, in UTC => até esta data ou hora, em UTC
List the timeline of evidence, the latest first => Lista a linha do tempo das evidências, das mais recentes
WHEN WHAT WHO PROJECT SESSION SUBJECT => QUANDO AÇÃO QUEM PROJETO SESSÃO ASSUNTO
No evidence matches. => Nenhuma evidência corresponde.
Print all the evidence that matches, as CSV => Imprime todas as evidências que correspondem, em CSV
print a JSON object a line instead => imprime um objeto JSON por linha
Check every hash chain that you can read; exit 0 only if all hold
  => Confere cada cadeia de hashes que você pode ler; sai com 0 só se todas valem
All is intact: {events} events in {streams} chains. => Tudo íntegro: {events} eventos em {streams} cadeias.
The record has been tampered with, or restored from an older copy.
  => O registro foi adulterado, ou restaurado de uma cópia mais antiga.
{stream}: event {seq} was changed or removed. => {stream}: o evento {seq} foi alterado ou removido.
{stream}: the chain was rewritten or cut short, at or before event {seq}.
  => {stream}: a cadeia foi reescrita ou encurtada, no evento {seq} ou antes.
{stream}: the whole chain has gone, and nobody deleted it. => {stream}: a cadeia inteira sumiu, e ninguém a apagou.
{stream}: the timeline does not show event {seq} as the log has it.
  => {stream}: a linha do tempo não mostra o evento {seq} como está no log.
A private chat => Um chat privado
the following arguments are required: %s => faltam estes argumentos: %s
unrecognized arguments: %s => argumentos desconhecidos: %s
expected one argument => falta o valor
argument %(argument_name)s: %(message)s => argumento %(argument_name)s: %(message)s
"""

if __name__ == "__main__":
    main()
