"""OpenAI's Responses."""

import json
import secrets
import time
from itertools import chain

from .chat import TOOL_NAME, ChatRequest
from .request import Request, require

ROLES = {"system", "developer", "user", "assistant"}
INPUT_PARTS = {"input_text", "input_image", "input_file", "input_audio"}
OUTPUT_PARTS = {"output_text", "refusal"}
CALLS = ("function_call", "custom_tool_call")
OUTPUTS = ("function_call_output", "custom_tool_call_output")
CHAT_ONLY_FIELDS = {"messages", "max_tokens", "max_completion_tokens", "response_format", "stop", "n"}
FEWEST_OUTPUT_TOKENS = 16


class ResponsesRequest(Request):
    wire = "responses"
    error = staticmethod(ChatRequest.error)

    @property
    def user_texts(self):
        return [text_in(item["content"]) for item in self._items if item.get("role") == "user"]

    @property
    def tool_results(self):
        return [text_in(item["output"]) for item in self._items if item.get("type") in OUTPUTS]

    @property
    def tool_names(self):
        return [tool.get("name", tool["type"]) for tool in self._tools]

    @property
    def output_limit(self):
        return self.body.get("max_output_tokens")

    @property
    def _items(self):
        given = self.body["input"]
        return [{"role": "user", "content": given}] if isinstance(given, str) else given

    @property
    def _tools(self):
        added = [item for item in self._items if item.get("type") == "additional_tools"]
        listed = [tool for holder in (self.body, *added) for tool in holder.get("tools") or []]
        return [tool for entry in listed for tool in entry.get("tools", [entry])]

    def check(self, key):
        require(self.headers.get("authorization") == f"Bearer {key}", "Incorrect API key provided.", 401)
        require(self.body.get("model"), "Missing required parameter: 'model'.")
        for name in self.body:
            require(name not in CHAT_ONLY_FIELDS, f"Unsupported parameter: '{name}'.")
        require(self.body.get("input"), "Missing required parameter: 'input'.")
        require(
            "include_usage" not in (self.body.get("stream_options") or {}),
            "Unknown parameter: 'stream_options.include_usage'.",
        )
        require(
            self.output_limit is None or self.output_limit >= FEWEST_OUTPUT_TOKENS,
            f"Invalid 'max_output_tokens': expected a value >= {FEWEST_OUTPUT_TOKENS}.",
        )
        for index, tool in enumerate(self._tools):
            check_tool(f"tools[{index}]", tool)
        for index, item in enumerate(self._items):
            check_item(f"input[{index}]", item)
        check_calls_are_answered(self._items)

    def whole_reply(self, reply, text):
        output = [message([text_part(text)])] if text else []
        return self._ended(self._response(), reply, output + [self._call(call) for call in reply.calls])

    def streamed_reply(self, reply, chunks):
        for number, event in enumerate(self._events(reply, chunks)):
            yield self.frame(event | {"sequence_number": number})

    def _events(self, reply, chunks):
        response, output = self._response(), []
        yield {"type": "response.created", "response": response}
        yield {"type": "response.in_progress", "response": response}
        if not reply.chunks:
            list(chunks)  # there is no text, but a hold or a break still happens here
        texts = [message_events(chunks)] if reply.chunks else []
        for events in chain(texts, (call_events(self._call(call), call) for call in reply.calls)):
            for event in events:
                yield event | {"output_index": len(output)}
            output.append(event["item"])
        ended = self._ended(response, reply, output)
        yield {"type": f"response.{ended['status']}", "response": ended}

    def _call(self, call):
        is_custom = any(tool["type"] == "custom" and tool["name"] == call.name for tool in self._tools)
        kind, field = ("custom_tool_call", "input") if is_custom else ("function_call", "arguments")
        identifiers = {"id": identifier("ctc" if is_custom else "fc"), "call_id": identifier("call")}
        for entry in self.body.get("tools") or []:
            if any(tool["name"] == call.name for tool in entry.get("tools", [])):
                identifiers["namespace"] = entry["name"]
        return identifiers | {"type": kind, "status": "completed", "name": call.name, field: call.json}

    def _response(self):
        return {
            "id": identifier("resp"),
            "object": "response",
            "created_at": int(time.time()),
            "model": self.model,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "output": [],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": self.body.get("tools") or [],
            "usage": None,
        }

    @staticmethod
    def _ended(response, reply, output):
        ended = response | {"status": "completed", "output": output, "usage": usage(reply)}
        if reply.stop == "length":
            ended |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        return ended

    def late_error(self, **fields):
        failed = self._response() | {"status": "failed", "error": {"code": "server_error"} | fields}
        return {"type": "response.failed", "response": failed} if self.streams else failed

    @staticmethod
    def frame(event):
        return f"event: {event['type']}\ndata: {json.dumps(event, ensure_ascii=False)}\n\n"


