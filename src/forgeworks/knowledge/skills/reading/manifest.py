"""SKILL.md as people really write it: half of the published ones stray from the specification."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any
from unicodedata import normalize

import yaml
from pydantic import BaseModel

from forgeworks.knowledge.skills.remarks import Oddity, Remark, remark

FILE_NAME = "SKILL.md"
_FOUR_BYTES = "[\U00010000-\U0010ffff]"  # 64 of these would be too long for a folder's name
NAME = re.compile(rf"(?!.*{_FOUR_BYTES})[^\W_](?:[\w.-]{{0,62}}\w)?")
LONGEST_DESCRIPTION = 2_000
LONGEST_HEADER, LONGEST_EMBEDDED = 20_000, 2_000
MOST_ITEMS, MOST_VENDORS = 100, 20

_HEADER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"^([A-Za-z][\w-]*)[ \t]*:(.*(?:\n(?![A-Za-z][\w-]*[ \t]*:).*)*)", re.MULTILINE)
_CONFLICT_MARKER = re.compile(r"^(?:<{7}|={7}|>{7}).*\n?", re.MULTILINE)
_WIDE = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_SCALAR_FIELDS = ("name", "description")

Fields = dict[str, Any]


class Requirements(BaseModel, frozen=True):
    programs: tuple[str, ...] = ()
    any_program: tuple[str, ...] = ()  # one of these is enough
    variables: tuple[str, ...] = ()
    systems: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()  # those that it refers to, by name


@dataclass(frozen=True)
class Manifest:
    name: str
    description: str
    triggers: tuple[str, ...]
    permissions: tuple[str, ...]
    requires: Requirements
    remarks: tuple[Remark, ...]


def read_manifest(content: bytes, folder: str) -> Manifest:
    """Never fails: what cannot be understood becomes a remark."""
    remarks = [] if _is_utf8(content) else [remark(FILE_NAME, Oddity.NOT_UTF8)]
    header, body = split(as_text(content))
    fields = _fields(header, remarks)
    name, description = _line(fields.get("name")), _line(fields.get("description"))
    if not NAME.fullmatch(name):
        remarks.append(remark(FILE_NAME, Oddity.RENAMED, name))
    if not description:
        remarks.append(remark(FILE_NAME, Oddity.NO_DESCRIPTION))
    sections = list(_sections(fields))
    return Manifest(
        name=as_name(name) or as_name(folder) or "skill",
        description=(description or _line(body.lstrip("# \n").partition("\n")[0]))[:LONGEST_DESCRIPTION],
        triggers=_gathered(sections, "triggers", separator=r","),
        permissions=_gathered(sections, "permissions"),
        requires=_requirements(sections),
        remarks=tuple(remarks),
    )


def as_text(content: bytes) -> str:
    encoding = "utf-16" if content.startswith(_WIDE) else "utf-8-sig" if _is_utf8(content) else "cp1252"
    return content.decode(encoding, "replace").removeprefix("ï»¿").replace("\r\n", "\n").replace("\r", "\n")


def is_text(content: bytes) -> bool:
    return b"\0" not in content or content.startswith(_WIDE)


def split(text: str) -> tuple[str | None, str]:
    """The header, if there is one, and the instructions."""
    found = _HEADER.match(text)
    return (found[1], text[found.end() :]) if found else (None, text)


def as_name(text: str) -> str:
    """Safe as a folder's name, in an address and on a command line. Empty if nothing of it is."""
    if NAME.fullmatch(text := normalize("NFC", text)):  # macOS writes an accent as a character of its own
        return text
    return re.sub(rf"(?:[^\w.]|{_FOUR_BYTES})+", "-", text.lower()).lstrip("._-")[:64].rstrip(".-")


def _is_utf8(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def _fields(header: str | None, remarks: list[Remark]) -> Fields:
    if header is None:
        remarks.append(remark(FILE_NAME, Oddity.NO_HEADER))
        return {}
    if (whole := _mapping(header)) is not None:
        return whole
    remarks.append(remark(FILE_NAME, Oddity.INVALID_HEADER))
    fields: Fields = {}
    for name, value in _FIELD.findall(_CONFLICT_MARKER.sub("", header[:LONGEST_HEADER]).expandtabs(2)):
        if parsed := _mapping(f"{name}: {value}"):
            fields |= parsed
        elif name in _SCALAR_FIELDS:
            fields[name] = value.strip().lstrip("|>-").strip().strip("\"'")
        else:
            remarks.append(remark(FILE_NAME, Oddity.UNREAD_FIELD, name))
    return fields


def _mapping(text: str) -> Fields | None:
    # The base loader builds only strings, lists and mappings. Its C twin crashes on deep nesting.
    with suppress(yaml.YAMLError, RecursionError, ValueError, OverflowError):
        if len(text) <= LONGEST_HEADER and isinstance(parsed := yaml.load(text, yaml.BaseLoader), dict):
            return parsed
    return None


def _sections(fields: Fields) -> Iterator[Fields]:
    """Tools keep their additions at the top, under `metadata`, or under `metadata.VENDOR`."""
    yield fields
    if metadata := _as_mapping(fields.get("metadata")):
        yield metadata
        nested = (value for value in metadata.values() if isinstance(value, dict) or "{" in value[:9])
        yield from filter(None, map(_as_mapping, islice(nested, MOST_VENDORS)))


def _as_mapping(value: object) -> Fields | None:
    if isinstance(value, str) and value.lstrip().startswith("{"):  # the specification allows only strings
        return _mapping(value[:LONGEST_EMBEDDED])
    return value if isinstance(value, dict) else None


def _requirements(sections: list[Fields]) -> Requirements:
    requires = [found for section in sections if (found := _as_mapping(section.get("requires")))]
    return Requirements(
        programs=_gathered(requires, "bins"),
        any_program=_gathered(requires, "anyBins"),
        variables=_gathered(requires, "env"),
        systems=_gathered([*sections, *requires], "os"),
        skills=_gathered(requires, "skills"),
    )


def _gathered(sections: list[Fields], field: str, separator: str = r"[,\s]") -> tuple[str, ...]:
    """A field's items in all sections, whether it is written as a list or as one string."""
    items: list[object] = []
    for value in (section.get(field) for section in sections):
        items += re.split(separator, value) if isinstance(value, str) else value or []
    return tuple(dict.fromkeys(line[:200] for item in items if (line := _line(item))))[:MOST_ITEMS]


def _line(value: object) -> str:
    words = value.split() if isinstance(value, str) else []
    return "".join(filter(str.isprintable, normalize("NFC", " ".join(words)))).strip()
