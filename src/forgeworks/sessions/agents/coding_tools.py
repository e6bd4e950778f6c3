"""The built-in agent's hands in a checkout. Every path is opened inside the sandbox."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, Field

from forgeworks.core.errors import Invalid
from forgeworks.guards.capabilities import READ_CHECKOUT, WRITE_CHECKOUT, Capability, Outcome, Risk, Withheld
from forgeworks.guards.egress.proxy import Egress
from forgeworks.sessions.agents import Turn
from forgeworks.sessions.checkouts import Checkouts
from forgeworks.sessions.outputs import LONGEST_INLINE
from forgeworks.workspaces.workspace import Workspace, script

LARGEST_EDITABLE = 2**20 - 1
PAGE = LONGEST_INLINE - 200  # leaves room to say how to go on
MOST_MATCHES = 200
FILE_SECONDS = 60
# Without leave to write, the shell still runs, on a read-only checkout.
PERMISSIONS = {"edit": WRITE_CHECKOUT, "write": WRITE_CHECKOUT}

# The kernel refuses NUL in an argument, and one of more than 128 KiB.
Argument = Annotated[str, Field(min_length=1, max_length=30_000, pattern=r"^[^\x00]*$")]

REGULAR_FILE = '[ -f "$1" ] || { echo "$1 is not a file" >&2; exit 1; }; '
READ = f"""if [ -d "$1" ]; then ls -Ap -- "$1"; else {REGULAR_FILE} cat < "$1"; fi | tail -n "+$2" | head -c "$3" """
LOAD = f'{REGULAR_FILE} head -c "$2" < "$1"'
# Through a draft, so that a stop halfway leaves the old content; into the file, so that links and mode stay.
SAVE = """mkdir -p -- "$(dirname -- "$1")" && draft=$(mktemp) && cat > "$draft" &&
    [ "$(wc -c < "$draft")" = "$2" ] && cat "$draft" > "$1"; saved=$?; rm -f "$draft"; exit $saved"""
SEARCH = f"""git -c core.quotePath=false grep --no-color --untracked -InP -e "$1" -- "$2" |
    cut -c -400 | head -n {MOST_MATCHES + 1}"""


class Read(BaseModel):
    path: Argument
    line: int = Field(default=1, ge=1, le=10**9, description="The first line to show")


class Search(BaseModel):
    pattern: Argument
    path: Argument = Field(default=".", description="A folder, file or glob")


class Edit(BaseModel):
    path: Argument
    old: str = Field(min_length=1)
    new: str
    everywhere: bool = False


class Write(BaseModel):
    path: Argument
    content: str


class Shell(BaseModel):
    command: Argument
    timeout: float | None = Field(default=None, gt=0, description="Seconds")


class CodingTools:
    def __init__(self, checkouts: Checkouts, egress: Egress, withheld: Withheld[Turn]) -> None:
        self._withheld = withheld
        self._egress = egress
        self._checkouts = checkouts

    def capabilities(self) -> list[Capability[Turn, Any]]:
        described: list[tuple[str, str, Risk, type[BaseModel], Any]] = [
            ("read", "Show a text file with line numbers, or list a folder.", Risk.READS, Read, self._read),
            (
                "search",
                "Find a regular expression in the files that git does not ignore.",
                Risk.READS,
                Search,
                self._search,
            ),
            (
                "edit",
                "Replace exact text in a file; it must occur once, unless everywhere.",
                Risk.CONFINED,
                Edit,
                self._edit,
            ),
            ("write", "Create a file, or replace all of it.", Risk.CONFINED, Write, self._write),
            (
                "shell",
                "Run bash in /workspace. Files persist between calls; processes do not.",
                Risk.CONFINED,
                Shell,
                self._shell,
            ),
        ]
        return [
            Capability(
                *each,
                needs_checkout=True,
                in_sandbox=True,
                permission=PERMISSIONS.get(each[0], READ_CHECKOUT),
            )
            for each in described
        ]

    async def _read(self, turn: Turn, arguments: Read) -> Outcome:
        content = await self._file_output(
            turn, script(READ, arguments.path, str(arguments.line), str(LONGEST_INLINE))
        )
        if b"\0" in content:
            return Outcome(f"{arguments.path} is a binary file.", "failed")
        if not content:
            lack = "is empty" if arguments.line == 1 else f"has no line {arguments.line}"
            return Outcome(f"[{arguments.path} {lack}.]")
        lines = content.decode("utf-8-sig", errors="backslashreplace").removesuffix("\n").split("\n")
        return Outcome("\n".join(_page(lines, arguments.line)))

    async def _search(self, turn: Turn, arguments: Search) -> Outcome:
        found = await self._file_output(turn, script(SEARCH, arguments.pattern, arguments.path))
        matches = [line.decode(errors="backslashreplace") for line in found.splitlines()]
        if len(matches) > MOST_MATCHES:
            matches[MOST_MATCHES:] = ["[There are more: narrow the search.]"]
        return Outcome("\n".join(matches) or "No matches.")

    async def _edit(self, turn: Turn, arguments: Edit) -> Outcome:
        # As bytes, so that a file's encoding, byte-order mark and line ends come through untouched.
        content = await self._file_output(turn, script(LOAD, arguments.path, str(LARGEST_EDITABLE + 1)))
        if len(content) > LARGEST_EDITABLE:
            return Outcome(f"{arguments.path} is 1 MiB or more; change it with the shell.", "failed")
        old, new = arguments.old.encode(), arguments.new.encode()
        if not ((old + new).isascii() or _is_utf_8(content)):
            return Outcome(
                f"{arguments.path} is not UTF-8; edit only ASCII text, or use the shell.", "failed"
            )
        old, new = _with_line_ends_of(content, old, new)
        count = content.count(old)
        if count == 0 or (count > 1 and not arguments.everywhere):
            return Outcome(
                f"The old text occurs {count} times in {arguments.path}; nothing was changed.", "failed"
            )
        await self._save(turn, arguments.path, content.replace(old, new))
        return Outcome(f"Edited {arguments.path} in {count} place{'s' * (count > 1)}.")

    async def _write(self, turn: Turn, arguments: Write) -> Outcome:
        await self._save(turn, arguments.path, arguments.content.encode())
        return Outcome(f"Wrote {arguments.path}.")

    async def _shell(self, turn: Turn, arguments: Shell) -> Outcome:
        argv, proxy = ["bash", "-c", f"exec 2>&1; {arguments.command}"], self._egress.proxy_for(turn.asker)
        read_only = bool(await self._withheld(turn, WRITE_CHECKOUT))
        ran = await (await self._workspace(turn)).run(
            argv, turn.person, timeout=arguments.timeout, proxy=proxy, read_only=read_only
        )
        output = (ran.stdout + ran.stderr).decode(errors="replace")
        if ran.stopped_by:
            output = f"{output.rstrip()}\n[Stopped at the {ran.stopped_by} limit.]".lstrip()
        if ran.stopped_by == "time":
            return Outcome(output, "timed_out", ran.exit_code)
        return Outcome(output, "failed" if ran.exit_code or ran.stopped_by else "ok", ran.exit_code)

    async def _save(self, turn: Turn, path: str, content: bytes) -> None:
        await self._file_output(turn, script(SAVE, path, str(len(content))), content)

    async def _file_output(self, turn: Turn, argv: Sequence[str], stdin: bytes = b"") -> bytes:
        ran = await (await self._workspace(turn)).run(argv, turn.person, stdin=stdin, timeout=FILE_SECONDS)
        if ran.exit_code or ran.stopped_by or (ran.stderr and not ran.stdout):
            raise Invalid(ran.complaint)
        return ran.stdout

    async def _workspace(self, turn: Turn) -> Workspace:
        return (await self._checkouts.ready(turn.session, turn.person.language)).workspace


def _page(lines: list[str], first: int) -> Iterator[str]:
    """Numbered lines until the page is full. `lines` holds more than a page if the file does."""
    size = 0
    for number, line in enumerate(lines, first):
        shown = f"{number}\t{line}"
        size += len(shown.encode()) + 1
        if size <= PAGE:
            yield shown.removesuffix("\r")
        elif number == first:
            yield f"{shown[:PAGE]} [This line is cut: see the rest with the shell.]"
            yield f"[It goes on: read from line {number + 1}.]"
            return
        else:
            yield f"[It goes on: read from line {number}.]"
            return


def _with_line_ends_of(content: bytes, old: bytes, new: bytes) -> tuple[bytes, bytes]:
    """A model writes LF whatever the file holds."""
    if b"\r\n" in content and (old not in content or content.count(b"\n") == content.count(b"\r\n")):
        old, new = (text.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") for text in (old, new))
    return old, new


def _is_utf_8(content: bytes) -> bool:
    return content.decode(errors="replace").encode() == content
