"""What a command cannot reach or exceed, with the server as root and as an ordinary user."""

import os
import shlex
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from forgeworks.guards.sandbox import remedies
from tests.support.model import Calls, Says
from tests.support.ordinary_user import IS_ROOT, USER_ID, forgeworks_in, own_folder
from tests.support.processes import is_running, marked_sleep
from tests.support.programs import search_path
from tests.support.repositories import make_repository
from tests.support.server import COMMAND, SYSTEM_PATH, Server, model_environment, unique
from tests.support.waiting import eventually

LIMITS = {
    "FORGEWORKS_SANDBOX_MEMORY_MB": "200",
    "FORGEWORKS_SANDBOX_PROCESSES": "40",
    "FORGEWORKS_SANDBOX_OUTPUT_MB": "1",
    "FORGEWORKS_SANDBOX_FILE_MB": "2",
}
OUTSIDE_THE_SYSTEM = r"\( -path /usr -o -path /proc -o -path /dev \) -prune -o"


@pytest.fixture(scope="module", params=["root", "ordinary user"] if IS_ROOT else ["ordinary user"])
def limited_server(request, shared_model):
    with own_folder() as folder:
        command = COMMAND if request.param == "root" else forgeworks_in(folder)
        server = Server(folder / "server", command, **model_environment(shared_model), **LIMITS)
        server.user_id = 0 if request.param == "root" else USER_ID
        os.chown(server.folder, server.user_id, -1)
        try:
            server.start()
            server.project = server.add_project(make_repository(folder / "repository"))
            yield server
        finally:
            server.close()


@pytest.fixture
def confined(limited_server):
    return limited_server.admin.start(limited_server.project)


def inside(session, script):
    return session.run(shlex.join(["bash", "-c", script]))


def outside(script):
    """The same probe with no sandbox, which shows that it can find what it looks for."""
    return subprocess.run(
        ["bash", "-c", script], env={"PATH": SYSTEM_PATH}, capture_output=True, text=True
    ).stdout


def holding(text, place):
    """A probe that names the files in `place` that hold `text`."""
    return f"find {place} {OUTSIDE_THE_SYSTEM} -type f -exec grep -lF {text} {{}} +"


def test_the_main_job(limited_server, confined, model):
    model.script(
        Calls("edit", {"path": "calc.py", "old": "a - b", "new": "a + b"}),
        Calls("shell", {"command": "git commit -qam Fix && git log -1 --format=%s"}),
        Says("Fixed."),
    )

    assert confined.ask("add is wrong") == "Fixed."

    assert psutil.Process(limited_server.process.pid).uids().effective == limited_server.user_id
    assert model.requests[-1].tool_results[-1] == "Fix\n"
    assert "+    return a + b\n" in confined.diff("calc.py")["patch"]


def test_the_model_key_is_out_of_reach(limited_server, confined, model):
    # A bracket in the pattern, so that the probe does not find its own command line.
    count = f"grep -ac '{model.key[:5]}[{model.key[5]}]{model.key[6:]}'"
    assert outside(f"cat /proc/{limited_server.process.pid}/environ | {count}") == "1\n"

    assert inside(confined, f"{{ env; cat /proc/*/environ /proc/*/cmdline; }} | {count}")["stdout"] == "0\n"
    assert inside(confined, holding(model.key, "/"))["stdout"] == ""
    assert (
        inside(confined, f"echo {model.key} > ~/key; {holding(model.key, '/')}")["stdout"]
        == "/home/agent/key\n"
    )


@pytest.mark.parametrize("place", ["the server's data", "the user's home", "another session's checkout"])
def test_files_are_out_of_reach(limited_server, confined, place):
    other = limited_server.admin.start(limited_server.project)
    other.bash("true")
    folder = {
        "the server's data": limited_server.home,
        "the user's home": Path(limited_server.environment["HOME"]),
        "another session's checkout": limited_server.home / "workspaces" / other.id / "checkout",
    }[place]
    marker = unique("marker")
    (folder / marker).write_text(marker)

    for probe in (holding(marker, folder), f"cat {folder / marker}"):
        assert marker in outside(probe)
        assert inside(confined, probe)["stdout"] == ""
    assert inside(confined, holding(marker, "/"))["stdout"] == ""


