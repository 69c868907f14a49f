"""The admin's pages over a million runs, made over ten days in 100,000 threads."""

import re

import httpx

from tests.benchmarks.harness import Figure, median_milliseconds, serving
from tests.tools import query

RUNS = 1_000_000
# Each copies the one real row, so that the statement needs no list of columns. Ids begin with their time.
MOMENT = f"""
    LATERAL (SELECT now() - ({RUNS} - n) * interval '0.864 s' AS at) moment,
    LATERAL (SELECT lpad(to_hex((extract(epoch FROM at) * 1000)::bigint), 12, '0') || lpad(to_hex(n), 20, '0') id) own,
    LATERAL (SELECT lpad(to_hex((n - 1) / 10), 32, '0') AS id) thread
"""
FILL_THREADS = f"""
    INSERT INTO events_thread SELECT made.* FROM events_thread real, generate_series(10, {RUNS}, 10) n, {MOMENT},
    jsonb_populate_record(real, jsonb_build_object('id', thread.id, 'active_at', at, 'sandbox_id', NULL)) made
"""
FILL_RUNS = f"""
    INSERT INTO runs_run SELECT made.* FROM runs_run real, generate_series(1, {RUNS}) n, {MOMENT},
    jsonb_populate_record(real, jsonb_build_object(
        'id', own.id, 'thread_id', thread.id, 'position', n, 'created_at', at, 'started_at', at, 'finished_at', at,
        'status', CASE WHEN mod(n, 20) = 0 THEN 'failed' ELSE 'completed' END
    )) made
"""
PAGES = {
    "runs": "/admin/runs/run/",
    "failed runs": "/admin/runs/run/?status__exact=failed",
    "cancelled runs, of which there are none": "/admin/runs/run/?status__exact=cancelled",
    "reconciling runs": "/admin/runs/run/?waiting_on=reconcile",
    "a search of prompts that finds nothing": "/admin/runs/run/?q=absent",
    "threads": "/admin/events/thread/",
    "dashboard": "/admin/",
    "metrics": "/metrics",
}


def measure():
    with serving() as (stack, user), httpx.Client(base_url=stack.url, trust_env=False, timeout=60) as browser:
        user.event(user.run("true"), "run.sealed")
        for statement in (FILL_THREADS, FILL_RUNS, "VACUUM ANALYZE runs_run, events_thread"):
            query(stack, statement)
        browser.get(re.search(r"http\S+", stack.cli("login-link").stdout)[0])
        for name, address in PAGES.items():
            took = median_milliseconds(lambda address=address: browser.get(address).raise_for_status(), 5)
            yield Figure(f"Admin with 1,000,000 runs: {name}", took, "ms", "under 300")
