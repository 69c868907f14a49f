"""Tool workers that a storm kills, and a user who keeps giving them tasks."""

import subprocess
import time

from tests.storms.clients import insist
from useagent import tool
from useagent.journeys.user import User
from useagent.server.processes import die_with_parent


@tool(retry_count=50, retry_delay_seconds=0, response_timeout_seconds=3)
def double(number: int) -> dict:
    """Twice the number."""
    time.sleep(0.1)
    return {"double": 2 * number}


class Workers:
    def __init__(self, stack):
        self._stack, self._user = stack, User(stack.url, stack.api_key)
        self._processes = [self._start(), self._start()]
        self._asked = []

    def _start(self):
        command = [*self._stack.command, "worker", __name__]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, env=self._stack.env, preexec_fn=die_with_parent, **quiet)

    def ready(self):
        return self._user.get("/tools")["results"]

    def replace_one(self, dice):
        doomed = self._processes.pop(dice.randrange(len(self._processes)))
        doomed.kill()
        doomed.wait()
        self._processes.append(self._start())

    def keep_asking(self, may_go_on):
        while may_go_on():
            number = len(self._asked)
            options = {"json": {"input": {"number": number}}, "headers": {"Idempotency-Key": f"task-{number}"}}
            self._asked.append(insist(self._user, "POST", "/tools/double/tasks", **options)["id"])
            time.sleep(0.2)

    def results(self):
        return [{**self._user.get(f"/tasks/{each}", wait=60), "number": n} for n, each in enumerate(self._asked)]

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()