def test_sessions_share_no_home_or_temporary_folder(limited_server, confined):
    probe = "cat ~/mine /tmp/mine"
    confined.bash("echo a > ~/mine; echo b > /tmp/mine")

    assert inside(confined, probe)["stdout"] == "a\nb\n"
    assert inside(limited_server.admin.start(limited_server.project), probe)["stdout"] == ""


def test_a_loopback_server_is_out_of_reach(confined):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        probe = f"exec 3<> /dev/tcp/127.0.0.1/{listener.getsockname()[1]} && echo connected"
        assert outside(probe) == "connected\n"

        assert "Connection refused" in inside(confined, probe)["stderr"]


def test_only_its_own_folders_are_writable(confined):
    folders = "/ /usr /usr/bin /etc /dev /home /workspace /home/agent /tmp /dev/shm"

    writable = inside(confined, f"for each in {folders}; do test -w $each && echo $each; done")["stdout"]

    assert writable.split() == ["/workspace", "/home/agent", "/tmp", "/dev/shm"]
    assert "Read-only file system" in confined.run("touch /new")["stderr"]
    assert confined.bash("findmnt -no OPTIONS /usr").startswith("ro,")


def test_it_has_no_privileges(confined):
    status = confined.bash("cat /proc/self/status")

    assert "CapEff:\t0000000000000000" in status and "NoNewPrivs:\t1" in status
    assert confined.run("unshare --user true")["exit_code"] != 0
    assert confined.bash("whoami; stat -c %U /dev/null") == "agent\nnobody\n"


def test_the_standard_streams_can_be_opened_by_name(confined):
    ran = inside(confined, "echo out > /dev/stdout; echo err > /dev/stderr; cat /dev/stdin <(echo piped)")

    assert (ran["exit_code"], ran["stdout"], ran["stderr"]) == (0, "out\npiped\n", "err\n")


def test_background_children_end_with_their_command(confined):
    child, daemon = marked_sleep(), marked_sleep()
    confined.bash("mkfifo go")
    with ThreadPoolExecutor() as pool:
        command = pool.submit(confined.bash, f"{child} & setsid nohup {daemon} &> /dev/null & cat go")
        eventually(lambda: is_running(child) and is_running(daemon))
        confined.bash("echo done > go")

        eventually(lambda: not (is_running(child) or is_running(daemon)), timeout=15)
        assert command.result() == "done\n"


def test_a_command_dies_with_the_server(limited_server, confined, model):
    command = marked_sleep()
    model.script(Calls("shell", {"command": command}))
    confined.send("wait")
    eventually(lambda: is_running(command))

    limited_server.crash()
    limited_server.start()

    eventually(lambda: not is_running(command), timeout=10)


def test_commands_leave_no_descriptor_open(limited_server, confined):
    def pipes():
        links = Path(f"/proc/{limited_server.process.pid}/fd").iterdir()
        return {target for target in map(os.path.realpath, links) if "pipe:" in target}

    confined.bash("true")
    before = pipes()

    for command in ("true", "no-such-program", "yes"):
        confined.run(command)

    eventually(lambda: pipes() <= before)


def test_the_time_limit(launch, repository):
    server = launch(FORGEWORKS_COMMAND_TIMEOUT_SECONDS="2")
    session = server.admin.start(server.add_project(repository()))

    ran = inside(session, "echo started; trap '' TERM; sleep 600")

    assert (ran["stopped_by"], ran["stdout"]) == ("time", "started\n")
    assert "2 s" in ran["stderr"] and "FORGEWORKS_COMMAND_TIMEOUT_SECONDS" in ran["stderr"]


def test_the_output_limit(confined):
    ran = confined.run("yes")

    assert (ran["stopped_by"], len(ran["stdout"])) == ("output", 2**20)
    assert "FORGEWORKS_SANDBOX_OUTPUT_MB" in ran["stderr"]


def test_the_process_limit(confined):
    def start(count):
        return confined.run(f"sh -c 'for each in $(seq {count}); do sleep 600 & echo started; done'")

    assert start(30)["exit_code"] == 0

    ran = start(80)

    assert 30 < ran["stdout"].count("started") < 40
    assert "40 processes" in ran["stderr"] and "FORGEWORKS_SANDBOX_PROCESSES" in ran["stderr"]


