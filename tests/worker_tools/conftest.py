import subprocess
from contextlib import ExitStack

import httpx
import pytest

from tests import environment
from useagent import Client, Worker
from useagent.journeys.stack import Stack, until


@pytest.fixture(scope="session")
def shared_stack(new_database):
    """Like the usual one, but so quick to notice a stall that a healthy worker on a busy machine can cause one."""
    quick = {"USEAGENT_STALL_SECONDS": 1, "USEAGENT_MONITOR_SECONDS": 0.1, "USEAGENT_MAX_SANDBOXES": 8}
    with Stack(environment.new_folder("tools"), DATABASE_URL=new_database(), **quick) as stack:
        yield stack


@pytest.fixture
def client(user):
    with Client(user.url, user.key) as made:
        yield made


@pytest.fixture
def serve(client, monkeypatch):
    """Starts the SDK's worker in this process."""
    monkeypatch.setattr("useagent.client.worker.POLL_SECONDS", 0.1)
    with ExitStack() as workers:
        yield lambda *tools, **options: workers.enter_context(Worker(tools, **{"client": client, **options}))


@pytest.fixture
def spawn(user, stack, tmp_path):
    """Starts a command in `tmp_path` with the user's credentials, and kills it after the test."""
    started = []

    def start(*command, **env):
        env = stack.env | {"USEAGENT_URL": user.url, "USEAGENT_API_KEY": user.key, **env}
        started.append(subprocess.Popen(command, cwd=tmp_path, env=env))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


class ByHand:
    """A worker that speaks the protocol call by call."""

    def __init__(self, url, key, name="by-hand"):
        self.name = name
        headers = {"X-Authorization": key}
        self.http = httpx.Client(
            base_url=f"{url}/conductor/api", headers=headers, timeout=90, trust_env=False, verify=False
        )

    def poll(self, tool, **query):
        query = {"workerid": self.name, "timeout": 0, **query}
        return self.http.get(f"/tasks/poll/batch/{tool}", params=query).raise_for_status().json()

    def take(self, tool, **query):
        return until(lambda: self.poll(tool, timeout=5000, **query))[0]

    def report(self, given, status="COMPLETED", **fields):
        return self.http.post("/tasks", json={"taskId": given["taskId"], "status": status, **fields})


@pytest.fixture
def by_hand(user):
    return lambda name="by-hand", key=user.key, url=user.url: ByHand(url, key, name)
