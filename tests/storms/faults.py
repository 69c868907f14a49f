"""What a storm does to the stack. Each fault returns how many processes it killed."""

import os
import random
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from tests.tools import query

SOURCE = Path(__file__).parents[2] / "apps"
#: The parts of the product that a storm's work passes through.
PARTS = ("accept", "dispatch", "ingest", "finalize", "canonicalize", "reconcile", "keeper", "task")
EVERY_FAULT = ("kill_daphne", "kill_cluster", "kill_supervisor", "kill_keeper", "kill_worker", *["crash"] * 4)
EVERY_FAULT += ("restart_postgres", "cut_connections", "freeze", "fill_journal_disk", "fill_database_disk")
#: A tmpfs takes only the memory that it uses.
DATABASE_DISK = "8g"


def crash_points():
    named = {name for file in SOURCE.rglob("*.py") for name in re.findall(r'crash_point\("(.+?)"', file.read_text())}
    return sorted(name for name in named if name.startswith(PARTS))


class Faults:
    def __init__(self, stack, conversations, workers, seed):
        self._stack, self._workers, self._seeds = stack, workers, random.Random(seed)
        self._conversations = {each.thread_id: each for each in conversations}
        self._points = []
        self.stray_deaths = 0

    def strike(self, fault):
        # What one fault rolls depends on what it finds, and must not change the next.
        self._dice = random.Random(self._seeds.random())
        name, *details = fault.split(":")
        return getattr(self, name)(*details)

    def _signal(self, name, number=signal.SIGKILL):
        with suppress(IndexError, psutil.NoSuchProcess):
            self._dice.choice(self._stack.children(name)).send_signal(number)
            return 1
        return 0

    def kill_daphne(self):
        return self._signal("web")

    def kill_cluster(self):
        with suppress(IndexError, psutil.NoSuchProcess):
            main = self._stack.children("cluster")[0]
            self._dice.choice([main, *main.children(recursive=True)]).kill()
            return 1
        return 0

    def kill_supervisor(self):
        self._stack.restart()
        return 1

    def kill_worker(self):
        self._workers.replace_one(self._dice)
        return 1

    def restart_postgres(self):
        return self._signal("postgres", self._dice.choice([signal.SIGQUIT, signal.SIGINT, signal.SIGKILL]))

    def kill_keeper(self):
        with suppress(IndexError, ProcessLookupError, psycopg.OperationalError):
            sandbox, pid = self._dice.choice(sorted(self._stack.keepers().items()))
            [(thread_id,)] = query(self._stack, "SELECT thread_id FROM sandboxes_sandbox WHERE id = %s", sandbox)
            self._conversations[str(thread_id)].killed += 1
            os.kill(pid, signal.SIGKILL)
            return 1
        return 0

    def crash(self, point=None):
        """Each named point in turn, unless one is given."""
        self._points = self._points or self._dice.sample(crash_points(), len(crash_points()))
        point = point or self._points.pop()
        armed = self._stack.arm(point)
        if point.startswith(("dispatch", "reconcile")):
            self.kill_keeper()
        deadline = time.monotonic() + 5
        while armed.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        with suppress(FileNotFoundError):
            armed.unlink()
            return 0
        self.stray_deaths += point.startswith("keeper")
        return 1

    def cut_connections(self):
        others = "FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid != pg_backend_pid()"
        with suppress(psycopg.OperationalError):
            query(self._stack, f"SELECT pg_terminate_backend(pid) {others}")
        return 0

    def freeze(self):
        """Its connections stay open and say nothing."""
        pids = self._dice.choice([[each.pid for each in self._stack.children("web")], self._stack.keepers().values()])
        with suppress(IndexError, ProcessLookupError):
            pid = self._dice.choice(sorted(pids))
            os.kill(pid, signal.SIGSTOP)
            time.sleep(self._dice.choice([0.5, 1, 1, 2, 11]))
            os.kill(pid, signal.SIGCONT)
        return 0

    def fill_journal_disk(self):
        with _full(self._stack.home / "keepers"):
            time.sleep(1)
        return 0

    def fill_database_disk(self):
        """Tables cannot grow. Once PostgreSQL needs a new WAL file it panics, and cannot start until there is room."""
        disk = self._stack.home / "database"
        _resize(disk, shutil.disk_usage(disk).used + 40 * 2**20)
        with _full(disk):
            time.sleep(1)
            with suppress(psycopg.OperationalError):
                for _ in range(self._dice.choice([0, 50])):
                    query(self._stack, "SELECT pg_logical_emit_message(true, 'storm', ''), pg_switch_wal()")
            time.sleep(self._dice.choice([1, 1, 1, 1, 2, 3, 30]))
        _resize(disk, DATABASE_DISK)
        return 0


def _resize(disk, size):
    subprocess.run(["mount", "-o", f"remount,size={size}", disk], check=True)


@contextmanager
def _full(disk):
    ballast = disk / "ballast"
    subprocess.run(["dd", "if=/dev/zero", f"of={ballast}", "bs=4k"], capture_output=True)
    yield
    ballast.unlink()