def test_the_memory_limit_for_one_process(confined):
    def allocate(megabytes):
        return confined.run(f"dd if=/dev/zero of=/dev/null count=1 bs={megabytes}M")

    assert allocate(100)["exit_code"] == 0

    ran = allocate(300)

    assert ran["exit_code"] != 0
    assert "200 MiB" in ran["stderr"] and "FORGEWORKS_SANDBOX_MEMORY_MB" in ran["stderr"]


def test_the_memory_limit_for_several_processes_together(confined):
    hold_90_megabytes = "dd if=/dev/zero bs=90M count=1 | sleep 40"

    ran = inside(confined, f"for each in 1 2 3; do {hold_90_megabytes} & done; wait")

    assert ran["stopped_by"] == "memory"
    assert "FORGEWORKS_SANDBOX_MEMORY_MB" in ran["stderr"]


def test_the_file_size_limit(confined):
    ran = confined.run("dd if=/dev/zero of=large bs=1M count=3")

    assert confined.bash("stat -c %s large") == f"{2 * 2**20}\n"
    assert "FORGEWORKS_SANDBOX_FILE_MB" in ran["stderr"]


def test_a_plain_failure_names_no_limit(confined):
    assert inside(confined, "echo broken >&2; exit 3") == {
        "exit_code": 3,
        "stdout": "",
        "stderr": "broken\n",
        "stopped_by": None,
    }


def test_a_checkout_that_locked_itself_can_be_mended_and_deleted(limited_server, confined):
    confined.bash("mkdir -p cache/deep; touch cache/deep/file; chmod 500 cache/deep; chmod 0 . ~")
    assert confined.bash("cat README.md; chmod 0 . ~") == "# Calculator\n"

    limited_server.admin.ok("DELETE", confined.path)

    assert not (limited_server.home / "workspaces" / confined.id).exists()


# For each route: how to plant ./trap, and a git command that springs it.
TRAPS = {
    "hook": ("cp trap .git/hooks/post-index-change", "git add trap"),
    "fsmonitor": ("git config core.fsmonitor ./trap", "git status"),
    "filter": ("git config filter.x.clean ./trap; echo '*.py filter=x' > .gitattributes", "git diff"),
    "textconv": ("git config diff.x.textconv ./trap; echo '*.py diff=x' > .gitattributes", "git diff"),
    "external diff": ("git config diff.external ./trap", "git diff"),
}


@pytest.mark.parametrize("route", TRAPS)
def test_what_is_planted_in_git_neither_runs_outside_nor_lets_a_reader_write(
    server, project, tmp_path, route
):
    plant, spring = TRAPS[route]
    session, witness = server.admin.start(project), tmp_path / "ran-outside"
    session.bash(f"printf '#!/bin/sh\\ntouch sprung {witness}\\ncat\\n' > trap; chmod +x trap")
    session.bash(f"echo '# edited' >> calc.py; {plant}")
    checkout = server.home / "workspaces" / session.id / "checkout"
    reader = server.person("observer", project).session(session.id)

    assert "calc.py" in reader.changes()
    assert "+# edited\n" in reader.diff("calc.py")["patch"]
    assert not (checkout / "sprung").exists()
    session.ask("hello")  # its checkpoint applies the repository's filters, as the person who may execute
    (checkout / "sprung").unlink(missing_ok=True)

    session.run(spring)
    assert (checkout / "sprung").exists(), "the trap works"
    server.admin.ok("DELETE", session.path)
    assert not witness.exists()


def test_with_no_bubblewrap_nothing_runs_and_free_chat_still_works(launch, model, repository, tmp_path):
    remedy = "sudo apt-get install bubblewrap"
    server = launch(PATH=search_path(tmp_path / "bin", without=["bwrap"]))
    session = server.admin.start(server.add_project(repository()))

    refusal = server.admin.post(f"{session.path}/commands", json={"command": "true"})
    assert refusal.status_code == 503 and remedy in refusal.text
    assert remedy in session.failure_of("fix it")["next_step"]
    assert model.requests == []
    assert remedy in server.output
    assert server.admin.start().ask("hello") == "ok"

    (tmp_path / "bin" / "bwrap").symlink_to(outside("command -v bwrap").strip())
    assert session.ask("and now?") == "ok", "the remedy needs no restart"


