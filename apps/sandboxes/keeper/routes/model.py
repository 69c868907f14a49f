"""The relay. It adds the key to an engine's model calls, meters them, and waits out a provider's bad minutes.

Engines differ widely here: one gives up on the first 429 and calls that a success, and another hides a wrong key
for three minutes. The relay sees the provider's real answer, so it decides for all of them.
"""

import asyncio
import json
import random
import re
import time
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import aiohttp
from aiohttp import web

from apps.core import guarded_aiohttp
from apps.core.addresses import Guard, PrivateAddress
from apps.engines.providers import PRIVATE_HOSTS, explain, key_headers, refuses_key, without_key
from apps.sandboxes.keeper.features.model import Account, Model
from apps.sandboxes.keeper.meter import Reading
from apps.sandboxes.keeper.outcome import Failure

if TYPE_CHECKING:
    from apps.sandboxes.keeper.keeper import Keeper

_OPENAI = r"chat/completions|responses(/compact)?"
#: All that is forwarded. A key can also list files, start batches and make other keys.
CALLS = {
    "anthropic": r"v1/messages(?P<free>/count_tokens)?",
    "google": r"v1(beta)?/models/(?P<model>\w[\w.-]*):(generateContent|streamGenerateContent|(?P<free>countTokens))",
    "openai": _OPENAI,
    "compatible": _OPENAI,
}
QUERY = ("alt", "beta")
SENT_ON = re.compile(
    r"accept|user-agent|anthropic-(version|beta)|openai-beta|(session|thread)[-_]id|x-(app|.*codex-.*)"
)
SENT_BACK = re.compile(r"content-type|retry-after|(x-)?request-id|x-should-retry|x-codex-.*")
MAX_REQUEST_BYTES = 64 * 2**20
MAX_ERROR_BYTES = 64 * 1024
LONGEST_PAUSE = 30
TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=600)

_at_once = asyncio.Semaphore(16)
_opening = asyncio.Lock()
_sessions: dict[tuple[str, ...], aiohttp.ClientSession] = {}


async def handle(keeper: "Keeper", request: web.BaseRequest) -> web.StreamResponse:
    account = cast(Model, keeper.feature("model")).account
    if not account or account.turn.stopping:
        return _refusal(403, "Models can be called only during a run that has a model connection.")
    route = re.fullmatch(CALLS[account.config["api"]], request.path.removeprefix("/model/"), re.ASCII)
    if not route or request.method != "POST":
        return _refusal(404, "The relay forwards only model calls.")
    task = asyncio.current_task()
    assert task
    account.calls.add(task)
    try:
        async with _at_once:
            body = await request.clone(client_max_size=MAX_REQUEST_BYTES).read()
            return await Call(account, request, route, body).relay()
    except Failure as failure:
        account.turn.stop(failure.outcome)
        # Left unanswered until the sandbox ends, or the engine would tell the error again as if the model had.
        return await asyncio.Future[web.StreamResponse]()
    finally:
        account.calls.discard(task)


def _refusal(status: int, message: str) -> web.Response:
    return web.json_response({"error": {"type": "relay_error", "message": message}}, status=status)


async def _session(config: dict[str, Any]) -> aiohttp.ClientSession:
    """One for each address, so that a thread's calls share a connection."""
    place = (config["base_url"], *config["private_hosts"])
    async with _opening:
        if place not in _sessions:
            guard = Guard(config["private_hosts"], PRIVATE_HOSTS)
            _sessions[place] = await guarded_aiohttp.session(guard, config["base_url"], timeout=TIMEOUT)
    return _sessions[place]


