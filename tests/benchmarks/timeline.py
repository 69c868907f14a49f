"""The thread page in Chromium: opening a huge thread, and staying responsive under a flood."""

from playwright.sync_api import expect

from tests.benchmarks.harness import Figure, percentile, serving
from tests.timeline.browser import chromium, eventually, new_page, sign_in_as_superuser
from tests.tools import gate, query, workspace
from useagent.journeys.stack import until

EVENTS = 1_000_000
FILL = """
    WITH thread AS (UPDATE events_thread SET cursor = cursor + %s WHERE id = %s RETURNING id, cursor),
    run AS (SELECT %s::uuid AS id)
    INSERT INTO events_event (thread_id, cursor, run_id, kind, body)
    SELECT thread.id, n, run.id, 'message.delta', json_build_object(
        'cursor', n, 'thread_id', thread.id, 'run_id', run.id, 'kind', 'message.delta', 'at', now(),
        'data', json_build_object('text', CASE WHEN mod(n, 40) = 0 THEN E'**end**.\\n\\n' ELSE 'word ' END)
    )::text FROM thread, run, generate_series(thread.cursor - %s + 1, thread.cursor) n
"""
STREAM = """
import os, time
while not os.path.exists("go"):
    time.sleep(0.02)
began = time.monotonic()
for n in range(1, 20_001):
    say("**end**.\\n\\n" if n % 40 == 0 else "word ")
    time.sleep(max(0, began + n / 2000 - time.monotonic()))
"""
FLOOD = f"{gate('go')}; yes \"$(printf '\\033[32mok\\033[0m a line of a long and noisy build log')\" | head -c 50000000"
# A timer's lateness is how long a key press or a click would have waited at that moment.
WATCH = """() => {
    window.delays = [];
    let last = performance.now();
    setInterval(() => { delays.push(performance.now() - last - 10); last = performance.now(); }, 10);
}"""
PAINTED = "performance.getEntriesByName('first-contentful-paint')[0]?.startTime"


def opening(stack, user, page):
    """The events are written straight to the log, and the server then folds them as it does for any run."""
    run = user.submit(f"echo began; {gate('go')}")
    user.wait_for_output(run, "began")
    query(stack, FILL, EVENTS, run["thread_id"], run["id"], EVENTS)
    (workspace(stack, run) / "go").touch()
    until(lambda: query(stack, "SELECT 1 FROM runs_run WHERE id = %s AND sealed_at IS NOT NULL", run["id"]), 120)
    times = []
    for _ in range(5):
        page.goto("about:blank")
        page.goto(run["url"])
        # Its script blocks rendering, so the first paint has the transcript in it.
        times.append(eventually(page, PAINTED))
        assert page.locator(".prose p").count() > 1000
    yield Figure("Open a thread of 1,000,000 events, to first paint", percentile(times, 0.5), "ms", "under 500")


def following(stack, page, run, what):
    page.goto(run["url"])
    expect(page.locator("#connection")).to_have_text("Live")
    page.evaluate(WATCH)
    (workspace(stack, run) / "go").touch()
    expect(page.locator("#status")).to_have_text("Completed")
    delays = page.evaluate("delays")
    yield Figure(f"Input delay {what}, p99", percentile(delays, 0.99), "ms", "under 100")
    yield Figure(f"Input delay {what}, worst", max(delays), "ms")


def measure():
    with serving() as (stack, user), chromium() as browser:
        page = new_page(browser, stack.url, [])
        sign_in_as_superuser(page, stack)
        yield from following(stack, page, user.submit(STREAM, engine=user.add_puppet()), "at 2,000 events/s")
        yield from following(stack, page, user.submit(FLOOD), "through 50 MB of output")
        devtools = page.context.new_cdp_session(page)
        devtools.send("HeapProfiler.collectGarbage")
        yield Figure(
            "Page's heap after 50 MB of output", devtools.send("Runtime.getHeapUsage")["usedSize"] / 2**20, "MB"
        )
        yield from opening(stack, user, page)
