"""Git's smart HTTP, relayed for the thread's repositories. The token is added here, outside the sandbox."""

import re
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import TYPE_CHECKING, cast

import aiohttp
from aiohttp import web
from yarl import URL

from apps.core import guarded_aiohttp
from apps.core.addresses import CONNECT_SECONDS
from apps.sandboxes.keeper.features.repos import Repos
from apps.sandboxes.keeper.git.access import Access
from apps.sandboxes.keeper.git.remotes import Remote

if TYPE_CHECKING:
    from apps.sandboxes.keeper.keeper import Keeper

PUSH = "git-receive-pack"
_PATH = re.compile(r"/git/(https?|ssh|scp)/(.+)/((?:info/refs\?service=)?git-(?:upload|receive)-pack)")
_PASSED_ON = ("Content-Type", "Accept", "Git-Protocol", "User-Agent")
#: As git does, we give a body up to this size a length, which the simplest servers need.
BUFFER_BYTES = 2**20
#: A host lists its refs at once, but may think for minutes about a pack.
LISTING_SECONDS, PACK_SECONDS = 15, 300
MAX_REDIRECTS = 3


async def handle(keeper: "Keeper", request: web.BaseRequest) -> web.StreamResponse:
    """Git prints the text of an error, but only if it comes as plain text."""
    access = cast(Repos, keeper.feature("repos")).access
    remote, action = _read_path(request)
    if not (known := access.find(remote)):
        raise web.HTTPForbidden(text=f"{remote.url} is not one of this thread's repositories.")
    body = await _beginning(request)
    if action.endswith(PUSH) and not (access.may_push_to(known) and (action != PUSH or access.permits(body))):
        raise web.HTTPForbidden(text="A sandbox cannot push. Leave your work in the workspace: `publish` pushes it.")
    try:
        return await _relay(access, known, action, request, body)
    except TimeoutError:
        raise web.HTTPGatewayTimeout(text=f"{known.host} did not answer in time.") from None
    except (OSError, ValueError, aiohttp.ClientError) as error:
        raise web.HTTPBadGateway(text=f"{known.host} cannot be reached: {error}") from None


def _read_path(request: web.BaseRequest) -> tuple[Remote, str]:
    if found := _PATH.fullmatch(request.raw_path):
        form, address, action = found.groups()
        with suppress(ValueError):
            if request.method == ("GET" if "?" in action else "POST"):
                return Remote.parse(f"git@{address}" if form == "scp" else f"{form}://{address}"), action
    raise web.HTTPNotFound(text="Only fetches from a repository's own address are relayed.")


async def _beginning(request: web.BaseRequest) -> bytes:
    body = bytearray()
    while len(body) <= BUFFER_BYTES and (chunk := await request.content.readany()):
        body += chunk
    return bytes(body)


async def _relay(
    access: Access, remote: Remote, action: str, request: web.BaseRequest, body: bytes
) -> web.StreamResponse:
    async def streamed() -> AsyncIterator[bytes]:
        yield body
        async for chunk in request.content.iter_any():
            yield chunk

    listing = request.method == "GET"
    headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
    if authorization := access.authorization(remote):
        headers["Authorization"] = authorization
    data = None if listing else streamed() if len(body) > BUFFER_BYTES else body
    timeout = aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=LISTING_SECONDS if listing else PACK_SECONDS)
    async with await guarded_aiohttp.session(access.guard, remote.url, headers=headers, timeout=timeout) as session:
        for _ in range(MAX_REDIRECTS + 1):
            url = URL(f"{access.moved.get(remote.identity, remote).url}/{action}", encoded=True)
            async with session.request(request.method, url, data=data, allow_redirects=False) as upstream:
                if listing and upstream.status in (301, 302, 303, 307, 308):
                    access.moved[remote.identity] = _new_place(
                        remote, url.join(URL(upstream.headers.get("Location", "")))
                    )
                elif upstream.status == 200 and upstream.content_type.startswith("application/x-git-"):
                    return await _pass_on(upstream, request)
                else:
                    raise web.HTTPForbidden(text=await _complaint(upstream, remote, had_token=bool(authorization)))
    raise web.HTTPBadGateway(text=f"{remote.url} redirects too often.")


def _new_place(remote: Remote, location: URL) -> Remote:
    """A renamed repository is followed, but the token stays with its host."""
    place = str(location.with_query(None))
    with suppress(ValueError):
        moved = Remote.parse(place.removesuffix("/info/refs"))
        if place.endswith("/info/refs") and moved[:2] == remote[:2]:
            return moved
    raise web.HTTPBadGateway(text=f"{remote.url} redirects to {place.removesuffix('/info/refs')[:300]}.")


async def _pass_on(upstream: aiohttp.ClientResponse, request: web.BaseRequest) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": upstream.content_type})
    await response.prepare(request)
    with suppress(OSError, aiohttp.ClientError):  # Git sees for itself that the answer was cut short.
        async for chunk in upstream.content.iter_any():
            await response.write(chunk)
    return response


async def _complaint(upstream: aiohttp.ClientResponse, remote: Remote, *, had_token: bool) -> str:
    said = (await upstream.content.read(500)).decode(errors="replace") if upstream.content_type == "text/plain" else ""
    fix = f"`useagent git-credentials set {remote.host}`"
    if upstream.status == 401 and had_token:
        cause = f"Authentication failed: {remote.host} refused the stored token. Replace it with {fix}."
    elif upstream.status == 401:
        cause = f"Authentication failed: {remote.url} is private or missing, and no token applies to it. See {fix}."
    elif upstream.status in (200, 404):
        cause = f"Repository not found: {remote.url} does not exist, or the token cannot read it."
    else:
        cause = f"{remote.host} answered HTTP {upstream.status}."
    return f"{said.strip()}\n{cause}".strip()
