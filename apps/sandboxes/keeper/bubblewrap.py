"""The walls of a sandbox: namespaces with no network, whose first process is `inside/runner.py`."""

import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from apps.engines import inside
from apps.sandboxes.keeper.config import Config

#: A host folder, where the sandbox sees it, and whether it may write there.
Mount = tuple[str, str, bool]
INSIDE = Path(__file__).with_name("inside")
SYSTEM = ("/bin", "/sbin", "/lib", "/lib32", "/lib64")
ETC = ["alternatives", "ssl/certs", "ssl/openssl.cnf", "ssl/cert.pem", "pki/tls/certs", "pki/ca-trust", "fonts"]
ETC += ["ca-certificates", "ld.so.cache", "mime.types", "os-release", "protocols", "services", "chromium.d"]


def base_command() -> list[str]:
    # Claude Code refuses to work as uid 0.
    command = [
        "bwrap",
        "--unshare-all",
        "--unshare-user",
        "--uid",
        "1000",
        "--gid",
        "1000",
        "--cap-drop",
        "ALL",
    ]
    command += ["--die-with-parent", "--new-session", "--hostname", "sandbox", "--ro-bind", "/usr", "/usr"]
    for path in map(Path, SYSTEM):
        command += ["--symlink", str(path.readlink())] if path.is_symlink() else ["--ro-bind-try", str(path)]
        command.append(str(path))
    for name in ETC:
        command += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
    return [*command, "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--dir", "/var/tmp"]


def confined(folder: str, *command: str) -> list[str]:
    """Runs a tool on a thread's files, whatever their modes, where no link among them can lead out."""
    # The kernel gives a program the capabilities of a user namespace only if it runs as that namespace's root.
    powers = ["--uid", "0", "--gid", "0", "--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER"]
    plain = ["--clearenv", "--setenv", "PATH", os.defpath]
    return [*base_command(), *powers, *plain, "--bind", folder, "/thread", "--chdir", "/thread", *command]


def emptying(folder: str, names: Sequence[str]) -> list[str]:
    return confined(folder, "find", *names, "-mindepth", "1", "-delete")


def problem() -> str | None:
    """Tries a real sandbox. If that fails, says why and how to put it right."""
    if sys.platform != "linux":
        return "Sandboxes need Linux namespaces, which this system lacks. Set USEAGENT_PROVIDER=container."
    try:
        tried = subprocess.run([*base_command(), "true"], capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        return "bubblewrap is not installed. Install it, for example with: sudo apt-get install bubblewrap"
    if not tried.returncode:
        return None
    fix = "Allow it user namespaces; on Ubuntu: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
    return f"bubblewrap cannot make a sandbox ({' '.join(tried.stderr.split())}). {fix}"


class Bubblewrap:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._process: subprocess.Popen[bytes] | None = None
        self._first_pid = 0
        self.mounts: list[Mount] = []
        #: The line to the runner, while the sandbox is up.
        self.control: socket.socket | None = None

    def start(self, mounts: list[Mount]) -> None:
        self.mounts = mounts
        self.control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        told, tell = os.pipe()
        runner = [f"{inside.PYTHON}/bin/python3", "-IS", f"{inside.ROOT}/runner.py", str(theirs.fileno())]
        # The interpreter is not where it was built, so it must be told where its library is.
        libraries = ["--clearenv", "--setenv", "LD_LIBRARY_PATH", f"{inside.PYTHON}/lib"]
        self._process = subprocess.Popen(
            [*base_command(), *self._binds(), *libraries, "--as-pid-1", "--info-fd", str(tell), *runner],
            stdin=subprocess.DEVNULL,
            pass_fds=(theirs.fileno(), tell),
        )
        theirs.close()
        os.close(tell)
        with os.fdopen(told, "rb") as info:
            self._first_pid = json.loads(info.read() or "{}").get("child-pid", 0)

    def destroy(self) -> None:
        """Returns when every process inside is dead: the kernel reaps a namespace's first process last."""
        if self._process and self.control:
            if self._first_pid and self._process.poll() is None:
                with suppress(ProcessLookupError):
                    os.kill(self._first_pid, signal.SIGKILL)
            self._process.wait()
            self.control.close()
        self._process = self.control = None

    def _binds(self) -> list[str]:
        config, libraries = self._config, {"lib", sys.platlibdir}
        mounts: list[Mount] = [
            *((str(file), f"/etc/{file.name}", False) for file in (INSIDE / "etc").iterdir()),
            (str(INSIDE / "bin"), inside.TOOLS, False),
            *((str(file), f"{inside.ROOT}/{file.name}", False) for file in INSIDE.glob("*.py")),
            (os.path.realpath(sys.executable), f"{inside.PYTHON}/bin/python3", False),
            *((f"{sys.base_prefix}/{name}", f"{inside.PYTHON}/{name}", False) for name in libraries),
            (config.engines, inside.ENGINES, False),
            (f"{config.thread_folder}/workspace", inside.WORKSPACE, True),
            (f"{config.thread_folder}/home", inside.HOME, True),
            *self.mounts,
        ]
        binds = [part for path in config.hidden if path.startswith("/usr/") for part in ("--tmpfs", path)]
        for source, target, writable in mounts:
            binds += ["--bind" if writable else "--ro-bind", source, target]
        return binds
