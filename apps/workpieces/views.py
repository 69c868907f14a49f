"""The workpiece pages. They only read: their script makes changes through the REST API."""

from typing import Any
from uuid import UUID

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache

from apps.accounts.admin_base import signed_in
from apps.workpieces import diff, sheets
from apps.workpieces.exports import FORMATS
from apps.workpieces.models import Kind, Revision, Workpiece

CELLS_ON_A_PAGE = 3000
#: Empty ones after the last, to type new cells in.
SPARE_ROWS, SPARE_COLUMNS = 8, 3
CHANGES_SHOWN = 2000


def _ours(request: HttpRequest) -> QuerySet[Workpiece]:
    actor = signed_in(request)
    return Workpiece.objects.filter(organization_id=actor.organization_id) if actor else Workpiece.objects.none()


def _number(request: HttpRequest, name: str, default: int) -> int:
    given = request.GET.get(name, "")
    return int(given) if given.isdecimal() and len(given) < 8 else default


def _open(request: HttpRequest, piece_id: UUID, tab: str) -> tuple[Revision, dict[str, Any]]:
    piece = get_object_or_404(_ours(request), id=piece_id)
    number = piece.revision if tab == "edit" else _number(request, "revision", piece.revision)
    revision = get_object_or_404(piece.revisions, number=number)
    return revision, {"piece": piece, "revision": revision, "tab": tab, "formats": FORMATS[piece.kind]}


@login_required
def listing(request: HttpRequest) -> HttpResponse:
    page = Paginator(_ours(request).order_by("-updated_at"), 50).get_page(request.GET.get("page"))
    return render(request, "workpieces/list.html", {"page": page, "kinds": Kind.choices})


@login_required
def reading(request: HttpRequest, piece_id: UUID) -> HttpResponse:
    from apps.workpieces import blocks  # Only here, so that no process loads the Markdown parser as it starts.

    revision, context = _open(request, piece_id, "read")
    match revision.workpiece.kind:
        case Kind.SPREADSHEET:
            context |= _grid(request, revision, editing=False)
        case Kind.PRESENTATION:
            context["slides"] = blocks.slides(revision.content)
        case Kind.DOCUMENT:
            context["blocks"] = blocks.parse(revision.content)
    return render(request, "workpieces/read.html", context)


@never_cache
@login_required
def editing(request: HttpRequest, piece_id: UUID) -> HttpResponse:
    revision, context = _open(request, piece_id, "edit")
    if revision.workpiece.kind == Kind.SPREADSHEET:
        context |= _grid(request, revision, editing=True)
    return render(request, "workpieces/edit.html", context)


@login_required
def history(request: HttpRequest, piece_id: UUID) -> HttpResponse:
    revision, context = _open(request, piece_id, "history")
    revisions = revision.workpiece.revisions
    since = revisions.filter(number=_number(request, "since", revision.number - 1)).first()
    changes = diff.changes(since, revision) if since else []
    context |= {"since": since, "changes": changes[:CHANGES_SHOWN], "more": len(changes[CHANGES_SHOWN:])}
    context["revisions"] = revisions.defer("content").order_by("-number")
    return render(request, "workpieces/history.html", context)


def _grid(request: HttpRequest, revision: Revision, *, editing: bool) -> dict[str, Any]:
    """One page of one sheet."""
    names = [sheet["name"] for sheet in revision.content]
    if (name := request.GET.get("sheet", names[0])) not in names:
        raise Http404
    rows = revision.content[names.index(name)]["rows"] + [[]] * (SPARE_ROWS * editing)
    width = min(max(map(len, rows), default=0) + SPARE_COLUMNS * editing, sheets.MAX_COLUMNS)
    page = Paginator(rows, min(200, CELLS_ON_A_PAGE // max(width, 1))).get_page(request.GET.get("page"))
    columns, text = list(map(sheets.column_name, range(width))), sheets.typed if editing else sheets.shown

    def cells(row: list[sheets.Cell]) -> list[tuple[str, str, bool]]:
        return [
            (at, text(cell), type(cell) in (int, float))
            for at, cell in zip(columns, row + [None] * width, strict=False)
        ]

    numbered = [(number, cells(row)) for number, row in enumerate(page, page.start_index())]
    return {"names": names, "sheet": name, "columns": columns, "rows": numbered, "page": page}
