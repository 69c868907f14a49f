"""Errors as RFC 9457 problems, each with a stable `code`."""

import logging
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from django.core import exceptions as django_errors
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from rest_framework import exceptions

from apps.core.text import clip

CONTENT_TYPE = "application/problem+json"
log = logging.getLogger(__name__)


class Problem(Exception):
    def __init__(self, status: int, code: str, detail: str, **extra: Any) -> None:
        super().__init__(detail)
        self.status, self.code, self.detail, self.extra = status, code, detail, extra

    def body(self) -> dict[str, Any]:
        title = HTTPStatus(self.status).phrase
        fixed = {"type": "about:blank", "title": title, "status": self.status}
        return {**fixed, "code": self.code, "detail": self.detail, **self.extra}

    def headers(self) -> dict[str, str]:
        if self.status == 401:
            return {"WWW-Authenticate": "Bearer"}
        return {"Retry-After": "1"} if self.status in (429, 503) else {}

    def response(self) -> HttpResponse:
        return JsonResponse(self.body(), status=self.status, content_type=CONTENT_TYPE, headers=self.headers())


def invalid(field: str, message: str, *, code: str = "invalid") -> Problem:
    return Problem(400, code, f"{field}: {message}", errors=[{"field": field, "message": message}])


def not_found(what: str) -> Problem:
    return Problem(404, "not_found", f"No such {what}.")


def as_problem(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case exceptions.ValidationError():
            found = [{"field": clip(field, 200), "message": text} for field, text in _flatten(error.detail)][:20]
            detail = " ".join(f"{each['field']}: {each['message']}".removeprefix(": ") for each in found)
            return Problem(400, "invalid", detail, errors=found)
        case exceptions.APIException():
            return Problem(error.status_code, getattr(error.detail, "code", error.default_code), str(error.detail))
        case Http404() | django_errors.ObjectDoesNotExist():
            return Problem(404, "not_found", "Not found.")
        case django_errors.PermissionDenied():
            return Problem(403, "permission_denied", str(error) or "You may not do that.")
        case django_errors.SuspiciousOperation():
            return Problem(400, "invalid", str(error))
        case OperationalError() | InterfaceError():
            log.info("A request found the database away: %s", error)
            return Problem(503, "database_unavailable", "The database is not answering. Try again.")
    log.error("A request failed", exc_info=error)
    return Problem(500, "internal_error", "Something went wrong. The server's log has the cause.")


def handle_exception(error: Exception, context: dict[str, Any]) -> HttpResponse:
    return as_problem(error).response()


def no_such_route(request: HttpRequest) -> HttpResponse:
    return Problem(404, "not_found", "No such route. /api/v1/docs lists them.").response()


def _flatten(detail: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            yield from _flatten(inner, path if key == "non_field_errors" else f"{path}.{key}".lstrip("."))
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _flatten(inner, path if isinstance(inner, str) else f"{path}.{index}")
    else:
        yield path, clip(str(detail), 300)