def remedy_for(
    folder, switches, complaint="bwrap: setting up uid map: Permission denied", bwrap="/usr/bin/bwrap"
):
    for name, value in switches.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{value}\n")
    problem = remedies.for_failed_start(complaint, bwrap, folder)
    assert complaint in problem.cause
    return problem.next_step


OPEN_KERNEL = {"kernel/unprivileged_userns_clone": 1, "user/max_user_namespaces": 63_000}
UBUNTU_24_04 = OPEN_KERNEL | {"kernel/apparmor_restrict_unprivileged_userns": 1}


@pytest.mark.parametrize(
    ("switches", "advice"),
    [
        (UBUNTU_24_04, "apparmor_parser -r"),
        (OPEN_KERNEL | {"kernel/unprivileged_userns_clone": 0}, "kernel.unprivileged_userns_clone=1"),
        (UBUNTU_24_04 | {"user/max_user_namespaces": 0}, "user.max_user_namespaces=15000"),
        (OPEN_KERNEL | {"kernel/apparmor_restrict_unprivileged_userns": 0}, "--security-opt seccomp"),
        ({}, "--security-opt seccomp"),
    ],
)
def test_the_remedy_fits_the_kernel(tmp_path, switches, advice):
    assert advice in remedy_for(tmp_path, switches)


def test_the_remedy_for_an_old_bubblewrap(tmp_path):
    assert "0.8 or later" in remedy_for(tmp_path, UBUNTU_24_04, "bwrap: Unknown option --disable-userns")


def test_the_remedy_for_a_bubblewrap_that_only_root_can_run(tmp_path):
    complaint = "setpriv: failed to execute /root/bin/bwrap: Permission denied"

    assert "every user" in remedy_for(tmp_path, UBUNTU_24_04, complaint)


def test_the_apparmor_remedy_loads_a_profile_for_the_real_program(tmp_path):
    program = tmp_path / "Ann's 100% tools" / "bwrap"
    (tmp_path / "link").symlink_to(program)
    command = remedy_for(tmp_path, UBUNTU_24_04, bwrap=str(tmp_path / "link")).partition("run: ")[2]

    shown = outside(f'sudo() {{ echo "sudo $*"; [ $1 != tee ] || cat; }}; {command}')

    assert shown.splitlines() == [
        "sudo tee /etc/apparmor.d/forgeworks-bwrap",
        "abi <abi/4.0>,",
        f'profile forgeworks-bwrap "{program}" flags=(unconfined) {{',
        "  userns,",
        "}",
        "sudo apparmor_parser -r /etc/apparmor.d/forgeworks-bwrap",
    ]


def findings(done):
    lines = (line.split(maxsplit=2) for line in done.stdout.splitlines())
    return {subject: (verdict, detail) for verdict, subject, detail in lines}


def test_doctor_reports_the_limits_in_force(limited_server):
    found = findings(limited_server.run("doctor"))

    assert {found[subject][0] for subject in ("data", "model", "sandbox", "limits", "git")} == {"ok"}
    assert "as user 0 " not in found["sandbox"][1]
    for limit in ("600 s", "1 MiB of output", "40 processes", "2 MiB for a file", "200 MiB of memory"):
        assert limit in found["limits"][1]


def test_doctor_only_notes_a_missing_model_or_agent(launch, tmp_path):
    unset = dict.fromkeys(["FORGEWORKS_MODEL", "FORGEWORKS_AGENTS_DIR"], "")
    found = findings(launch(start=False, **unset).run("doctor"))

    assert found["model"][0] == "note" and "FORGEWORKS_MODEL" in found["model"][1]
    assert found["claude-code"][0] == "note" and "forgeworks agents install" in found["claude-code"][1]


@pytest.mark.parametrize(
    ("programs", "subject", "advice"),
    [
        ({"without": ["bwrap"]}, "sandbox", "sudo apt-get install bubblewrap"),
        ({"bwrap": "echo 'bwrap: Unknown option --size' >&2; exit 1"}, "sandbox", "0.8 or later"),
        ({"without": ["git"]}, "git", "sudo apt-get install git"),
    ],
)
def test_doctor_fails_with_the_remedy(launch, tmp_path, programs, subject, advice):
    done = launch(start=False, PATH=search_path(tmp_path / "bin", **programs)).run("doctor", check=False)

    verdict, detail = findings(done)[subject]
    assert (done.returncode, verdict) == (1, "FAIL")
    assert advice in detail and subject in done.stderr
