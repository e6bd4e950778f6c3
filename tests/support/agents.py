"""What the scripted model must say to make each real agent work."""

from .model import Calls, Fails
from .server import model_environment

AGENTS = {"claude-code": "messages", "codex-cli": "responses", "gemini": "gemini"}
PROGRAMS = {"claude-code": "claude-agent-acp", "codex-cli": "codex-acp", "gemini": "gemini"}
PLAN_LIMIT = Fails(
    429,
    {
        "type": "error",
        "error": {"type": "rate_limit_error", "message": "You have reached your specified limit."},
    },
    {"retry-after": 3600},
)


def every_vendor(model):
    chain = "anthropic:scripted,openai:scripted,gemini:scripted"
    return model_environment(model, chain) | {"GEMINI_BASE_URL": model.url, "GEMINI_API_KEY": model.key}


def runs(command):
    """A step that calls the shell tool of whichever agent is asking."""
    calls = {
        "messages": Calls("Bash", {"command": command}),
        "responses": Calls("exec_command", {"cmd": command}),
        "gemini": Calls("run_shell_command", {"command": command}),
    }
    return lambda request: calls[request.wire]


def writes(path, line):
    """The same for making a file of one line."""
    patch = f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\nEND"
    arguments = {"file_path": f"/workspace/{path}", "content": f"{line}\n"}
    calls = {
        "messages": Calls("Write", arguments),
        "responses": Calls("exec_command", {"cmd": patch}),
        "gemini": Calls("write_file", arguments),
    }
    return lambda request: calls[request.wire]


def uses(tool, **arguments):
    """The same for one of the platform's tools, which each agent names in its own way."""
    names = {tool, f"mcp__forgeworks__{tool}", f"discovered_tool_{tool}"}
    return lambda request: Calls(next(iter(names.intersection(request.tool_names)), tool), arguments)
