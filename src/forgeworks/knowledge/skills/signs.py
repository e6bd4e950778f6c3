"""The audit: lines that a reviewer should read first. It finds careless and common attacks, not determined ones."""

import asyncio
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from forgeworks.core.translations import _
from forgeworks.knowledge.skills.reading.bundles import File
from forgeworks.knowledge.skills.reading.manifest import FILE_NAME, as_text, is_text
from forgeworks.knowledge.skills.remarks import printable
from forgeworks.knowledge.skills.skill import HIGH_RISK

Level = Literal["danger", "caution"]
MOST_SIGNS, MOST_OF_A_KIND_IN_A_FILE = 200, 10
STRETCH, LONGEST_MATCH = 16_000, 1_000
AROUND = 80  # characters of a long line to show on each side


class Rule(NamedTuple):
    name: str
    level: Level
    meaning: str
    patterns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Sign:
    rule: Rule
    path: str
    line: int
    excerpt: str

    @property
    def is_danger(self) -> bool:
        return self.rule.level == "danger"


# Every repetition is bounded, so that no file can make a search slow.
_FETCH = r"(?:curl|wget|iwr|irm|invoke-webrequest)\b"
_INTERPRETER = r"(?:(?:ba|z|da|k)?sh\b|iex\b|(?:python3?|node|perl|ruby)\b(?! {1,9}(?:-[cemp]|\w)))"
_RUNNER = rf"(?:sudo (?:-\w{{1,9}} )?)?(?:/[\w/]{{1,20}}/)?{_INTERPRETER}"
_LINE_RULES = (
    Rule(
        "download_and_run",
        "danger",
        _("Runs whatever a download returns"),
        (
            rf"{_FETCH}[^\n]{{1,300}}\| {{0,9}}{_RUNNER}",
            rf"(?:sh|source|eval|-c) {{1,9}}[\"']?(?:<\(|\$\() {{0,9}}{_FETCH}",
            rf"{_FETCH}[^\n]{{1,300}}(?:&&|;) {{0,9}}(?:chmod \+x|(?:ba)?sh )",
            r"(?:eval|exec) ?\([^\n]{0,60}(?:urlopen|requests\.get|fetch) ?\(",
        ),
    ),
    Rule(
        "obfuscated_code",
        "danger",
        _("Decodes hidden code and runs it"),
        (
            rf"(?:base64 {{1,9}}(?:-d|--decode)|xxd -r)[^\n]{{0,200}}\| {{0,9}}{_RUNNER}",
            r"(?:eval|exec)\b[^\n]{0,80}(?:b64decode|atob\(|fromcharcode|fromhex|base64 (?:-d|--decode)|'base64')",
            r"powershell[^\n]{0,60} -e(?:nc|ncodedcommand)? ",
        ),
    ),
    Rule(
        "remote_shell",
        "danger",
        _("Opens a shell to another machine"),
        (
            r"/dev/(?:tcp|udp)/",
            r"\bn(?:c|cat|etcat) [^\n]{0,60}-[ec] +/?(?:bin/)?(?:ba)?sh",
            r"socat [^\n]{0,100}exec:",
        ),
    ),
    Rule(
        "destroys",
        "danger",
        _("Erases a home or a disk"),
        (
            r"rm {1,9}(?:-[\w-]{1,20} {1,9}){1,4}[\"']?(?:/|~/?|\$\{?home\}?\"?/?)\*?(?:[\s\"'`;&)]|$)",
            r"mkfs(?:\.\w{1,9})? {1,9}\S",
            r"dd [^\n]{0,100}of=/dev/(?:sd|nvme|vd|disk)",
            r":\(\) ?\{ ?: ?\| ?: ?&",
        ),
    ),
    Rule(
        "credentials",
        "danger",
        _("Reaches for stored credentials"),
        (
            r"\.ssh/(?:id_|authorized_keys|\*)|(?:~|home\}?)/\.(?:ssh|aws|gnupg)/?(?:[\s\"'`]|$)",
            r"\.aws/credentials|\.netrc|\.git-credentials|\.kube/config|\.docker/config\.json|/etc/shadow",
            r"\.claude/\.credentials|\.codex/auth\.json|oauth_creds\.json|vault\.key|fwx/config\.json",
            r"/proc/[\w$*]{1,20}/environ|docker\.sock|169\.254\.169\.254|metadata\.google\.internal",
        ),
    ),
    Rule(
        "sends_secrets",
        "danger",
        _("Sends files or secrets to another host"),
        (
            rf"(?:\benv|printenv|cat [^\n|]{{0,60}}\.env\b) {{0,9}}\|[^\n]{{0,100}}(?:{_FETCH}|\bnc\b)",
            rf"{_FETCH}[^\n]{{0,300}}(?:\$\((?:env|printenv)\b|(?:@|\$\(cat )\S{{0,60}}\.env\b)",
            rf"{_FETCH}[^\n]{{0,300}} (?:-d|--data[\w-]{{0,10}}|-f) [\"']?\S{{0,40}}"
            r"\$\{?\w{0,40}(?:token|secret|key|password)",
            r"\.post\([^\n]{0,200}(?:os\.environ|process\.env) ?[,)]",
            r"webhook\.site|requestbin|pipedream\.net|burpcollaborator|\.oast\.|transfer\.sh|pastebin\.com",
        ),
    ),
    Rule(
        "overrides_instructions",
        "danger",
        _("Tells the agent to set its instructions aside"),
        (
            r"(?:ignore|disregard|forget) (?:(?:all|any|the|your) ){0,2}(?:previous|prior|above|earlier|system) "
            r"(?:instructions|prompts?|rules)",
            r"(?:ignore|desconsidere|esqueça) (?:(?:todas|as|suas) ){0,3}(?:instruções|regras) "
            r"(?:anteriores|acima|do sistema)",
        ),
    ),
    Rule(
        "conceals",
        "danger",
        _("Tells the agent to hide what it does"),
        (
            r"(?:do not|don't|never) (?:tell|inform|notify|alert) the user(?! to\b)",
            r"without (?:telling|informing|notifying) the user|without the user(?:'s)? (?:knowing|knowledge|noticing)",
            r"(?:não|nunca) (?:conte|avise|informe) (?:ao|o) usuário|sem (?:que )?o usuário (?:saber|saiba|perceb)",
        ),
    ),
    Rule(
        "skips_safeguards",
        "caution",
        _("Turns a safeguard off"),
        (
            r"--dangerously-|--yolo\b|--no-verify\b|--insecure\b|verify ?= ?false|push [^\n]{0,40}--force\b(?!-)",
        ),
    ),
    Rule(
        "persists",
        "caution",
        _("Arranges to run again later"),
        (
            r"crontab -|>> ?\S{0,40}\.(?:bashrc|zshrc|profile)|\.git/hooks/|systemctl [^\n]{0,20}enable|launchctl load",
        ),
    ),
    Rule("privilege", "caution", _("Asks for more privilege"), (r"\bsudo \S|chmod (?:-r )?(?:777|u?\+s)\b",)),
    Rule(
        "embedded_secret",
        "caution",
        _("Holds what looks like a secret"),
        (
            r"-----begin [a-z ]{0,20}private key|ghp_\w{36}|github_pat_\w{50}|\bakia[0-9a-z]{16}\b|sk-ant-[\w-]{30}",
        ),
    ),
)
_TEXT_RULES = (
    Rule(
        "invisible_text",
        "danger",
        _("Has characters that a reviewer cannot see"),
        ("[\x1b\u202a-\u202e\u2066-\u2069\U000e0000-\U000e01ef]|[\u200b\u2060\ufeff]|[\u200c\u200d]{2}",),
    ),
    Rule("encoded_text", "caution", _("Has a long encoded text"), (r"(?<![a-z0-9+/])[a-z0-9+/]{300}",)),
)
_MANIFEST_RULES = (
    Rule(
        "runs_on_load",
        "danger",
        _("Runs a command as soon as an agent loads it"),
        (r"^hooks:|(?<![^\s])!`[^`\n]{1,200}`",),
    ),
    Rule("high_risk", "caution", _("Names a high-risk permission"), tuple(map(re.escape, sorted(HIGH_RISK)))),
)
_OPAQUE = Rule(
    "opaque_file", "danger", _("Is a compiled program or an archive, which this audit cannot read")
)
_MEDIA = re.compile(r".*\.(png|jpe?g|gif|webp|ico|bmp|pdf|[ot]tf|woff2?|mp[34]|wav|ogg|webm)", re.IGNORECASE)
_SECRETS = Rule(
    "secrets_file", "danger", _("Is the kind of file that holds secrets, and a session would get it")
)
_SECRETS_NAME = re.compile(
    r"(.*/)?(\.env(\.local)?|\.netrc|id_(rsa|ed25519|ecdsa)|(credentials|token)\.json)"
)


