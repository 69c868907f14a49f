"""`site` is a server on one provider, with the means to meddle behind that provider's back."""

import os
import shutil
import signal
from contextlib import contextmanager

import pytest

from tests import environment
from tests.providers import image
from tests.providers.cluster import cluster
from tests.providers.podman import IMAGES, podman
from tests.tools import owner_of, query
from useagent.journeys.stack import Stack


class Local:
    def __init__(self, stack):
        self.stack = stack

    def kill(self, sandbox_id):
        os.kill(self.stack.keepers()[sandbox_id], signal.SIGKILL)

    def lose(self, workspace_id):
        shutil.rmtree(self.folder(workspace_id))

    def folder(self, workspace_id):
        return self.stack.home / "workspaces" / workspace_id

    def names(self):
        return " ".join(path.name for kind in ("keepers", "workspaces") for path in self.stack.home.glob(f"{kind}/*"))


class Site:
    def __init__(self, stack, runtime):
        self.stack, self.runtime, self.user = stack, runtime, owner_of(stack)

    def ids(self, run):
        """Those of the newest sandbox of the run's thread, and of its workspace."""
        newest = "SELECT id::text, workspace_id::text FROM sandboxes_sandbox WHERE thread_id = %s ORDER BY 1 DESC"
        return query(self.stack, newest, run["thread_id"])[0]

    def begin(self, rest="sleep 600", **request):
        run = self.user.submit(f"echo ran >> marks; echo begun; {rest}", **request)
        self.user.wait_for_output(run, "begun")
        return run

    def environment(self, name):
        return self.user.post("/environments", name=os.urandom(6).hex(), image=name)["name"]


@contextmanager
def serving(runtime, database_url):
    images = {"USEAGENT_SANDBOX_IMAGE": IMAGES[0], "USEAGENT_ALLOWED_IMAGES": "localhost/team/*"}
    home = environment.new_folder(runtime.settings["USEAGENT_PROVIDER"])
    with Stack(home, DATABASE_URL=database_url, **runtime.settings, **images) as stack:
        yield Site(stack, runtime)
    assert "Traceback" not in stack.log.read_text(), stack.log.read_text()


@pytest.fixture(scope="session")
def image_root(tmp_path_factory):
    return image.build(tmp_path_factory.mktemp("image"))


@pytest.fixture
def bubblewrap(stack):
    return Site(stack, Local(stack))


@pytest.fixture(scope="package")
def container(image_root, new_database):
    with podman(image_root) as runtime, serving(runtime, new_database()) as site:
        yield site


@pytest.fixture(scope="package")
def kubernetes(image_root, new_database, tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("cluster"), image_root) as runtime, serving(runtime, new_database()) as site:
        yield site


@pytest.fixture
def site(request):
    return request.getfixturevalue(request.param)
