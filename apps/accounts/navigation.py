"""The sidebar's links. An app adds its own, from its `urls.py`."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest
from django.utils.functional import SimpleLazyObject

from apps.accounts.admin_base import is_operator, signed_in
from apps.accounts.models import Organization, Role


@dataclass(frozen=True)
class Link:
    title: str
    path: str
    icon: str


_links: list[Link] = []


def add_link(title: str, path: str, *, icon: str = "file") -> None:
    """`icon` names a symbol in `timeline/icons.svg`."""
    _links.append(Link(title, path, icon))


def navigation(request: HttpRequest) -> dict[str, Any]:
    """A context processor. It is lazy, so pages with no sidebar make no query."""

    def describe() -> dict[str, Any]:
        actor = signed_in(request) if hasattr(request, "user") else None
        return {
            "links": [(link, request.path.startswith(link.path)) for link in _links],
            "actor": actor,
            "organization": actor and Organization.objects.get(id=actor.organization_id),
            "may_write": bool(actor and actor.has(Role.MEMBER)),
            "operator": hasattr(request, "user") and is_operator(request),
        }

    return {"nav": SimpleLazyObject(describe)}
