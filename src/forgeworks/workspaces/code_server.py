"""Find the operator's code-server, and show it to a sandbox."""

from pathlib import Path
from typing import NamedTuple

from forgeworks.core.errors import Unavailable
from forgeworks.core.settings import Settings
from forgeworks.core.translations import _
from forgeworks.guards.sandbox import Mount

INSIDE = "/opt/code-server"
# Node and the script that it runs. The launchers will not do: conda's splits its arguments again.
CONDA = ("bin/node", "share/code-server/out/node/entry.js")
MAKERS_RELEASE = ("lib/node", "out/node/entry.js")


class EditorNotInstalled(Unavailable):
    code = "editor_not_installed"


class CodeServer(NamedTuple):
    argv: list[str]
    mount: Mount


def code_server_folder(settings: Settings) -> Path:
    return settings.code_server_dir or settings.home / "code-server"


def find_code_server(settings: Settings) -> CodeServer:
    folder = code_server_folder(settings)
    for layout in (CONDA, MAKERS_RELEASE):
        if all((folder / part).is_file() for part in layout):
            return CodeServer([f"{INSIDE}/{part}" for part in layout], Mount(folder.resolve(), INSIDE))
    raise EditorNotInstalled(
        _("The editor, code-server, is not installed."),
        _("An administrator installs it in Settings, under Agents; `forgeworks doctor` shows other ways."),
    )
