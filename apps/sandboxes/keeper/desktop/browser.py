"""Chromium, told where to go over its DevTools pipe, which alone can say whether a page has loaded."""

import asyncio
import itertools
import json
import re
from typing import Any

from apps.sandboxes.keeper.box import Process
from apps.sandboxes.keeper.desktop.display import HEIGHT, WIDTH, Display, alive, end
from apps.sandboxes.keeper.refusal import Refusal

COMMAND = [
    *("sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", "--remote-debugging-pipe"),
    # Its own sandbox needs privileges that ours has dropped. `--test-type` hides the warning about that.
    *("--no-sandbox", "--test-type", "--disable-gpu", "--disable-dev-shm-usage", "--user-data-dir=/tmp/.chromium"),
    *("--no-first-run", "--no-default-browser-check", "--password-store=basic", "--hide-crash-restore-bubble"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-extensions"),
    *("--disable-features=Translate,OptimizationHints,AutofillServerCommunication,NetworkTimeServiceQuerying",),
    *("--window-position=0,0", f"--window-size={WIDTH + 1},{HEIGHT + 1}", "about:blank"),
]
#: No flag stops it asking these for updates. Kept from the proxy, the requests end here, where there is no network.
OWN_HOSTS = ("update.googleapis.com", "gvt1.com", "clients.google.com", "clients2.google.com", "mtalk.google.com")
LOAD_SECONDS = 30
MAX_REPLY_BYTES = 2**20
#: Settles two frames after the load, by when the page has been painted.
LOADED = """new Promise(done => {
    const paint = () => requestAnimationFrame(() => requestAnimationFrame(done));
    document.readyState == "complete" ? paint() : addEventListener("load", paint);
})"""


def address(given: str) -> str:
    """What an address bar would make of it."""
    given = given.strip()
    if given.startswith("/"):
        return f"file://{given}"
    return given if re.match(r"(https?|file)://|about:", given, re.IGNORECASE) else f"http://{given}"


class Browser:
    def __init__(self, display: Display) -> None:
        self._display = display
        self._process: Process | None = None
        self._ids = itertools.count(1)
        self._heard = b""

    async def open(self, url: str, env: dict[str, str]) -> dict[str, Any]:
        if not alive(self._process):
            end(self._process)
            proxy = {name: value for name, value in env.items() if name.lower().endswith("_proxy")}
            proxy["no_proxy"] = ",".join([proxy.get("no_proxy", ""), *OWN_HOSTS])
            self._process, self._heard = await self._display.spawn(COMMAND, proxy), b""
        tab = {"targetId": await self._tab()}
        await self._ask("Target.activateTarget", tab)
        session = (await self._ask("Target.attachToTarget", {**tab, "flatten": True}))["sessionId"]
        try:
            async with asyncio.timeout(LOAD_SECONDS):
                loaded = await self._load(session, address(url))
        except TimeoutError:
            loaded = False
        await self._ask("Target.detachFromTarget", {"sessionId": session})
        page = (await self._ask("Target.getTargetInfo", tab))["targetInfo"]
        return {"url": page["url"][:2000], "title": page["title"][:500], "loaded": loaded}

    async def _load(self, session: str, url: str) -> bool:
        if cause := (await self._ask("Page.navigate", {"url": url}, session)).get("errorText"):
            raise Refusal("page_error", f"{url} did not open: {cause}")
        while True:
            try:
                await self._ask("Runtime.evaluate", {"expression": LOADED, "awaitPromise": True}, session)
                return True
            except Refusal:  # The page has sent the browser on to another.
                if not alive(self._process):
                    raise
                await asyncio.sleep(0.1)

    async def _tab(self) -> str:
        while True:
            for target in (await self._ask("Target.getTargets", {}))["targetInfos"]:
                if target["type"] == "page":
                    return target["targetId"]
            await asyncio.sleep(0.05)

    async def _ask(self, method: str, params: dict[str, Any], session: str | None = None) -> dict[str, Any]:
        assert self._process
        asked = {
            "id": next(self._ids),
            "method": method,
            "params": params,
            **({"sessionId": session} if session else {}),
        }
        await self._process.stdin.write(json.dumps(asked).encode() + b"\0")
        while (reply := await self._next(self._process)).get("id") != asked["id"]:
            pass
        if "error" in reply:
            raise Refusal("page_error", f"Chromium refused: {reply['error'].get('message')}")
        return reply["result"]

    async def _next(self, process: Process) -> dict[str, Any]:
        while b"\0" not in self._heard:
            if len(self._heard) > MAX_REPLY_BYTES or not (data := await process.stdout.read()):
                end(process)
                raise Refusal("desktop_error", "Chromium has exited. The next desktop_open starts it again.")
            self._heard += data
        message, _, self._heard = self._heard.partition(b"\0")
        await asyncio.sleep(0)
        return json.loads(message)
