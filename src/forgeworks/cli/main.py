"""Parse the command line. Each command imports what it needs, so that none pays for the others."""

import argparse
import gc
import os
import sys
from importlib import import_module, metadata
from pathlib import Path

ROLES = ("observer", "reviewer", "developer", "admin")
EPILOG = (
    "Settings come from the environment: FORGEWORKS_HOME, FORGEWORKS_MODEL and others; see docs/operating.md."
)


def main() -> None:
    arguments = _parser().parse_args()
    gc.disable()  # importing makes much that lives for good, and little garbage
    import uvloop

    from forgeworks.core.errors import Problem
    from forgeworks.core.settings import load_settings

    # The home is closed to others as a whole. Inside it, a sandbox's user must be able to read what it is shown.
    os.umask(0o022)
    module, _dot, function = arguments.command.partition(".")
    command = getattr(import_module(f"forgeworks.cli.{module}"), function)
    gc.freeze()
    gc.enable()
    try:
        uvloop.run(command(load_settings(), arguments))
    except Problem as problem:
        sys.exit(f"forgeworks: {problem}")
    except OSError as error:
        sys.exit(f"forgeworks: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="forgeworks", description="Run and administer ForgeWorks.", epilog=EPILOG
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {metadata.version('forgeworks')}")
    commands = _Commands(parser)

    serve = commands.add("serve", "serve.serve", "start the server")
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    serve.add_argument("--port", type=int, default=8700, help="0 picks a free one (default: %(default)s)")
    commands.add("doctor", "machine.doctor", "check this machine, and say how to mend what is missing")

    agents = commands.group("agents", "manage outside agents")
    install = agents.add(
        "install", "machine.install_agents", "install the pinned versions, and Node.js if need be"
    )
    install.add_argument("names", nargs="*", metavar="NAME", help="default: all of them")

    _add_models(commands.group("models", "manage models"))
    _add_admin(commands.group("admin", "manage people and projects, whether or not the server runs"))
    return parser


def _add_models(models: "_Commands") -> None:
    local = models.add("local", "local_model.local_model", "set up a model on this machine; it needs no key")
    choice = local.add_mutually_exclusive_group()
    choice.add_argument(
        "--model", metavar="HF_REPO[:QUANT] | FILE.gguf", help="default: Qwen3.5 4B, a download of about 3 GB"
    )
    choice.add_argument("--forget", action="store_true", help="remove it, and what was downloaded for it")
    models.add(
        "search",
        "search_model.search_model",
        "download the model for search by meaning, and check that it runs",
    )


def _add_admin(admin: "_Commands") -> None:
    create = admin.add("create-user", "admin.create_user", "make an account; the last line is its password")
    create.add_argument("name")
    create.add_argument("--admin", action="store_true", help="administers the server and every project")
    create.add_argument("--full-name", default="", help="the name on their commits")
    create.add_argument("--email", default="", help="the address on their commits")
    reset = admin.add("reset-password", "admin.reset_password", "print a new password, and end their logins")
    reset.add_argument("name")

    add = admin.add("add-project", "admin.add_project", "add a project")
    add.add_argument("name")
    add.add_argument(
        "git_url", nargs="?", help="an https or SSH address, or a folder; none for no repository"
    )
    remote = admin.add("set-remote", "admin.set_remote", "replace a project's address and credential")
    remote.add_argument("name")
    remote.add_argument("git_url")
    for command in (add, remote):
        command.add_argument(
            "--token-file", type=Path, metavar="FILE", help="an access token; /dev/stdin to pipe it"
        )
        command.add_argument(
            "--deploy-key", type=Path, metavar="FILE", help="a private SSH key with no passphrase"
        )

    grant = admin.add("grant", "admin.grant", "give someone a role in a project")
    revoke = admin.add("revoke", "admin.grant", "take someone's role in a project away")
    for command in (grant, revoke):
        command.add_argument("user")
        command.add_argument("project")
    grant.add_argument("role", choices=ROLES, type=str.lower)
    revoke.set_defaults(role=None)
    admin.add("rotate-vault-key", "admin.rotate_vault_key", "encrypt every stored secret under a new key")


class _Commands:
    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._choices = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(self, name: str, function: str, summary: str) -> argparse.ArgumentParser:
        command = self._choices.add_parser(name, help=summary, description=summary)
        command.set_defaults(command=function)
        return command

    def group(self, name: str, summary: str) -> "_Commands":
        return _Commands(self._choices.add_parser(name, help=summary, description=summary))
