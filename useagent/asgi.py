"""Routes each connection: the hot path and websockets ahead of Django, and all else through it."""

import os
from importlib import import_module
from typing import Any

from channels.routing import ProtocolTypeRouter, URLRouter
from django.core.asgi import get_asgi_application
from django.urls import re_path

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "useagent.settings")
django_application: Any = get_asgi_application()

from apps.core.asgi import Receive, Scope, Send, Socket, shortcut  # noqa: E402
from useagent.modules import app_modules  # noqa: E402

import_module("useagent.urls")


def _without_slash(scope: Scope) -> None:
    if scope["path"].startswith(("/api/", "/ws/")):
        scope["path"] = scope["path"].rstrip("/")


async def _http(scope: Scope, receive: Receive, send: Send) -> None:
    _without_slash(scope)
    endpoint = next(filter(None, (find(scope) for find in shortcut)), None)
    await (endpoint or django_application)(scope, receive, send)


async def _no_such_socket(scope: Scope, receive: Receive, send: Send) -> None:
    await Socket(receive, send).close()


_routes = [route for module in app_modules("routing") for route in module.routes]
_sockets = URLRouter([*_routes, re_path("", _no_such_socket)])  # type: ignore[arg-type]


async def _websocket(scope: Scope, receive: Receive, send: Send) -> None:
    _without_slash(scope)
    await _sockets(scope, receive, send)


application = ProtocolTypeRouter({"http": _http, "websocket": _websocket})
