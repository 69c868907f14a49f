from typing import Any

from django.urls import path

from apps.sandboxes.link import keeper_socket

_socket: Any = keeper_socket
routes = [path("keeper/link", _socket)]
