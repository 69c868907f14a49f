"""`make storm STORM="--runs 10000 --kills 200 --seed 7"`. It needs root, to mount the disks that it fills."""

import argparse
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.storms import checker
from tests.storms.faults import DATABASE_DISK, EVERY_FAULT
from tests.storms.storm import Weather, storm
from useagent.journeys.stack import Stack
from useagent.server.postgres import Postgres


def weather():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("runs", "kills", "threads", "seed"):
        parser.add_argument(f"--{name}", type=int, default=Weather._field_defaults[name])
    parser.add_argument("--faults", nargs="+", choices=sorted(set(EVERY_FAULT)), default=EVERY_FAULT)
    return Weather(**vars(parser.parse_args()))


@contextmanager
def disk(folder, size):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", folder.name, folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def make_database(home, on):
    postgres = Postgres(on)
    postgres.start()
    postgres.stop()
    (home / "postgres").symlink_to(on / "postgres")


def main():
    asked = weather()
    if "STORM_HAS_MOUNTS" not in os.environ:
        command = ["unshare", "--mount", sys.executable, "-m", __package__, *sys.argv[1:]]
        os.execvpe(command[0], command, {**os.environ, "STORM_HAS_MOUNTS": "1"})
    with (
        tempfile.TemporaryDirectory(prefix="useagent-storm-") as home,
        disk(Path(home, "keepers"), "4m"),
        disk(Path(home, "database"), DATABASE_DISK) as database,
    ):
        make_database(Path(home), database)
        stack = Stack(Path(home), USEAGENT_MAX_SANDBOXES=asked.threads, USEAGENT_WEB_PROCESSES=2)
        try:
            broken = list(checker.check(storm(stack.start(), asked)))
        except Exception as error:
            broken = [f"the storm could not finish: {error!r}"]
        finally:
            stack.close()
        said, trouble = stack.log.read_text(), (stack.home / "postgres.log").read_text(errors="replace")
    print(f"PostgreSQL met a full disk {trouble.count('No space left')} times, with {trouble.count('PANIC')} panics.")
    if broken or "Traceback" in said:
        print(
            said[max(0, said.find("Traceback") - 500) :][:8000], *broken[:50], "The storm FAILED.", sep="\n", flush=True
        )
        os._exit(1)  # Its users may still be waiting.
    print("Nothing was lost, repeated or leaked.")


main()
