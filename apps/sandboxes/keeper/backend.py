"""HTTP from the keeper to the backend, for files. Import it only where it is needed: it loads aiohttp."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

import aiohttp

if TYPE_CHECKING:
    from apps.sandboxes.keeper.turn import Turn

T = TypeVar("T")
TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=120)


async def request(
    turn: "Turn",
    method: str,
    path: str,
    read: Callable[[aiohttp.ClientResponse], Awaitable[T]],
    body: Callable[[], Any] = lambda: None,
) -> T:
    """Ask for `/keeper/runs/RUN/PATH` until the backend answers, however long it is away.

    `body` and `read` are called again for each try, so the request must be safe to repeat.
    """
    config = turn.keeper.config
    headers = {"Authorization": f"Bearer {config.token}"}
    with turn.limits.waiting():
        async with aiohttp.ClientSession(headers=headers, timeout=TIMEOUT) as session:
            while True:
                with suppress(aiohttp.ClientError, TimeoutError):
                    url = f"{config.url}/keeper/runs/{turn.id}/{path}"
                    async with session.request(method, url, data=body()) as response:
                        if response.status not in (502, 503, 504):
                            return await read(response)
                await asyncio.sleep(0.5)