def text_in(content):
    return content if isinstance(content, str) else "\n".join(p["text"] for p in content if "text" in p)


def check_tool(where, tool):
    if tool["type"] in ("function", "custom"):
        require("name" in tool, f"Missing required parameter: '{where}.name'.")
        require(TOOL_NAME.fullmatch(tool["name"]), f"Invalid '{where}.name': string does not match pattern.")


def check_item(where, item):
    match item.get("type", "message"):
        case "message":
            require(
                item.get("role") in ROLES, f"Invalid '{where}.role': {item.get('role')!r} is not supported."
            )
            require("tool_calls" not in item, f"Unknown parameter: '{where}.tool_calls'.")
            allowed = OUTPUT_PARTS if item["role"] == "assistant" else INPUT_PARTS
            for part in [] if isinstance(item["content"], str) else item["content"]:
                require(
                    part["type"] in allowed, f"Invalid '{where}.content': {part['type']!r} is not supported."
                )
        case "function_call":
            require(isinstance(item["arguments"], str), f"Invalid '{where}.arguments': expected a string.")


def check_calls_are_answered(items):
    called = {item["call_id"] for item in items if item.get("type") in CALLS}
    answered = {item["call_id"] for item in items if item.get("type") in OUTPUTS}
    require(called <= answered, f"No tool output found for function call {called - answered}.")
    require(answered <= called, f"No tool call found for function call output {answered - called}.")


def message_events(chunks):
    item, text = message([]), ""
    place = {"item_id": item["id"], "content_index": 0}
    yield {"type": "response.output_item.added", "item": item | {"status": "in_progress"}}
    yield {"type": "response.content_part.added", **place, "part": text_part("")}
    for chunk in chunks:
        text += chunk
        yield {"type": "response.output_text.delta", **place, "delta": chunk, "logprobs": []}
    yield {"type": "response.output_text.done", **place, "text": text, "logprobs": []}
    yield {"type": "response.content_part.done", **place, "part": text_part(text)}
    yield {"type": "response.output_item.done", "item": item | {"content": [text_part(text)]}}


def call_events(item, call):
    field = "input" if "input" in item else "arguments"
    prefix, place = f"response.{item['type']}_{field}", {"item_id": item["id"]}
    yield {"type": "response.output_item.added", "item": item | {"status": "in_progress", field: ""}}
    for fragment in call.fragments:
        yield {"type": f"{prefix}.delta", **place, "delta": fragment}
    yield {"type": f"{prefix}.done", **place, "name": call.name, field: call.json}
    yield {"type": "response.output_item.done", "item": item}


def identifier(prefix):
    return f"{prefix}_{secrets.token_hex(12)}"


def message(content):
    fields = {"type": "message", "status": "completed", "role": "assistant", "content": content}
    return {"id": identifier("msg")} | fields


def text_part(text):
    return {"type": "output_text", "text": text, "annotations": []}


def usage(reply):
    return {
        "input_tokens": reply.input_tokens,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": reply.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }
