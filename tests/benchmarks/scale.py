"""The same work on two servers in turn: one nearly empty, and one that holds 1,000,000 runs, 10,000,000 events and
a backlog of 100,000."""

from statistics import median

import uvloop

from tests.benchmarks.harness import Figure, median_milliseconds, serving
from tests.benchmarks.load import accepts_per_second
from tests.benchmarks.work import FLOOD, Work
from tests.tools import query
from useagent.journeys.user import read_events

ROUNDS = 5
#: Ids that sort before all real ones, as those of old rows do.
ID = "lpad(to_hex({}), 32, '0')::uuid"


def _clone(stack, table, original, first, last, **changes):
    """Copies of a real row, numbered `n`."""
    columns = query(stack, "SELECT column_name FROM information_schema.columns WHERE table_name = %s", table)
    names = [name for (name,) in columns]
    values = ", ".join(changes.get(name, f'"{name}"') for name in names)
    source = f"(SELECT * FROM {table} WHERE {original} LIMIT 1) one, generate_series({first}, {last}) n"
    query(stack, f"""INSERT INTO {table} ("{'", "'.join(names)}") SELECT {values} FROM {source}""")


def _fill(stack, user, held):
    done, waiting = user.run("echo ok"), held.submit("echo ok")
    user.event(done, "run.sealed")
    own, tenth = ID.format("n"), ID.format("n / 10")
    _clone(stack, "events_thread", f"id = '{done['thread_id']}'", 0, 99_999, id=own, sandbox_id="NULL")
    _clone(stack, "runs_run", f"id = '{done['id']}'", 0, 999_999, id=own, thread_id=tenth, position="n")
    _clone(stack, "commands_command", f"id = '{done['id']}'", 0, 999_999, id=own, key="n::text")
    copies = {"thread_id": ID.format("n / 100"), "run_id": tenth, "cursor": "n % 100 + 1"}
    _clone(stack, "events_event", f"run_id = '{done['id']}'", 0, 9_999_999, **copies)
    _clone(stack, "events_thread", f"id = '{waiting['thread_id']}'", 10**6, 1_099_999, id=own)
    _clone(stack, "runs_run", f"id = '{waiting['id']}'", 10**6, 1_099_999, id=own, thread_id=own)
    query(stack, "VACUUM ANALYZE")
    query(stack, "CHECKPOINT")


class Side:
    def __init__(self, stack, user, *, full):
        self.stack, self.user, self.held = stack, user, user.in_new_organization()
        paused = self.held.get("/me")["organization_id"]
        query(stack, "UPDATE accounts_organization SET paused = true WHERE id = %s", paused)
        if full:
            _fill(stack, user, self.held)
        self.work = Work(stack, user)
        self.long = user.wait(user.submit(FLOOD.format(10**6 if full else 100), engine="puppet"), 600)
        # Twenty short runs follow, so that both snapshots show the same.
        for _ in range(20):
            user.reply(self.long, "say('short')")

    def first_output(self):
        return median(uvloop.run(self.work.first_output(100)))

    def one_of_many_runs(self):
        return 1000 / uvloop.run(self.work.runs_per_second(30))

    def one_of_many_accepts(self):
        return 1000 / uvloop.run(accepts_per_second(self.stack.port, self.held.key, 16, 1))

    def a_new_thread(self):
        return median_milliseconds(lambda: self.user.run("true"), 3)

    def list_runs(self):
        return median_milliseconds(lambda: self.user.get("/runs"), 20)

    def open_the_long_thread(self):
        return median_milliseconds(lambda: self.user.get(f"/threads/{self.long['thread_id']}"), 20)

    def append_to_the_long_thread(self):
        return median_milliseconds(lambda: self.user.reply(self.long, "say('more')"), 20)

    def resume_the_long_thread(self):
        head = self.user.get(f"/threads/{self.long['thread_id']}")["cursor"]

        def resume():
            with self.user.socket(self.long["thread_id"], after=head - 50) as viewer:
                read_events(viewer, lambda event: event["cursor"] == head, [])

        return median_milliseconds(resume, 20)


def measure():
    settings = {"USEAGENT_MAX_SANDBOXES": 60, "USEAGENT_MAX_QUEUED": 10**7}
    with serving(**settings) as empty, serving(**settings) as full:
        sides = Side(*empty, full=False), Side(*full, full=True)
        for name in [name for name in vars(Side) if not name.startswith("_")]:
            rounds = [[getattr(side, name)() for side in sides] for _ in range(ROUNDS)]
            small, large = map(median, zip(*rounds, strict=True))
            yield Figure(
                f"{name.replace('_', ' ').capitalize()}: {small:.2f} ms, then {large:.2f}",
                large / small,
                "x",
                "under 1.2",
            )
