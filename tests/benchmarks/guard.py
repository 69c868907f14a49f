"""What masking and the proxy cost a run that uses them."""

import secrets
import statistics
import tempfile
import time
from pathlib import Path

from apps.sandboxes.keeper.masked_frames import MaskedFrames
from tests.benchmarks.harness import Figure, megabytes, serving
from tests.network.company import Company
from tests.tools import keeper_pid


def masking():
    change = MaskedFrames()
    for _ in range(10):
        change.add(secrets.token_urlsafe(32))

    def seconds_each(text, times):
        frame = {"type": "event", "kind": "tool.output", "data": {"tool_id": "shell", "text": text}}
        began = time.process_time()
        for _ in range(times):
            list(change(frame))
        return (time.process_time() - began) / times

    yield Figure("Masking 10 secrets, one short chunk", seconds_each("a few words ", 5000) * 1e6, "µs")
    bulk = (Path(__file__).read_text() * 100)[: 2**16]
    yield Figure("Masking 10 secrets, bulk output", 1 / 16 / seconds_each(bulk, 300), "MiB/s")


def proxy(company):
    place = f"127.0.0.1:{company.plain_port}"
    with serving(USEAGENT_SANDBOX_PRIVATE_HOSTS=place) as (stack, user):
        first = user.run("true")
        before = megabytes(keeper_pid(stack, first))

        def median(field, path, times):
            fetch = f"curl -s --noproxy '' -o /dev/null -w '%{{{field}}} ' http://{place}/{path}"
            said = user.reply(first, f"for _ in $(seq {times}); do {fetch}; done")["result"]
            return statistics.median(map(float, said.split()))

        yield Figure("A small request through the proxy", median("time_total", "hello", 50) * 1000, "ms")
        yield Figure("A download through the proxy", median("speed_download", "large", 10) / 2**20, "MiB/s")
        yield Figure("Keeper memory that the proxy adds once used", megabytes(keeper_pid(stack, first)) - before, "MB")


def measure():
    yield from masking()
    with tempfile.TemporaryDirectory() as folder:
        company = Company(Path(folder))
        try:
            yield from proxy(company)
        finally:
            company.close()