class Call:
    def __init__(self, account: Account, request: web.BaseRequest, route: re.Match[str], body: bytes) -> None:
        self._account, self._config, self._turn = account, account.config, account.turn
        self._request, self._route, self._body = request, route, body
        self._free = bool(route.groupdict().get("free"))
        self._who = account.config["provider"]

    @cached_property
    def _asked(self) -> dict[str, Any]:
        """Read only after the answer, since a long conversation takes milliseconds to parse."""
        with suppress(ValueError, RecursionError):
            if isinstance(asked := json.loads(self._body), dict):
                return asked
        return {}

    @property
    def _model(self) -> str:
        return str(self._route.groupdict().get("model") or self._asked.get("model", ""))

    @property
    def _needed(self) -> bool:
        """Whether it is the run's own work, and not something on the side such as a title."""
        return not self._free and (bool(self._asked.get("tools")) or self._model == self._config["model"])

    async def relay(self) -> web.StreamResponse:
        """Raises `Failure` if the run cannot go on."""
        tries = 0
        while True:
            if not self._free and (failure := self._account.out_of_budget()):
                raise failure
            try:
                async with await self._send() as answer:
                    if answer.status < 300:
                        return await self._pass_on(answer)
                    status, headers = answer.status, _kept(answer.headers, SENT_BACK)
                    said = await _start_of(answer)
                trouble = self._judge(status, said)
            except PrivateAddress as error:
                raise Failure("model_unavailable", str(error)) from None
            except (aiohttp.ClientError, OSError) as error:
                status, headers, said = 502, {}, ""
                trouble = Failure("model_unavailable", f"{self._who} could not be reached: {_cause(error)}")
            if self._needed:
                self._account.note(trouble)
            if not (self._needed and (status in (408, 429) or status >= 500)):
                return web.Response(
                    status=status, headers=headers, body=without_key(said, self._config["key"]).encode()
                )
            await self._pause(trouble, tries, headers.get("retry-after", ""))
            tries += 1

    async def _send(self) -> aiohttp.ClientResponse:
        config, request = self._config, self._request
        return await (await _session(config)).post(
            f"{config['base_url']}/{self._route[0]}",
            params={name: request.query[name] for name in QUERY if name in request.query},
            headers={
                **_kept(request.headers, SENT_ON),
                **key_headers(config["api"], config["key"]),
                "Content-Type": "application/json",
            },
            data=self._body,
            allow_redirects=False,
        )

    def _judge(self, status: int, said: str) -> Failure:
        """Raises the failure if the run cannot go on, or else returns it."""
        cause = explain(status, said, self._config["key"])
        refused = Failure("model_auth", f"{self._who} refused the key ({cause}). Run: useagent connect {self._who}")
        missing = Failure("model_unavailable", f"{self._who} has no model named {self._model!r} ({cause}).")
        if refuses_key(status, said):
            raise refused
        if failure := {403: refused, 404: missing}.get(status):
            # An engine can do without another model, such as one that it chose for a subtask.
            if self._needed and self._model == self._config["model"]:
                raise failure
            return failure
        if status == 402 or (status == 429 and "insufficient_quota" in said):
            raise Failure("model_rate_limited", f"The account at {self._who} is out of credit ({cause}).")
        if status == 429:
            return Failure("model_rate_limited", f"{self._who} is limiting the rate of calls ({cause}).")
        code = "engine_error" if 400 <= status < 500 and status != 408 else "model_unavailable"
        return Failure(code, f"{self._who} answered with an error ({cause}).")

    async def _pause(self, trouble: Failure, tries: int, retry_after: str) -> None:
        waited = time.monotonic() - (self._account.troubled_since or time.monotonic())
        if (left := self._config["retry_seconds"] - waited) <= 0:
            raise trouble
        asked = float(retry_after) if re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", retry_after) else 0
        pause = min(left, max(asked, min(LONGEST_PAUSE, 2 ** min(tries, 10)) * random.uniform(0.5, 1)))
        self._turn.warn("model_retry", f"{trouble} Trying again in {pause:.1f} s.")
        with self._turn.limits.waiting():
            await asyncio.sleep(pause)

    async def _pass_on(self, answer: aiohttp.ClientResponse) -> web.StreamResponse:
        response = web.StreamResponse(status=answer.status, headers=_kept(answer.headers, SENT_BACK))
        reading = Reading(len(self._body), streamed=answer.content_type == "text/event-stream")
        broke: str | None = None
        try:
            await response.prepare(self._request)
            async for chunk in answer.content.iter_any():
                reading.add(chunk)
                await response.write(chunk)
                self._turn.limits.heard()
        except aiohttp.ClientConnectionResetError:
            pass  # The engine hung up, as some do once they have the last event.
        except (aiohttp.ClientError, TimeoutError) as error:
            broke = _cause(error)
            # Cut as ours was, or most engines would take half an answer for a whole one.
            if self._request.transport and not self._turn.prompt["engine"].get("spots_half_answers"):
                self._request.transport.close()
        finally:
            self._close(reading, broke)
        return response

    def _close(self, reading: Reading, broke: str | None) -> None:
        if not self._free:
            self._account.charge(self._model, reading)
        if not self._needed:
            return
        cause = without_key(broke or reading.error or "", self._config["key"])[:500]
        trouble = Failure("model_unavailable", f"{self._who} broke off its answer ({cause}).") if cause else None
        self._account.note(trouble)
        if trouble:
            self._turn.warn("model_retry", f"{trouble} The engine may try again, and then its text repeats.")


async def _start_of(answer: aiohttp.ClientResponse) -> str:
    said = b""
    while more := await answer.content.read(MAX_ERROR_BYTES - len(said)):
        said += more
    return said.decode(errors="replace")


def _kept(headers: Any, names: re.Pattern[str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items() if names.fullmatch(name.lower())}


def _cause(error: Exception) -> str:
    return str(error) or type(error).__name__
