"""A sandbox's first process. It starts programs and makes sockets for the keeper, and reaps orphans.

It has only the standard library. Each request is one packet with the descriptors that it needs.
"""

import json
import os
import select
import signal
import socket
import sys
from contextlib import suppress
from typing import Any

control = socket.socket(fileno=int(sys.argv[1]))
children: dict[int, int] = {}


def reply(message: dict[str, Any], *descriptors: int) -> None:
    socket.send_fds(control, [json.dumps(message).encode()], descriptors)


def spawn(request_id: int, described: int, *stdio: int) -> None:
    # A command and its environment can be larger than a packet, so they come in a file.
    asked = json.loads(os.pread(described, os.fstat(described).st_size, 0))
    try:
        os.chdir(asked["cwd"])
        os.environ["PATH"] = asked["env"]["PATH"]
        pid = os.posix_spawnp(
            asked["argv"][0],
            asked["argv"],
            asked["env"],
            file_actions=[(os.POSIX_SPAWN_DUP2, given, number) for number, given in enumerate(stdio)],
            setpgroup=0,  # Not `setsid`, which Python from conda lacks.
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT),
        )
    except (OSError, ValueError) as error:
        os.write(stdio[2], f"{asked['argv'][0]}: {error}\n"[:1000].encode(errors="replace"))
        reply({"id": request_id, "code": 127})
    else:
        children[pid] = request_id


def obey() -> None:
    packet, descriptors, _, _ = socket.recv_fds(control, 4096, 8)
    if not packet:
        sys.exit()
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    request = json.loads(packet)
    if request["do"] == "spawn":
        spawn(request["id"], *descriptors)
    elif request["do"] == "socket":
        with socket.socket() as made:
            reply({"id": request["id"]}, made.fileno())
    elif request["do"] == "signal":
        for pid in [pid for pid, started_by in children.items() if started_by == request["id"]]:
            with suppress(ProcessLookupError):
                os.killpg(pid, request["number"])
    for descriptor in descriptors:
        os.close(descriptor)


def reap() -> None:
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] in children:
                code = os.waitstatus_to_exitcode(ended[1])
                reply({"id": children.pop(ended[0]), "code": code if code >= 0 else 128 - code})


def main() -> None:
    control.set_inheritable(False)
    woken, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A first process gets no signal that it does not handle.
    # The keeper's log is outside the sandbox, and must not stay within reach through /proc.
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    while True:
        ready = select.select([control.fileno(), woken], [], [])[0]
        if woken in ready:
            os.read(woken, 4096)
            reap()
        if control.fileno() in ready:
            obey()


main()