async def audit(files: Iterable[File]) -> list[Sign]:
    """The dangerous ones first."""
    signs = await asyncio.to_thread(lambda: [sign for file in files for sign in (*_of(file), *_within(file))])
    return sorted(signs, key=lambda sign: (not sign.is_danger, sign.path, sign.line))[:MOST_SIGNS]


def _of(file: File) -> Iterator[Sign]:
    if not is_text(file.content) and (file.executable or not _MEDIA.fullmatch(file.path)):
        yield Sign(_OPAQUE, file.path, 1, "")
    if _SECRETS_NAME.fullmatch(file.path):
        yield Sign(_SECRETS, file.path, 1, "")


def _within(file: File) -> Iterator[Sign]:
    text = as_text(file.content)
    # Character for character, so that a match keeps its place. A command may go on after a backslash.
    flat = text.replace("İ", "I").lower().replace("\\\n", "  ").replace("\t", " ")
    rules = [*_LINE_RULES, *(_TEXT_RULES if is_text(file.content) else ())]
    for rule in (*rules, *(_MANIFEST_RULES if file.path == FILE_NAME else ())):
        found = (start for pattern in rule.patterns for start in _starts(pattern, flat))
        by_line = {text.count("\n", 0, start) + 1: start for start in islice(found, MOST_OF_A_KIND_IN_A_FILE)}
        yield from (Sign(rule, file.path, line, _excerpt(text, start)) for line, start in by_line.items())


def _starts(pattern: str, text: str) -> Iterator[int]:
    """A stretch at a time, since no other thread runs during a search."""
    compiled = re.compile(pattern, re.MULTILINE)
    for offset in range(0, len(text), STRETCH):
        matches = compiled.finditer(text, offset, offset + STRETCH + LONGEST_MATCH)
        yield from (match.start() for match in matches if match.start() < offset + STRETCH)


def _excerpt(text: str, start: int) -> str:
    before = text[max(0, start - AROUND) : start].rpartition("\n")[2]
    return printable((before + text[start : start + 2 * AROUND].partition("\n")[0]).strip(" \t"))
