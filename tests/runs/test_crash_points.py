import httpx
import pytest

from tests.tools import query
from useagent.journeys.stack import until

POINTS = [
    *("accept.before_commit", "accept.after_commit", "dispatch.before_start", "ingest.before_commit"),
    *("finalize.before_commit", "finalize.after_commit"),
    *("canonicalize.after_fold", "canonicalize.before_commit", "canonicalize.after_commit"),
]
# The tool call is left open, so canonicalization has something to close.
PROMPT = "open('marks', 'a').write('ran'); say('a'); update('tool_call', toolCallId='t', title='x'); say('b')"


def story(stack, user):
    request = {"prompt": PROMPT, "engine": user.add_puppet()}

    def accepted():
        try:
            return user.http.post("/runs", json=request, headers={"Idempotency-Key": "once"}).json()
        except httpx.TransportError:
            return None

    run = until(accepted)
    user.event(run, "run.sealed")
    until(lambda: not query(stack, "SELECT 1 FROM core_outboxrow WHERE payload->>'run_id' = %s", run["id"]))
    [shown] = user.get(f"/threads/{run['thread_id']}")["runs"]
    parts = user.events(run), shown["transcript"]
    told = [[(each["kind"], each["data"]) for each in part if each["kind"] != "run.reconciling"] for part in parts]
    return *told, shown["result"], user.reply(run, "say(open('marks').read())")["result"]


@pytest.mark.journey
@pytest.mark.parametrize("point", POINTS)
def test_a_crash_converges_on_the_same_events_and_transcript(stack, user, stranger, point):
    undisturbed = story(stack, stranger)
    until(lambda: not query(stack, "SELECT 1 FROM core_outboxrow WHERE kind = 'canonicalize'"))
    armed = stack.arm(point)
    assert story(stack, user) == undisturbed
    assert not armed.exists()
    assert undisturbed[-1] == "ran"
