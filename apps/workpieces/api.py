"""REST: workpieces and their revisions."""

from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.viewsets import ScopedViewSet
from apps.artifacts.api import BYTES, DOWNLOAD, FILE_BODY, NAME
from apps.artifacts.receiving import FILE_PARSERS, received_file
from apps.artifacts.serving import safe_headers
from apps.core.asgi import UPLOAD_PATHS
from apps.core.rest import Strict, StrictModel, checked
from apps.core.router import router
from apps.workpieces import diff, imports, revise
from apps.workpieces.exports import export
from apps.workpieces.models import Kind, Revision, Workpiece

CONTENT = 'Markdown, or for a spreadsheet a list of rows or of {"name", "rows"}.'


def _number(help_text: str, *, required: bool = False) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=1, max_value=1_000_000, required=required, help_text=help_text)


class WorkpieceSerializer(StrictModel):
    url = serializers.URLField(read_only=True)

    class Meta:
        model = Workpiece
        fields = ["id", "kind", "title", "revision", "creator", "created_at", "updated_at", "url"]


class RevisionSerializer(StrictModel):
    class Meta:
        model = Revision
        fields = ["number", "title", "note", "author", "run_id", "created_at"]


class WholeWorkpiece(WorkpieceSerializer):
    content = serializers.JSONField(help_text=CONTENT)
    warnings = serializers.ListField(child=serializers.CharField(), required=False, help_text="From an import.")

    class Meta(WorkpieceSerializer.Meta):
        fields = [*WorkpieceSerializer.Meta.fields, "content", "warnings"]


class NewWorkpiece(Strict):
    kind = serializers.ChoiceField(Kind.choices)
    title = serializers.CharField(max_length=200)
    content = serializers.JSONField(required=False, help_text=CONTENT)


class WorkpieceEdit(Strict):
    base_revision = _number("The revision that was edited. Unless it is the latest, the answer is 409.", required=True)
    title = serializers.CharField(max_length=200, required=False)
    content = serializers.JSONField(required=False, help_text=CONTENT)
    cells = serializers.DictField(required=False, help_text='Cells to set, like {"B2": 5, "Costs!C1": "x"}.')
    restore = _number("Take the content of this earlier revision.")
    note = serializers.CharField(max_length=200, required=False, allow_blank=True)


class RevisionQuery(serializers.Serializer[None]):
    revision = _number("The default is the latest.")


class DiffQuery(RevisionQuery):
    since = _number("The default is the revision before.")


class ExportQuery(RevisionQuery):
    format = serializers.CharField(max_length=10, required=False, help_text="docx, xlsx, csv, pptx, pdf or md.")
    sheet = serializers.CharField(max_length=200, required=False, help_text="Needed for the CSV of several sheets.")


class Change(serializers.Serializer[Any]):
    op = serializers.ChoiceField(["same", "removed", "added"])
    place = serializers.CharField()
    text = serializers.CharField()


class Difference(DiffQuery):
    changes = Change(many=True)


def _whole(revision: Revision, **more: Any) -> dict[str, Any]:
    written = {"revision": revision.number, "title": revision.title, "content": revision.content}
    return {**WorkpieceSerializer(revision.workpiece).data, **written, **more}


class WorkpieceViewSet(mixins.ListModelMixin, mixins.DestroyModelMixin, ScopedViewSet):
    queryset = Workpiece.objects.all()
    serializer_class = WorkpieceSerializer
    filterset_fields = ["kind"]

    @property
    def author(self) -> revise.Author:
        return revise.Author(self.actor.organization_id, self.actor.name)

    def _asked_for(self, query: type[RevisionQuery]) -> tuple[Revision, dict[str, Any]]:
        asked = checked(query, self.request.query_params)
        return revise.revision_of(self.get_object(), asked.get("revision")), asked

    @extend_schema(request=NewWorkpiece, responses={201: WholeWorkpiece})
    def create(self, request: Request) -> Response:
        return Response(_whole(revise.create(self.author, **checked(NewWorkpiece, request.data))), status=201)

    @extend_schema(parameters=[NAME], request=FILE_BODY, responses={201: WholeWorkpiece})
    @action(detail=False, methods=["post"], url_path="import", parser_classes=FILE_PARSERS)
    def import_file(self, request: Request) -> Response:
        """From a .csv, .tsv, .xlsx, .md or .txt file."""
        name, file = received_file(request)
        revision, warnings = imports.import_file(self.author, name, file.read(imports.MAX_BYTES + 1))
        return Response(_whole(revision, warnings=warnings), status=201)

    @extend_schema(parameters=[RevisionQuery], responses=WholeWorkpiece)
    def retrieve(self, request: Request, pk: str) -> Response:
        return Response(_whole(self._asked_for(RevisionQuery)[0]))

    @extend_schema(request=WorkpieceEdit, responses=WholeWorkpiece)
    def partial_update(self, request: Request, pk: str) -> Response:
        revision, _ = revise.revise(self.author, self.get_object(), **checked(WorkpieceEdit, request.data))
        return Response(_whole(revision))

    def perform_destroy(self, piece: Workpiece) -> None:
        revise.delete(self.actor, piece)

    @extend_schema(responses=RevisionSerializer(many=True), filters=False)
    @action(detail=True)
    def revisions(self, request: Request, pk: str) -> Response:
        page = self.paginate_queryset(self.get_object().revisions.defer("content"))
        return self.get_paginated_response(RevisionSerializer(page, many=True).data)

    @extend_schema(parameters=[DiffQuery], responses=Difference, filters=False)
    @action(detail=True)
    def diff(self, request: Request, pk: str) -> Response:
        new, asked = self._asked_for(DiffQuery)
        old = revise.revision_of(new.workpiece, asked.get("since", max(new.number - 1, 1)))
        return Response({"since": old.number, "revision": new.number, "changes": diff.changes(old, new)})

    @extend_schema(parameters=[ExportQuery, DOWNLOAD], responses=BYTES, filters=False)
    @action(detail=True)
    def export(self, request: Request, pk: str) -> HttpResponse:
        revision, asked = self._asked_for(ExportQuery)
        name, data = export(revision, asked.get("format"), asked.get("sheet"))
        saved = "download" in request.query_params or not name.endswith(".pdf")
        return HttpResponse(data, headers=safe_headers(name, is_text=False, download=saved))


UPLOAD_PATHS.append(r"/api/v1/workpieces/import/?(\?|$)")
router.register("workpieces", WorkpieceViewSet)
