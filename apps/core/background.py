"""Work that the web process does beside serving requests."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

from django.db import Error as DatabaseError
from django.db import connection

from apps.core.hooks import Hook

P = ParamSpec("P")
T = TypeVar("T")
Service = Callable[[], Coroutine[Any, Any, None]]

#: Loops that run for the life of each web process. One that raises is started again.
service: Hook[Service] = Hook()

log = logging.getLogger(__name__)
_threads = ThreadPoolExecutor(6, thread_name_prefix="database")


async def in_database(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run ORM code from the event loop, holding a pooled connection for just that long."""

    def call() -> T:
        try:
            return function(*args, **kwargs)
        finally:
            connection.close()

    return await asyncio.get_running_loop().run_in_executor(_threads, call)


async def keep_running(loop: Service) -> None:
    while True:
        try:
            await loop()
        except DatabaseError as error:
            log.info("%s waits for the database: %s", loop.__name__, error)
        except Exception:
            log.exception("%s failed", loop.__name__)
        await asyncio.sleep(0.5)


async def first_of(*jobs: Coroutine[Any, Any, Any]) -> None:
    """Run the jobs until one ends, and cancel the rest."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        for task in tasks:
            task.cancel()
