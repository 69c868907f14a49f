from typing import Any

from django.urls import path

from apps.events.streams import thread_socket

_socket: Any = thread_socket
routes = [path("ws/threads/<uuid:thread_id>", _socket)]
