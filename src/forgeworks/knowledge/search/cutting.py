"""Cut long text where a reader would pause."""

import re

# In order of preference: between paragraphs, sentences, words, and anywhere.
PAUSES = [re.compile(pause) for pause in (r"\n\s*\n", r"[.!?;]\s+|\n", r"\s+", r"(?s).")]


def cut(text: str, size: int) -> list[str]:
    """Pieces of at most `size` characters, which lose nothing but the white space between them."""
    pieces, start = [], 0
    while len(text) - start > size:
        end = _last_pause(text, start + size // 3, start + size)
        pieces.append(text[start:end])
        start = end
    return [piece.strip() for piece in (*pieces, text[start:]) if piece.strip()]


def _last_pause(text: str, earliest: int, latest: int) -> int:
    found = (list(pause.finditer(text, earliest, latest)) for pause in PAUSES)
    return next(filter(None, found))[-1].end()
