"""Authentication for REST and websockets. Both end in an `Actor`."""

from collections.abc import Callable
from importlib import import_module
from types import SimpleNamespace
from typing import Any, cast
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib.auth import get_user
from django.http import parse_cookie
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication, permissions
from rest_framework.request import Request

from apps.accounts.actors import Actor, key_actor, session_actor
from apps.accounts.models import Role
from apps.core.asgi import Scope, bearer, header
from apps.core.problems import Problem


def actor_of(request: Request) -> Actor:
    return cast(Actor, request.auth)


class KeyAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Actor] | None:
        token = bearer(request.headers.get("Authorization"))
        return None if token is None else (None, key_actor(token))

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class CookieAuthentication(authentication.SessionAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, Actor] | None:
        signed_in = super().authenticate(request)
        actor = signed_in and session_actor(signed_in[0], request.session)
        return (signed_in[0], actor) if signed_in and actor else None


class HasRole(permissions.BasePermission):
    """Viewers read and members write, unless the view sets `read_role` or `write_role`."""

    def has_permission(self, request: Request, view: Any) -> bool:
        if request.auth is None:
            return False
        if request.method in permissions.SAFE_METHODS:
            actor_of(request).require(getattr(view, "read_role", Role.VIEWER))
        else:
            actor_of(request).require(getattr(view, "write_role", Role.MEMBER))
        return True


class KeyScheme(OpenApiAuthenticationExtension):
    target_class = KeyAuthentication
    name = "apiKey"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class CookieScheme(OpenApiAuthenticationExtension):
    target_class = CookieAuthentication
    name = "cookie"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "apiKey", "in": "cookie", "name": settings.SESSION_COOKIE_NAME}


def socket_credentials(scope: Scope) -> Callable[[], Actor]:
    """A function that says who holds this socket now, or raises a `Problem`."""
    token = bearer(header(scope, b"authorization"))
    session_key = parse_cookie(header(scope, b"cookie") or "").get(settings.SESSION_COOKIE_NAME)
    origin = header(scope, b"origin") or ""

    def identify() -> Actor:
        if token is not None:
            return key_actor(token)
        session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
        actor = session_actor(get_user(cast(Any, SimpleNamespace(session=session))), session)
        if not actor:
            raise Problem(401, "not_authenticated", "Send an API key, or sign in.")
        # Browsers send the cookie with a socket that any other site opens.
        ours = origin in settings.CSRF_TRUSTED_ORIGINS or urlsplit(origin).netloc == header(scope, b"host")
        if origin and not ours:
            raise Problem(403, "bad_origin", "This page may not open a socket here.")
        return actor

    return identify
