"""Judges a storm from what clients saw and the marks that runs left. It shares no code with the product.

Evidence, as plain JSON values:
    commands   for each idempotency key: `run_ids` that answers named, and whether it was `cancelled`
    threads    for each id: its `runs`, its stored `log`, what each of its `viewers` got, its `marks` file,
               and how often its keeper was `killed`
    tasks      for each task: its `status`, its `output`, and the input `number`
    stray_deaths   keepers killed at a crash point, whose thread is not known
    leaks      by kind, whatever was left at the end
"""

from collections import Counter


def expected_output(key):
    return "".join(f"{key} {number}\n" for number in (1, 2, 3))


def check(evidence):
    """Yields a line for each broken promise."""
    commands, threads = evidence["commands"], evidence["threads"]
    runs = [run for thread in threads.values() for run in thread["runs"]]
    made = Counter(run["metadata"]["key"] for run in runs)
    stored = {run["id"] for run in runs}
    for key, command in commands.items():
        if len(set(command["run_ids"])) != 1 or made[key] != 1 or command["run_ids"][0] not in stored:
            yield f"command {key} has {made[key]} runs, and was answered with {command['run_ids']}"
    unexplained = 0
    for thread_id, thread in threads.items():
        yield from (f"thread {thread_id}: {fault}" for fault in _check_thread(thread, commands))
        unexplained += max(0, sum(run["status"] == "failed" for run in thread["runs"]) - thread["killed"])
    if unexplained > evidence["stray_deaths"]:
        yield f"{unexplained} runs failed though their sandboxes lived"
    for task in evidence["tasks"]:
        if (task["status"], task["output"]) != ("completed", {"double": 2 * task["number"]}):
            yield f"a task ended as {task}"
    yield from (f"leaked {kind}: {found}" for kind, found in evidence["leaks"].items() if found)


def _check_thread(thread, commands):
    log = thread["log"]
    if [event["cursor"] for event in log] != list(range(1, len(log) + 1)):
        yield "its cursors have a hole"
    yield from (f"viewer {number} differs from the log" for number, seen in enumerate(thread["viewers"]) if seen != log)
    marks = [line.split() for line in thread["marks"].splitlines()]
    entered = [key for step, key in marks if step == "in"]
    yield from (f"{key} executed {count} times" for key, count in Counter(entered).items() if count > 1)
    for before, (step, key) in zip([None, *marks], marks, strict=False):
        if step == "out" and before != ["in", key]:
            yield f"{key} overlapped another run"
    accepted = {run["metadata"]["key"]: run["position"] for run in thread["runs"]}
    if entered != sorted(entered, key=lambda key: accepted.get(key, 0)):
        yield "its runs did not follow acceptance order"
    events = {run["id"]: [] for run in thread["runs"]}
    for event in log:
        events.setdefault(event["run_id"], []).append(event)
    finished = {key for step, key in marks if step == "out"}
    for run in thread["runs"]:
        key = run["metadata"]["key"]
        faults = _check_run(run, events[run["id"]], commands.get(key, {}), key in finished)
        yield from (f"run {run['id']} {fault}" for fault in faults)


def _check_run(run, events, command, finished):
    kinds = Counter(event["kind"] for event in events)
    outcomes = [event["data"]["status"] for event in events if event["kind"] == "run.finished"]
    output = "".join(event["data"]["text"] for event in events if event["kind"] == "tool.output")
    whole = expected_output(run["metadata"]["key"])
    if outcomes != [run["status"]]:
        yield f"reads {run['status']}, and has the outcomes {outcomes}"
    elif kinds["run.sealed"] != 1 or events[-1]["kind"] != "run.sealed" or kinds["run.started"] > 1:
        yield f"is not started and sealed once: {dict(kinds)}"
    if not whole.startswith(output):
        yield f"has the wrong output: {output!r}"
    if run["status"] == "completed" and not (finished and output == run["result"] == whole):
        yield f"completed without its real result: {output!r}, {run['result']!r}"
    if run["status"] == "cancelled" and not command.get("cancelled"):
        yield "was cancelled unasked"
    if run["status"] == "failed" and run["failure"]["code"] not in ("sandbox_lost", "sandbox_unavailable"):
        yield f"failed with {run['failure']}"
