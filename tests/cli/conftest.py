import os
import pty
import select
import signal
import subprocess
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

from useagent.cli import main
from useagent.journeys.stack import until


@pytest.fixture
def login(user):
    return {"USEAGENT_URL": user.url, "USEAGENT_API_KEY": user.key}


@pytest.fixture
def cli(login):
    """Runs a command in this process, which saves starting Python for each."""

    def invoke(*arguments, stdin="", exits=0, **env):
        done = CliRunner().invoke(main, arguments, input=stdin, env=login | env, catch_exceptions=False)
        assert done.exit_code == exits, done.output
        return done

    return invoke


class Terminal:
    def __init__(self, process, screen):
        self.process, self._screen, self._shown = process, screen, b""

    def wait_for(self, text, times=1):
        def look():
            while select.select([self._screen], [], [], 0)[0]:
                self._shown += os.read(self._screen, 65536)
            return self._shown.count(text.encode()) >= times

        until(look, 90, f"{text!r} on the terminal")
        return self._shown.decode(errors="replace")

    def type(self, text):
        os.write(self._screen, text.encode())


@pytest.fixture
def terminal(stack, login):
    """Starts the real command on a real pseudo-terminal."""

    def start(*arguments):
        screen, line = pty.openpty()
        process = subprocess.Popen(
            [*stack.command, *arguments],
            env=stack.env | login,
            **dict.fromkeys(("stdin", "stdout", "stderr"), line),
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job inherits it ignored.
        )
        for action in (lambda: os.close(screen), lambda: os.close(line), process.wait, process.kill):
            cleanup.callback(action)
        return Terminal(process, screen)

    with ExitStack() as cleanup:
        yield start
