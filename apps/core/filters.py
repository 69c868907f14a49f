"""How every list is filtered. A mistyped filter is refused, since it would otherwise match everything."""

from collections.abc import Collection
from typing import Any

import django_filters
from django.db.models import QuerySet
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework.request import Request

from apps.core.problems import invalid
from apps.core.text import clip, storable

PAGING = ("cursor", "limit")


class AnyOf(django_filters.BaseInFilter, django_filters.ChoiceFilter):
    pass


class AnyId(django_filters.BaseInFilter, django_filters.UUIDFilter):
    pass


def refuse_unknown(given: Collection[str], filters: Any) -> None:
    """A filter set may name, in `prefixes`, the beginnings of further names that it reads itself."""
    known = (*getattr(filters, "filters", ()), *PAGING)
    for name in given:
        if name not in known and not name.startswith(getattr(filters, "prefixes", ())):
            raise invalid(clip(storable(name), 200), f"Unknown filter. Choose from: {', '.join(known)}.")


class Backend(DjangoFilterBackend):
    def filter_queryset(self, request: Request, queryset: QuerySet[Any], view: Any) -> QuerySet[Any]:
        if getattr(view, "detail", False):
            return queryset
        refuse_unknown(request.query_params, self.get_filterset(request, queryset, view))
        return super().filter_queryset(request, queryset, view)
