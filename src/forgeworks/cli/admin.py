"""`forgeworks admin`: it works on the database, so the server need not be running."""

from argparse import Namespace
from pathlib import Path

from forgeworks.core.errors import Invalid
from forgeworks.core.settings import Settings
from forgeworks.guards.access.roles import OPERATOR, Role
from forgeworks.operations import secrets
from forgeworks.operations.home import open_home


async def create_user(settings: Settings, arguments: Namespace) -> None:
    async with open_home(settings) as home:
        password = await home.people.create(
            OPERATOR,
            arguments.name,
            is_admin=arguments.admin,
            full_name=arguments.full_name,
            email=arguments.email,
        )
    print(f"Created {arguments.name}. Their password, shown this once:\n{password}")


async def reset_password(settings: Settings, arguments: Namespace) -> None:
    async with open_home(settings) as home:
        password = await home.people.reset_password(OPERATOR, arguments.name)
    print(f"Signed {arguments.name} out everywhere. Their new password, shown this once:\n{password}")


async def add_project(settings: Settings, arguments: Namespace) -> None:
    async with open_home(settings) as home:
        project = await home.projects.add(
            OPERATOR, arguments.name, _address(arguments), **_credentials(arguments)
        )
    print(f"Added {project.name}. Start a session with: fwx start --project {project.name}")


async def set_remote(settings: Settings, arguments: Namespace) -> None:
    async with open_home(settings) as home:
        project = await home.projects.set_remote(
            OPERATOR, arguments.name, _address(arguments), **_credentials(arguments)
        )
    print(f"{project.name} now comes from {project.git_url}.")


async def grant(settings: Settings, arguments: Namespace) -> None:
    role = Role(arguments.role) if arguments.role else None
    async with open_home(settings) as home:
        await home.projects.grant(OPERATOR, arguments.user, arguments.project, role)
    print(f"{arguments.user} now has {f'the {role} role' if role else 'no role'} in {arguments.project}.")


async def rotate_vault_key(settings: Settings, _arguments: Namespace) -> None:
    async with open_home(settings) as home:
        count = await secrets.rotate_vault_key(home, OPERATOR)
    print(f"Secrets encrypted under the new key: {count}. Back up {home.vault.key_file} again.")


def _address(arguments: Namespace) -> str:
    """A relative path means one from here, which the server would not know."""
    address: str = arguments.git_url or ""
    folder = Path(address).expanduser()
    return str(folder.resolve()) if address and ":" not in address and folder.exists() else address


def _credentials(arguments: Namespace) -> dict[str, str | None]:
    return {"token": _secret_in(arguments.token_file), "deploy_key": _secret_in(arguments.deploy_key)}


def _secret_in(path: Path | None) -> str | None:
    if path is None:
        return None
    try:
        secret = path.read_text(encoding="utf-8-sig").strip()
    except UnicodeDecodeError:
        raise Invalid(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    if not secret:
        raise Invalid(f"{path} is empty.")
    return secret
