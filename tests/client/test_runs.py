import asyncio
import io
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.tools import gate, workspace
from useagent import ApiError, AsyncClient, WaitTimeout
from useagent.journeys.stack import until


def test_a_run_is_followed_and_resumed_by_cursor(client, user):
    first = client.run("echo one", engine="shell")
    handle = client.run("echo two", thread_id=first.thread_id)
    events = list(handle.events())
    assert events == user.events(handle.run)
    assert handle.wait().result == "two\n"
    assert list(handle.events(after=events[2].cursor)) == events[3:]
    assert list(handle.events(after=events[-1].cursor)) == []


def test_a_refusal_has_its_code_and_names_the_field(client):
    with pytest.raises(ApiError, match="colour: Unknown field") as raised:
        client.run("true", engine="shell", colour="red")
    assert (raised.value.status, raised.value.code) == (400, "invalid")
    with pytest.raises(ApiError, match="larger than the limit"):
        client.run("x" * 5_000_000, engine="shell")


def test_a_key_of_any_text_gives_one_run(client):
    assert len({client.run("true", engine="shell", key="clé\n日本").id for _ in range(2)}) == 1


def test_lists_are_paged_and_bodies_streamed(client):
    first = client.run("true", engine="shell")
    second = client.run("true", thread_id=first.thread_id)
    assert [run["id"] for run in client.pages("/runs", limit=1)] == [second.id, first.id]
    client.download(f"/runs/{first.id}", into := io.BytesIO())
    assert first.id.encode() in into.getvalue()


def test_giving_up_waiting_leaves_the_run_going(client, stack):
    handle = client.run(f"{gate('go')}; echo done", engine="shell")
    with pytest.raises(WaitTimeout, match=handle.id):
        handle.wait(0.1)
    until(workspace(stack, handle.run).exists)
    (workspace(stack, handle.run) / "go").touch()
    assert handle.wait().result == "done\n"


def test_both_clients_ride_out_a_killed_backend(client, user, stack):
    handle = client.run(f"seq 1 5; {gate('go')}; seq 6 10", engine="shell")

    async def follow():
        async with AsyncClient(user.url, user.key) as other:
            found = await other.get_run(handle.id)
            return [event async for event in found.events()], await found.wait()

    with ThreadPoolExecutor() as threads:
        jobs = [lambda: list(handle.events()), client.get_run(handle.id).wait, lambda: asyncio.run(follow())]
        events, ended, both = map(threads.submit, jobs)
        user.wait_for_output(handle.run, "5\n")
        stack.kill()
        (workspace(stack, handle.run) / "go").touch()
        stack.start()
    assert events.result() == both.result()[0] == user.events(handle.run)
    assert ended.result().result == both.result()[1].result == "".join(f"{n}\n" for n in range(1, 11))


def test_an_accept_whose_answer_was_lost_makes_one_run(client, user, stack):
    armed = stack.arm("accept.after_commit")
    handle = client.run("echo once >> count; cat count", engine="shell")
    assert not armed.exists()
    assert handle.wait().result == "once\n"
    assert len(user.get("/runs")["results"]) == 1


def test_hundreds_of_runs_are_collected_as_they_end(client, user, stack):
    slow = client.run(f"echo began; {gate('go')}", engine="shell")
    behind = [client.run("true", thread_id=slow.thread_id, metadata={"batch": "behind"}) for _ in range(205)]
    quick = client.run("echo quick", engine="shell")
    ending = client.as_completed([slow, *behind, quick])
    assert next(ending) is quick and quick.run.result == "quick\n"
    user.post("/runs/cancel", metadata={"batch": "behind"})
    assert {next(ending) for _ in behind} == set(behind)
    with pytest.raises(WaitTimeout):
        list(client.as_completed([slow], timeout=0.1))
    user.wait_for_output(slow.run, "began")
    (workspace(stack, slow.run) / "go").touch()
    assert [handle.run.status for handle in ending] == ["completed"]
