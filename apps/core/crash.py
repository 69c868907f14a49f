"""Named crash points, for tests and storms.

With `USEAGENT_CRASH_POINTS=FOLDER`, a file in that folder arms the point of the same name: the first process
to reach the point removes the file and is killed there.
"""

import os
import signal
from pathlib import Path

FOLDER = os.environ.get("USEAGENT_CRASH_POINTS")


def crash_point(name: str) -> None:
    if FOLDER:
        try:
            Path(FOLDER, name).unlink()
        except FileNotFoundError:
            return
        os.kill(os.getpid(), signal.SIGKILL)
