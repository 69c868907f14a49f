from typing import Any

from django.db.models import QuerySet
from rest_framework import viewsets

from apps.accounts.actors import Actor
from apps.accounts.authentication import actor_of


class ScopedViewSet(viewsets.GenericViewSet[Any]):
    """The base of every REST resource: it sees only the rows of the caller's organization."""

    lookup_value_regex = "[0-9a-fA-F-]{32,36}"

    @property
    def actor(self) -> Actor:
        return actor_of(self.request)

    def get_queryset(self) -> QuerySet[Any]:
        rows = super().get_queryset()
        if getattr(self, "swagger_fake_view", False):
            return rows.none()
        return rows.filter(organization_id=self.actor.organization_id)
