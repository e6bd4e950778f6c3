"""The agents that come with ForgeWorks.

Each one's own skill loader is turned off, since it would take whatever a checkout holds. The files stay as they
are, and approved skills come through the platform's `skill` tool.
"""

import json
from pathlib import Path

from forgeworks.core.translations import _
from forgeworks.guards.sandbox import HOME, WORKSPACE
from forgeworks.sessions.agents.outside.profiles import Profile, Setup, Subscription, ThroughGateway

CLAUDE_CODE = Profile(
    name="claude-code",
    package="@agentclientprotocol/claude-agent-acp",
    version="0.117.1",
    command=["claude-agent-acp"],
    setup=Setup(
        environment={
            "CLAUDE_CODE_MAX_RETRIES": "0",  # with its own retries, a plain 429 takes three minutes to surface
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_TELEMETRY": "1",
        }
    ),
    gateway=ThroughGateway(
        format="messages",
        environment={
            "ANTHROPIC_BASE_URL": "{url}",
            "ANTHROPIC_API_KEY": "{key}",
            "ANTHROPIC_MODEL": "{model}",
        },
    ),
    subscription=Subscription(
        variable="CLAUDE_CODE_OAUTH_TOKEN",
        hosts=["api.anthropic.com"],
        how_to=_("Run `claude setup-token` on your own machine, and give the token that it prints."),
        terms="https://code.claude.com/docs/en/legal-and-compliance",
    ),
    unattended_mode="bypassPermissions",
    session_options={
        "claudeCode": {
            "options": {
                "settingSources": ["user"],  # a repository's hooks and MCP servers do not start
                "strictMcpConfig": True,
                "disallowedTools": ["WebSearch", "WebFetch", "Skill"],
                "extraArgs": {"disable-slash-commands": None},  # or /name would load a skill
            }
        }
    },
)

_CODEX_SETTINGS = f"""
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
features.apps = false
features.plugins = false
features.image_generation = false
skills.include_instructions = false
skills.bundled.enabled = false
features.skill_mcp_dependency_install = false
features.unbounded_connection_retries = false
# A repository's hooks and MCP servers do not start.
projects."{WORKSPACE}".trust_level = "untrusted"
"""
_CODEX_PROVIDER = """
model = "{model}"
model_provider = "forgeworks"
[model_providers.forgeworks]
name = "ForgeWorks"
base_url = "{url}/v1"
wire_api = "responses"
env_key = "FORGEWORKS_GATEWAY_KEY"
request_max_retries = 0
stream_max_retries = 0
"""
# Unlisted, a skill is still loaded by `$name` in a message, and only its own path turns that off.
# So Codex must not start beside one whose path TOML cannot hold.
_CODEX_SKILLS_OFF = r"""
paths=$(find -L .agents/skills .codex/skills ~/.agents/skills ~/.codex/skills -maxdepth 8 -iname SKILL.md -print0 \
    2> /dev/null | xargs -0r realpath -qz | sort -zu |
    sed -z 's/[\\"]/\\&/g; s/\n/\\n/g; s/\r/\\r/g; s/\t/\\t/g' | tr '\0' '\n')
if odd=$(printf %s "$paths" | grep -axv -m1 '[^[:cntrl:]]*'); then
    printf '%s cannot be hidden from Codex. Rename its folder in plain UTF-8.\n' "$odd" >&2; exit 1
fi
printf %s "$paths" | sed 's/.*/[[skills.config]]\nenabled = false\npath = "&"\n/'
"""

CODEX = Profile(
    name="codex-cli",
    package="@agentclientprotocol/codex-acp",
    version="2.14.1",
    command=["codex-acp"],
    setup=Setup(environment={"INITIAL_AGENT_MODE": "agent-full-access", "NO_BROWSER": "1"}),
    appended={".codex/config.toml": _CODEX_SKILLS_OFF},
    gateway=ThroughGateway(
        format="responses",
        environment={"FORGEWORKS_GATEWAY_KEY": "{key}"},
        files={".codex/config.toml": _CODEX_SETTINGS + _CODEX_PROVIDER},
    ),
    subscription=Subscription(
        file=".codex/auth.json",
        files={".codex/config.toml": _CODEX_SETTINGS},
        hosts=["chatgpt.com", "auth.openai.com"],
        how_to=_(
            "Run `CODEX_HOME=$(mktemp -d) sh -c 'codex login && cat $CODEX_HOME/auth.json'` on your own "
            "machine, and give the JSON that it prints. A login cannot be used in two places."
        ),
        terms="https://openai.com/policies/terms-of-use/",
    ),
)


_GEMINI_TOOLS = ".gemini/forgeworks-tools"


def _gemini_settings(sign_in: str, model: str) -> dict[str, str]:
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
        "privacy": {"usageStatisticsEnabled": False},
        "advanced": {"ignoreLocalEnv": True},
        "security": {"auth": {"selectedType": sign_in}},
        # Loop detection and the correction of edits would each ask a model on the side.
        "model": {"name": model, "disableLoopDetection": True},
        "skills": {"enabled": False},
        "tools": {
            "discoveryCommand": f"{HOME}/{_GEMINI_TOOLS}",
            "callCommand": f"{HOME}/{_GEMINI_TOOLS}",
            "disableLLMCorrection": True,
            "exclude": ["google_web_search", "web_fetch", "activate_skill"],
            "shell": {"enableInteractiveShell": False},
        },
    }
    return {".gemini/settings.json": json.dumps(settings)}


GEMINI = Profile(
    name="gemini",
    package="@google/gemini-cli",
    version="0.72.0",
    command=["gemini", "--acp"],
    setup=Setup(
        environment={
            # A repository's settings, hooks and MCP servers do not start. It then has no unattended mode.
            "GEMINI_CLI_TRUST_WORKSPACE": "false",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "NO_BROWSER": "true",
        },
        files={_GEMINI_TOOLS: Path(__file__).with_name("gemini_tools.js").read_text()},
    ),
    gateway=ThroughGateway(
        format="gemini",
        environment={"GOOGLE_GEMINI_BASE_URL": "{url}", "GEMINI_API_KEY": "{key}", "GEMINI_MODEL": "{model}"},
        files=_gemini_settings("gemini-api-key", "pro"),  # `auto` pays for a routing call before each turn
    ),
    subscription=Subscription(
        file=".gemini/oauth_creds.json",
        files=_gemini_settings("oauth-personal", "auto"),
        hosts=["cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"],
        how_to=_("Sign in to `gemini` on your own machine, and give the file ~/.gemini/oauth_creds.json."),
        terms="https://www.geminicli.com/docs/resources/tos-privacy",
    ),
)

CURSOR = Profile(
    name="cursor-agent",
    command=["cursor-agent", "acp"],
    subscription=Subscription(
        variable="CURSOR_API_KEY",
        hosts=["*.cursor.sh"],
        how_to=_("Make a user API key in your Cursor dashboard, and give that key."),
        terms="https://cursor.com/terms-of-service",
    ),
    answers={
        "cursor/ask_question": {
            "outcome": {"outcome": "skipped", "reason": "Nobody can answer during a turn. Ask in your reply."}
        },
        # Its work stays in the sandbox until a person has reviewed it.
        "cursor/create_plan": {"outcome": {"outcome": "accepted"}},
    },
)

BUILT_IN_PROFILES = (CLAUDE_CODE, CODEX, GEMINI, CURSOR)
