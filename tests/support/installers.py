"""Stand-ins for npm and micromamba. They wait for the file `go` in their folder, and fail while `broken` is there."""

from .programs import search_path

PRELUDE = """echo "$* $OPENAI_API_KEY" >> {folder}/calls
for word; do [ "$previous" = --prefix ] && prefix=$word; previous=$word; done
mkdir -p "$prefix/bin" && head -c 2000000 /dev/zero > "$prefix/download"
until [ -e {folder}/go ]; do sleep 0.02; done
[ ! -e {folder}/broken ] || {{ echo 'error 503: the registry is down' >&2; exit 1; }}
"""
CONDA_PACKAGES = """printf '#!/bin/sh\\necho "22.1.0 $0"\\n' > "$prefix/bin/node" && chmod +x "$prefix/bin/node"
mkdir -p "$prefix/share/code-server/out/node" && touch "$prefix/share/code-server/out/node/entry.js"
"""


def without_programs(folder):
    """The environment of a server that has no outside agent, no editor and no Node.js."""
    prelude = PRELUDE.format(folder=folder)
    path = search_path(folder / "bin", without=["node"], npm=prelude, micromamba=prelude + CONDA_PACKAGES)
    return {"PATH": path, "FORGEWORKS_AGENTS_DIR": ""}
