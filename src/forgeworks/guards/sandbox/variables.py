"""Which variables an administrator may add to the sandboxes."""

import re

from forgeworks.core.errors import Invalid
from forgeworks.core.translations import _
from forgeworks.guards.sandbox import BASE_ENVIRONMENT

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")
# Those that the server sets, or that steer the programs which it relies on in a sandbox.
RESERVED = re.compile(
    r"(LD|GIT|BASH|FORGEWORKS|ANTHROPIC|CLAUDE|CODEX|OPENAI|GEMINI|CURSOR)_.*|.*_PROXY|ENV|IFS|NODE_OPTIONS",
    re.I,
)
CREDENTIAL_NAME = re.compile(
    r"(.*_)?((API|ACCESS|PRIVATE)?KEY|TOKEN|SECRET|PASS(WORD|WD)?|CREDENTIALS?)(_.*)?", re.I
)
PASSWORD_IN_ADDRESS = re.compile(r"://[^/@\s]*:[^/@\s]*@")
LONGEST_VALUE = 2_000


def check_variable(name: str, value: str) -> None:
    if not NAME.fullmatch(name):
        raise Invalid(_("A variable's name has letters, digits and _, and does not start with a digit."))
    if name in BASE_ENVIRONMENT or RESERVED.fullmatch(name):
        raise Invalid(_("{name} is the server's own to set.", name=name))
    if CREDENTIAL_NAME.fullmatch(name) or PASSWORD_IN_ADDRESS.search(value):
        raise Invalid(_("{name} looks like a credential, and no credential enters a sandbox.", name=name))
    if not value.isprintable() or len(value) > LONGEST_VALUE:
        raise Invalid(_("A variable's value is one line of up to 2,000 characters."))
