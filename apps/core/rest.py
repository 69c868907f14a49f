"""How every REST endpoint reads JSON, refuses unknown fields and pages its lists."""

import json
import math
from collections.abc import Mapping
from typing import IO, Any

from django.conf import settings
from rest_framework import negotiation, pagination, parsers, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.problems import Problem, invalid
from apps.core.text import UNSTORABLE, clip, storable


def too_large(limit: int) -> Problem:
    return Problem(413, "too_large", f"The request is larger than the limit of {limit:,} bytes.")


def parse_json(body: bytes) -> Any:
    if len(body) > settings.MAX_REQUEST_BYTES:
        raise too_large(settings.MAX_REQUEST_BYTES)
    try:
        value = json.loads(body.decode("utf-8-sig", "surrogateescape"))
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise Problem(400, "parse_error", f"The body is not JSON: {error}") from None
    _check(value, "", 0)
    return value


def _too_deep() -> Problem:
    return Problem(400, "too_deep", f"The JSON is nested deeper than {settings.MAX_JSON_DEPTH} levels.")


def _check(value: Any, path: str, depth: int) -> None:
    if isinstance(value, str) and UNSTORABLE.search(value):
        raise invalid(clip(storable(path), 200), "Text may not hold NUL, lone surrogates or invalid UTF-8.")
    if isinstance(value, float) and not math.isfinite(value):
        raise invalid(clip(path, 200), "Numbers must be finite.")
    if isinstance(value, dict | list):
        if depth >= settings.MAX_JSON_DEPTH:
            raise _too_deep()
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            inner_path = f"{path[:200]}.{key}" if path else str(key)
            _check(key, inner_path, depth)
            _check(inner, inner_path, depth + 1)


class JSONParser(parsers.BaseParser):
    """Reads any body as JSON, whatever its type claims: `curl -d` says that it is a form."""

    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        return parse_json(stream.read(settings.MAX_REQUEST_BYTES + 1))


class Negotiation(negotiation.DefaultContentNegotiation):
    def select_parser(self, request: Request, parsers: Any) -> Any:
        return super().select_parser(request, parsers) or next(iter(parsers))

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        """Streams and downloads answer with their own type, so no `Accept` header is refused."""
        first = next(iter(renderers))
        return first, first.media_type


class Strict(serializers.Serializer[Any]):
    """A serializer that names the fields it does not know, so that a typo never passes in silence."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := data.keys() - self.fields.keys()):
            raise serializers.ValidationError({name: ["Unknown field."] for name in sorted(unknown)})
        return super().to_internal_value(data)


class StrictModel(Strict, serializers.ModelSerializer[Any]):
    pass


def checked(serializer: type[serializers.Serializer[Any]], data: Any) -> dict[str, Any]:
    form = serializer(data=data)
    form.is_valid(raise_exception=True)
    return form.validated_data


class Pagination(pagination.CursorPagination):
    ordering = "-id"
    page_size = 50
    page_size_query_param = "limit"
    max_page_size = 500

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.get_next_link()})

    def get_paginated_response_schema(self, schema: Any) -> Any:
        described = super().get_paginated_response_schema(schema)
        del described["properties"]["previous"]
        return described
