"""The memory page. Its script makes changes through the REST API."""

from typing import Any
from uuid import UUID

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from apps.accounts.admin_base import signed_in
from apps.core.text import storable
from apps.memory.search import search
from apps.memory.store import visible

ON_A_PAGE = 50


@login_required
def listing(request: HttpRequest, memory_id: UUID | None = None) -> HttpResponse:
    if not (actor := signed_in(request)):
        return redirect("account")
    query = storable(request.GET.get("q", "")).strip()
    rows: Any = search(actor, query, ON_A_PAGE) if query else visible(actor).order_by("-id")
    if memory_id:
        rows = visible(actor).filter(id=memory_id).order_by("id")
    page = Paginator(rows, ON_A_PAGE).get_page(request.GET.get("page"))
    return render(request, "memory/list.html", {"page": page, "query": query, "one": memory_id})
