"""The same work on DBOS. But for accepts, callers and readers are in its own process, which favours it.

python -m tests.benchmarks._dbos DATABASE_URL WORK [NUMBER...]
"""

import asyncio
import json
import logging
import os
import subprocess
import sys
import time
import uuid
import warnings
from concurrent.futures import ThreadPoolExecutor

import uvicorn
from dbos import DBOS, DBOSClient, SetEnqueueOptions, SetWorkflowID
from fastapi import FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel


class Asked(BaseModel):
    prompt: str
    engine: str


@DBOS.step()
def shell(command):
    DBOS.write_stream("log", {"kind": "started"})
    with subprocess.Popen(["sh", "-c", command], stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            DBOS.write_stream("log", {"kind": "output", "text": line})
    return process.returncode


@DBOS.step()
def speak(count, pause):
    for _ in range(count):
        DBOS.write_stream("log", {"kind": "output", "text": repr(time.time()) if pause else "token "})
        if pause:
            time.sleep(pause)


@DBOS.workflow()
def run_shell(command):
    return shell(command)


@DBOS.workflow()
def run_speaker(count, pause):
    speak(count, pause)


def launch(*, polling, coalesce=None):
    tuning = {"sys_db_pool_size": 40, **({"notification_coalesce_sec": coalesce} if coalesce else {})}
    DBOS(config={"name": "peer", "system_database_url": sys.argv[1], "log_level": "ERROR", **tuning})
    DBOS.launch()
    queue = DBOS.register_queue(f"threads-{uuid.uuid4().hex}", partition_concurrency=1, polling_interval_sec=polling)

    def submit(thread, workflow, *arguments, key=None):
        with SetWorkflowID(key or uuid.uuid4().hex), SetEnqueueOptions(queue_partition_key=str(thread)):
            return queue.enqueue(workflow, *arguments)

    if polling < 1:
        submit(0, run_shell, "true").get_result(polling_interval_sec=0.01)
    return submit


def outputs(handle):
    return (each for each in DBOS.read_stream(handle.workflow_id, "log") if each["kind"] == "output")


def serve(port):
    """Accepts only: as on our side, nothing is dispatched while they are counted. The key chooses how to enqueue."""
    submit, app = launch(polling=3600), FastAPI()
    client = DBOSClient(system_database_url=sys.argv[1], system_database_pool_size=40)

    @app.post("/api/v1/runs")
    async def accept(request: Request):
        way, key = request.headers["authorization"].removeprefix("Bearer "), request.headers["idempotency-key"]
        prompt = Asked.model_validate_json(await request.body()).prompt
        options = {"workflow_name": "run_shell", "queue_name": "idle", "workflow_id": key, "queue_partition_key": key}
        if way == "queue":
            await asyncio.to_thread(submit, key, run_shell, prompt, key=key)
        elif way == "client":
            await client.enqueue_async(options, prompt)
        elif way == "blocking":
            client.enqueue(options, prompt)
        else:
            raise HTTPException(401)
        return JSONResponse({"id": key}, 201)

    logging.disable(logging.WARNING)  # DBOS warns of each blocking call.
    warnings.simplefilter("ignore")
    uvicorn.run(app, host="127.0.0.1", port=port, log_level="error", access_log=False)


def first_output(times):
    submit, waits = launch(polling=0.001, coalesce=0.001), []
    for _ in range(times):
        began = time.perf_counter()
        handle = submit(0, run_shell, "echo ok")
        next(outputs(handle))
        waits.append((time.perf_counter() - began) * 1000)
        handle.get_result(polling_interval_sec=0.001)
    return waits


def runs_per_second(each):
    submit = launch(polling=0.01)

    def drive(thread):
        handles = [submit(thread, run_shell, "echo ok") for _ in range(each)]
        assert handles[-1].get_result(polling_interval_sec=0.05) == 0

    began = time.perf_counter()
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(drive, range(16)))
    return 16 * each / (time.perf_counter() - began)


def _read(handle, count):
    stream = outputs(handle)
    for _ in range(count):
        next(stream)


def events_per_second(runs, each):
    submit = launch(polling=0.01)
    began = time.perf_counter()
    with ThreadPoolExecutor(runs) as threads:
        list(threads.map(lambda thread: _read(submit(thread, run_speaker, each, 0), each), range(runs)))
    return runs * each / (time.perf_counter() - began)


def delivery(count):
    stream = outputs(launch(polling=0.01, coalesce=0.001)(0, run_speaker, count, 0.01))
    return [(time.time() - float(each["text"])) * 1000 for _, each in zip(range(count), stream, strict=False)]


def replay_per_second(count):
    handle = launch(polling=0.01)(0, run_speaker, count, 0)
    handle.get_result()
    began = time.perf_counter()
    _read(handle, count)
    return count / (time.perf_counter() - began)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[2]](*map(int, sys.argv[3:]))), flush=True)
    os._exit(0)
