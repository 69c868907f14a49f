"""Three replicas on one database and one folder of files, each with a home of its own."""

from contextlib import ExitStack, contextmanager

from tests.tools import query
from useagent.journeys.stack import Stack, until
from useagent.journeys.user import User
from useagent.server.postgres import Postgres

SHARED = {"USEAGENT_SECRET_KEY": "s" * 50, "USEAGENT_ENCRYPTION_KEY": "e" * 50, "USEAGENT_MAX_SANDBOXES": 20}


class Replicas:
    def __init__(self, folder, postgres):
        self.postgres = postgres
        self.settings = {**SHARED, "DATABASE_URL": postgres.url, "USEAGENT_FILES": folder / "files"}
        self.stacks = [Stack(folder / name, **self.settings) for name in "abc"]

    def start(self):
        for booting in [each.spawn() for each in self.stacks if not each.running]:
            booting.wait_ready()
        [self.key] = [each.api_key for each in self.stacks if (each.home / "credentials.json").exists()]

    def users(self):
        return [User(each.url, self.key) for each in self.stacks if each.running]

    def folder(self, run):
        statement = "SELECT id FROM sandboxes_workspace WHERE thread_id = %s AND NOT abandoned"
        [(found,)] = until(lambda: query(self.stacks[0], statement, run["thread_id"]))
        return until(lambda: [*self.stacks[0].home.parent.glob(f"*/workspaces/{found}/workspace")])[0]

    def host_of(self, run):
        return next(each for each in self.stacks if each.home in self.folder(run).parents)


@contextmanager
def trio(folder):
    with ExitStack() as started:
        postgres = Postgres(folder)
        started.callback(postgres.stop)
        postgres.start()
        replicas = Replicas(folder, postgres)
        for stack in replicas.stacks:
            started.callback(stack.close)
        yield replicas
