"""Signs of life for the supervisor, which restarts a child that stops giving them."""

import asyncio
import os
from contextlib import suppress

from apps.core.background import service
from apps.core.duties import duty


@duty("heartbeat", every=5)
def beat() -> None:
    if descriptor := os.environ.get("USEAGENT_HEARTBEAT_FD"):
        with suppress(BlockingIOError, BrokenPipeError):
            os.write(int(descriptor), b".")


@service
async def beat_from_the_event_loop() -> None:
    while True:
        beat()
        await asyncio.sleep(2)
