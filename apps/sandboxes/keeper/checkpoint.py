"""Sends the thread's folder to the backend as a checkpoint, and fetches one. Each part is tried until it arrives."""

import asyncio
import hashlib
import io
import json
import os
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any

import aiohttp

from apps.sandboxes.keeper.backend import TIMEOUT
from apps.sandboxes.keeper.config import PARTS, Config
from apps.sandboxes.keeper.furnish import RESTORING, is_intact
from apps.sandboxes.keeper.outcome import Failure
from apps.sandboxes.keeper.packing import PackError, pack, unpack

PATIENCE_SECONDS = 600


async def save(config: Config) -> None:
    parts = 0
    try:
        if not is_intact(config.thread_folder):
            await _ask(config, "POST", "", json={"lost": True})
            return
        async with aclosing(pack(config.thread_folder, PARTS)) as packed:
            async for part in packed:
                await _ask(config, "PUT", f"/parts/{parts}", data=part)
                parts += 1
        await _ask(config, "POST", "", json={"parts": parts})
    except PackError as error:
        with suppress(PackError):
            await _ask(config, "POST", "", json={"error": str(error)})


async def restore(config: Config) -> dict[str, Any] | None:
    """Returns the backend's warning for the thread, if it has one."""

    async def parts(hashes: list[str]) -> AsyncIterator[bytes]:
        for number, sha256 in enumerate(hashes):
            part = await _ask(config, "GET", f"/parts/{number}")
            if hashlib.sha256(part).hexdigest() != sha256:
                raise PackError(f"The stored file {sha256} no longer matches its hash.")
            yield part

    mark = Path(config.thread_folder, RESTORING)
    try:
        found = json.loads(await _ask(config, "GET", ""))
        if found["parts"]:
            mark.touch()
            _sync(mark.parent)
            await unpack(config.thread_folder, PARTS, parts(found["parts"]))
    except PackError as error:
        raise Failure("setup_failed", f"The thread's checkpoint could not be restored. {error}") from None
    mark.unlink(missing_ok=True)
    _sync(mark.parent)
    return found["warning"]


def _sync(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


async def _ask(config: Config, method: str, path: str, *, data: bytes = b"", json: Any = None) -> bytes:
    deadline = time.monotonic() + PATIENCE_SECONDS
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {config.token}"}, timeout=TIMEOUT) as session:
        while time.monotonic() < deadline:
            with suppress(aiohttp.ClientError, TimeoutError):
                url, body = f"{config.url}/keeper/checkpoint{path}", io.BytesIO(data) if data else None
                async with session.request(method, url, data=body, json=json) as response:
                    if response.ok:
                        return await response.read()
                    if response.status not in (502, 503, 504):
                        known = response.content_type == "application/problem+json"
                        said = (
                            (await response.json())["detail"] if known else f"The backend answered {response.status}."
                        )
                        raise PackError(said)
            await asyncio.sleep(0.5)
    raise PackError(f"The backend did not answer for {PATIENCE_SECONDS} seconds.")
