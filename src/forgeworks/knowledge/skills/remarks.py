"""What was odd about a file. It is stored as a code, and worded for whoever reads it."""

from enum import StrEnum, auto

from pydantic import BaseModel

from forgeworks.core.translations import _


class Oddity(StrEnum):
    NO_HEADER = auto()
    INVALID_HEADER = auto()
    UNREAD_FIELD = auto()
    NO_DESCRIPTION = auto()
    RENAMED = auto()
    NOT_UTF8 = auto()
    DANGLING_LINK = auto()
    OUTSIDE_LINK = auto()
    FOLDER_LINK = auto()
    NOT_A_FILE = auto()
    BAD_NAME = auto()
    TOO_LARGE = auto()
    TOO_MANY = auto()
    UNREADABLE = auto()


_WORDING = {
    Oddity.NO_HEADER: _("It has no header between --- lines."),
    Oddity.INVALID_HEADER: _("Its header is not valid YAML, and was read field by field."),
    Oddity.UNREAD_FIELD: _("A field of its header could not be read, and is ignored."),
    Oddity.NO_DESCRIPTION: _("It has no description, so its first line stands in."),
    Oddity.RENAMED: _("Its name is missing or cannot name a folder, so another stands in."),
    Oddity.NOT_UTF8: _("It is not UTF-8 text."),
    Oddity.DANGLING_LINK: _("This link leads nowhere, and is left out."),
    Oddity.OUTSIDE_LINK: _("This link leads outside the skill, and is left out."),
    Oddity.FOLDER_LINK: _("This link to a folder is not followed."),
    Oddity.NOT_A_FILE: _("This is not an ordinary file, and is left out."),
    Oddity.BAD_NAME: _("This name is not a safe path, and is left out."),
    Oddity.TOO_LARGE: _("This file is too large, and is left out."),
    Oddity.TOO_MANY: _("This folder holds too many files, or nests them too deeply, and is left out."),
    Oddity.UNREADABLE: _("This could not be read."),
}


class Remark(BaseModel, frozen=True):
    path: str
    oddity: Oddity
    detail: str = ""

    def within(self, folder: str) -> "Remark":
        return self.model_copy(update={"path": f"{folder}/{self.path}"})

    @property
    def text(self) -> str:
        wording = _WORDING[self.oddity]
        return _("{remark} ({detail})", remark=wording, detail=self.detail) if self.detail else wording


def remark(path: str, oddity: Oddity, detail: str = "") -> Remark:
    return Remark(path=printable(path), oddity=oddity, detail=printable(detail)[:200])


def printable(text: str) -> str:
    """With controls, invisible marks and undecodable bytes spelt out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
