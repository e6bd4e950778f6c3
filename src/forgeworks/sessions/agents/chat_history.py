"""A transcript as chat-completion messages that every provider accepts."""

import re
from collections.abc import Mapping

from forgeworks.models.wires import Json
from forgeworks.sessions.agents.roster import BUILT_IN
from forgeworks.sessions.attachments import Picture
from forgeworks.sessions.context import fit, omission_note, topic_note
from forgeworks.sessions.events import Input
from forgeworks.sessions.transcript import Passage, ToolUse, Transcript, prompt_text


def chat_history(
    transcript: Transcript, prompt: Input, longest: int, pictures: Mapping[str, Picture]
) -> list[Json]:
    """No reply takes much more than `longest` bytes, so that one large result cannot fill the window."""
    messages: list[Json] = []
    if topic := topic_note(transcript, longest // 3):
        messages.append({"role": "user", "content": topic})
    if note := omission_note(transcript):
        if not any(passage.text == prompt_text(prompt) for passage in reversed(transcript.passages)):
            note += f"\n\nThe request that you are working on:\n{fit(prompt_text(prompt), longest // 4)}"
        messages.append({"role": "user", "content": note})
    for passage in transcript.passages:
        if passage.notes:
            messages.append({"role": "user", "content": "\n\n".join(passage.notes.values())})
        if passage.agent is None:
            # A person's words go whole or not at all: a model would act on half a request without knowing.
            messages.append({"role": "user", "content": _request(passage, pictures)})
        elif not passage.uses and passage.size <= longest:
            messages.append({"role": "assistant", "content": passage.text})
        elif passage.uses and passage.agent != BUILT_IN:
            # As a report: given as its own calls, a model would go on calling tools that it does not have.
            messages.append({"role": "user", "content": fit(passage.as_text(), longest)})
        else:
            messages += _reply(passage, longest)
    return messages


def _request(passage: Passage, pictures: Mapping[str, Picture]) -> str | list[Json]:
    if not passage.pictures:
        return passage.text
    shown = [pictures[digest] for digest in passage.pictures if digest in pictures]
    urls = (f"data:{picture.media_type};base64,{picture.base64}" for picture in shown)
    return [
        {"type": "text", "text": passage.text},
        *({"type": "image_url", "image_url": {"url": url}} for url in urls),
    ]


def _reply(passage: Passage, longest: int) -> list[Json]:
    share = longest // (len(passage.uses) + bool(passage.text)) if passage.size > longest else longest
    reply: Json = {"role": "assistant", "content": fit(passage.text, share) or None}
    if passage.uses:
        reply["tool_calls"] = [_call(use, share) for use in passage.uses]
    results = [
        {"role": "tool", "tool_call_id": use.call, "content": fit(use.result, share)} for use in passage.uses
    ]
    return [reply, *results]


def _call(use: ToolUse, room: int) -> Json:
    arguments = use.arguments if len(use.arguments.encode()) <= room else '{"note": "left out for length"}'
    name = re.sub(r"[^A-Za-z0-9_-]", "_", use.name)[:64]
    return {"id": use.call, "type": "function", "function": {"name": name, "arguments": arguments}}
