"""Run `forgeworks` in a process of its own without paying for its imports each time.

One parent per test process imports the product, in a clean environment. Each command is a fork of it that takes its own
environment, folder and output, and then enters `main`.
"""

import gc
import json
import os
import select
import signal
import socket
import subprocess
import sys
from functools import cache
from importlib import import_module

PRELOADED = (
    "forgeworks.cli.main",
    "forgeworks.cli.serve",
    "forgeworks.cli.admin",
    "alembic.command",
    "uvloop",
)


class Forked:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments, *, env, cwd, stdout, stderr):
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        request = json.dumps([arguments, env, str(cwd)]).encode()
        with theirs:
            socket.send_fds(_parent(), [request], [theirs.fileno(), stdout.fileno(), stderr.fileno()])
        self._news = ours
        self.pid = int(ours.recv(32))
        self.returncode = None

    def poll(self, patience=0):
        if self.returncode is None and select.select([self._news], [], [], patience)[0]:
            with self._news:
                self.returncode = int(self._news.recv(32))
        return self.returncode

    def wait(self, timeout):
        assert self.poll(timeout) is not None, f"Still running after {timeout} s"
        return self.returncode

    def kill(self):
        if self.poll() is None:
            os.kill(self.pid, signal.SIGKILL)


@cache
def _parent():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=theirs, env={"LANG": "C.UTF-8", "HOME": "/nonexistent"}
        )
    return ours


def _serve_requests():
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for name in PRELOADED:
        import_module(name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while (received := socket.recv_fds(requests, 2**16, 3))[0]:
        request, descriptors, *_rest = received
        if os.fork() == 0:
            requests.close()
            _watch(json.loads(request), *descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


def _watch(request, news, stdout, stderr):
    """Only a process's own parent can learn how it ended."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for descriptor, standard in ((stdout, 1), (stderr, 2)):
        os.dup2(descriptor, standard)
        os.close(descriptor)
    if (pid := os.fork()) == 0:
        os.close(news)
        _become(*request)
    os.write(news, b"%d" % pid)
    os.write(news, b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _become(arguments, environment, folder):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["forgeworks", *arguments]
    sys.exit(import_module("forgeworks.cli.main").main())


if __name__ == "__main__":
    _serve_requests()
