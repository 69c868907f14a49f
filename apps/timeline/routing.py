from typing import Any

from django.urls import path

from apps.timeline.activity import activity_socket

_socket: Any = activity_socket
routes = [path("ws/activity", _socket)]
