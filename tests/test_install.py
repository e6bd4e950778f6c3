"""Every way of installing ForgeWorks leads to the main job."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.client import Client
from tests.support.fwx import Fwx, Running
from tests.support.model import Calls, Says
from tests.support.ordinary_user import AS_ORDINARY_USER, own_folder
from tests.support.programs import search_path
from tests.support.repositories import git, make_repository
from tests.support.server import ROOT, SYSTEM_PATH, Server, clean_environment, model_environment

pytestmark = pytest.mark.slow
REGISTRY_SETTINGS = re.compile(r"(PIP|UV|SSL_CERT)_.*|.*_CA_BUNDLE|(HTTPS?|NO)_PROXY", re.IGNORECASE)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree as it is now, committed or not."""
    names = git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    files = {name: (ROOT / name).read_bytes() for name in names if (ROOT / name).is_file()}
    folder = make_repository(tmp_path_factory.mktemp("install") / "source", files)
    shutil.copymode(ROOT / "run", folder / "run")
    git(folder, "commit", "--quiet", "--all", "--allow-empty", "--message", "Keep the mode of run")
    return folder


@pytest.fixture
def install(tmp_path):
    """Run an installer. Unlike the product, it is told how this machine reaches its package registry."""
    environment = clean_environment(tmp_path / "installer") | {
        "PATH": f"{sys.base_prefix}/bin:{SYSTEM_PATH}",
        "XDG_CONFIG_HOME": os.environ.get("XDG_CONFIG_HOME", str(Path.home() / ".config")),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
        **{name: value for name, value in os.environ.items() if REGISTRY_SETTINGS.fullmatch(name)},
    }

    def install(*command):
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    return install


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*")}


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_installed_copy_runs_the_story(install, source, model, repository, tmp_path, form):
    uv, programs = shutil.which("uv") or ROOT / ".cache/uv/bin/uv", tmp_path / "environment" / "bin"
    requirement = f"git+{source.as_uri()}"
    if form == "wheel":
        install(uv, "build", "--out-dir", "dist", source)
        [requirement] = (tmp_path / "dist").glob("*.whl")
    install(uv, "venv", "--python", sys.executable, programs.parent)
    install(
        uv, "pip", "install", "--python", programs / "python", "-c", source / "requirements.lock", requirement
    )
    server = Server(tmp_path / "server", [programs / "forgeworks"], **model_environment(model))
    model.script(Calls("edit", {"path": "calc.py", "old": "a - b", "new": "a + b"}), Says("Fixed it."))

    with closing(server), Fwx(tmp_path / "person") as fwx:
        server.start()
        fwx.command = [programs / "fwx"]
        fwx("login", "--url", server.url, "--username", "admin", stdin=f"{server.admin.password}\n")
        server.run("admin", "add-project", "team/calculator", repository())
        session = fwx("start", "--project", "team/calculator", "--objective", "Fix add").stdout.strip()

        assert "Fixed it." in fwx("ask", session, "add is wrong").stdout
        assert "+    return a + b" in fwx("diff", session).stdout

        page = server.admin.get(f"/sessions/{session}").text
        assets = re.findall(r'"(/static/[^"]+)"', page)
        assert "Fixed it." in page and assets
        assert {server.admin.get(path).status_code for path in [*assets, "/fwx"]} == {200}
    [site_packages] = programs.parent.glob("lib/*/site-packages")
    assert files_in(source / "src" / "forgeworks") <= files_in(site_packages / "forgeworks")


def test_run_starts_a_fresh_clone_and_says_how_to_sign_in(install, source, tmp_path):
    clone = tmp_path / "my clone"
    git(tmp_path, "clone", "--quiet", source, clone)
    assert "Installing the pinned dependencies" in install(clone / "run", "--version").stderr

    started = Running([clone / "run", "--port", "0"], clean_environment(tmp_path / "user"), terminal=False)

    with closing(started):
        welcome = started.shows("FORGEWORKS_MODEL").stdout
        url = re.search(r"is running at (http://127\.0\.0\.1:\d+)", welcome)[1]
        password_file = Path(re.search("Sign in as admin; the password is in (.+)", welcome)[1])
        with Client(url) as client:
            client.sign_in("admin", password_file.read_text().strip())
        assert client.password not in welcome
        started.process.terminate()
        assert started.ends().stderr == "", "a second start installs nothing"
    assert git(clone, "status", "--short") == ""


@pytest.mark.parametrize(
    ("answer", "agreed"), [("y", True), ("sim", True), ("n", False), ("", False), (None, False)]
)
def test_run_uses_sudo_only_when_told_to(source, answer, agreed):
    """With None there is no terminal to ask on. The stand-ins only print what they were asked to do."""
    with own_folder() as folder:
        shutil.copytree(source, folder / "clone", ignore=shutil.ignore_patterns(".git"))
        recorders = {name: f'echo "RAN {name} $*" >&2' for name in ("sudo", "apt-get")}
        path = search_path(folder / "bin", without=["bwrap"], uv="echo Reached uv; exit 7", **recorders)
        environment = clean_environment(folder / "user") | {"PATH": path}
        run = Running([*AS_ORDINARY_USER, folder / "clone/run"], environment, terminal=answer is not None)

        with closing(run):
            if answer is not None:
                assert "RAN" not in run.shows("needs bubblewrap. Install with sudo apt-get? [y/N]").stdout
                run.types(f"{answer}\n")
            output = run.shows("Reached uv").ends(7).stdout + run.stderr

    if agreed:
        assert re.search("RAN sudo .*apt-get install .*bubblewrap", output)
    else:
        assert "RAN" not in output and "Run: sudo apt-get install bubblewrap" in output


@pytest.mark.parametrize(
    ("programs", "cause"),
    [({"node": "echo 20.11.0 /old/node"}, "this is 20.11.0"), ({}, "none was found")],
)
def test_installing_agents_without_a_recent_node_names_the_remedy(launch, tmp_path, programs, cause):
    path = search_path(tmp_path / "bin", without=["node", "micromamba"], npm="exit 1", **programs)
    server = launch(start=False, PATH=path, FORGEWORKS_AGENTS_DIR="")

    done = server.run("agents", "install", check=False)

    assert done.returncode == 1
    assert "Node.js 22 or later" in done.stderr and cause in done.stderr and "nodejs.org" in done.stderr
