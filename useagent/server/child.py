"""One supervised process, which is started again when it exits or stops giving signs of life."""

import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress

from useagent.server.processes import die_with_parent

SILENCE_SECONDS = 30
STOP_SECONDS = 8


class Child:
    def __init__(self, name: str, command: list[str], env: dict[str, str], descriptors: Sequence[int] = ()) -> None:
        self.name, self._command, self._env, self._descriptors = name, command, env, descriptors
        self.process: subprocess.Popen[bytes] | None = None
        #: It reads as a heartbeat when the child gives one, and as an end when the child has gone.
        self.pulse: int | None = None
        self.heard_at: float | None = None
        self.starts = 0
        self.start_at = 0.0

    @property
    def ready(self) -> bool:
        return self.heard_at is not None

    def start(self, *, held: bool = False) -> None:
        """A web process that is held does its imports, and then waits for `release`."""
        self.pulse, theirs = os.pipe()
        os.set_blocking(theirs, False)
        self.process = subprocess.Popen(
            self._command,
            env={**self._env, "USEAGENT_HEARTBEAT_FD": str(theirs)},
            stdin=subprocess.PIPE,
            pass_fds=[theirs, *self._descriptors],
            start_new_session=True,
            preexec_fn=die_with_parent,
        )
        os.close(theirs)
        self.starts += 1
        if not held:
            self.release()

    def release(self) -> None:
        if self.process and self.process.stdin:
            with suppress(BrokenPipeError), self.process.stdin as gate:
                gate.write(b".")

    def listen(self) -> None:
        if self.pulse is not None and os.read(self.pulse, 4096):
            self.heard_at = time.monotonic()
        elif self.process:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(1)

    def fault(self) -> str | None:
        """A child that is still booting is never taken for hung: a migration can be long."""
        if self.process and self.process.poll() is not None:
            return f"exited with status {self.process.returncode}"
        if self.heard_at and time.monotonic() - self.heard_at > SILENCE_SECONDS:
            return f"gave no sign of life for {SILENCE_SECONDS} seconds"
        return None

    def ask_to_stop(self, number: int) -> None:
        if self.process:
            self.process.send_signal(number)

    def finish(self, patience: float = STOP_SECONDS) -> None:
        """Wait for it, and then kill its whole group."""
        if self.process and self.pulse is not None:
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(patience)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            os.close(self.pulse)
            # One that never came up would otherwise be started again without pause.
            self.start_at = time.monotonic() + (0 if self.ready else 0.5)
        self.process = self.pulse = self.heard_at = None
