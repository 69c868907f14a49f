"""The keeper's HTTP server for the sandbox. `/NAME/...` is served by `handle` in `routes/NAME.py`."""

import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING

from aiohttp import web

from apps.sandboxes.keeper import routes

if TYPE_CHECKING:
    from apps.sandboxes.keeper.keeper import Keeper

ROUTES = {found.name for found in pkgutil.iter_modules(routes.__path__)}


def server(keeper: "Keeper") -> web.Server:
    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        name = request.path.strip("/").partition("/")[0]
        if name not in ROUTES:
            raise web.HTTPNotFound
        return await import_module(f"{routes.__name__}.{name}").handle(keeper, request)

    return web.Server(handle, access_log=None, handler_cancellation=True)
