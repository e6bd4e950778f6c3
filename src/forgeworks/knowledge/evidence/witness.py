"""Hashes of the log as the server saw them, kept outside the database.

Whoever can write to the database can rewrite a chain from any point on, hashes and all. They cannot make it
agree with these files.
"""

import logging
import re
from pathlib import Path
from urllib.parse import quote, unquote

LINE = re.compile(r"^(\d{1,18}) ([0-9a-f]{64})$", re.MULTILINE)  # a power cut may leave half of one
logger = logging.getLogger(__name__)


class Witness:
    def __init__(self, home: Path) -> None:
        self._folder = home / "witness"

    def note(self, stream_id: str, seq: int, its_hash: str) -> None:
        """Call after the commit, so that the witness is never ahead of the database."""
        try:
            self._folder.mkdir(exist_ok=True)
            with self._file(stream_id).open("a") as lines:
                lines.write(f"{seq} {its_hash}\n")
        except OSError as error:
            logger.warning("The witness could not note %s: %s", stream_id, error)

    def saw(self, stream_id: str) -> set[tuple[int, str]]:
        file = self._file(stream_id)
        lines = file.read_text(errors="replace") if file.exists() else ""
        return {(int(seq), its_hash) for seq, its_hash in LINE.findall(lines)}

    def streams(self) -> set[str]:
        return {unquote(file.stem) for file in self._folder.glob("*.log")}

    def _file(self, stream_id: str) -> Path:
        return self._folder / f"{quote(stream_id, safe='')}.log"
