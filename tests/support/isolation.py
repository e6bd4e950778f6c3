"""Run in a network namespace that has only loopback, so that no product can call out."""

import fcntl
import os
import socket
import struct
import sys

INSIDE = "ONLY_LOOPBACK"
SIOCSIFFLAGS = 0x8914
IFF_UP = 1


def leave_the_network():
    """Start this command again under `unshare`. Returns only in that second process."""
    if INSIDE not in os.environ:
        # Real root needs no user namespace, and inside one it could not read other users' files.
        privilege = [] if os.geteuid() == 0 else ["--map-root-user"]
        command = ["unshare", "--net", *privilege, sys.executable, *sys.orig_argv[1:]]
        os.execvpe("unshare", command, os.environ | {INSIDE: "1"})
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
