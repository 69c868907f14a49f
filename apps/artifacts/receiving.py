"""How an endpoint takes a file: as the `file` of a form, or as the whole body with `?name=`."""

import io
from typing import IO, Any

from django.core.files.uploadedfile import UploadedFile
from rest_framework import parsers, serializers
from rest_framework.request import Request

from apps.artifacts.media import file_name
from apps.core.problems import invalid


class BodyParser(parsers.BaseParser):
    """It is first, so it gets every type but a form's: `curl --data-binary` claims to send one that is not."""

    media_type = "application/octet-stream"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        return parsers.DataAndFiles({}, {"file": UploadedFile(stream)})


class FileForm(serializers.Serializer[Any]):
    file = serializers.FileField()


FILE_PARSERS = [BodyParser, parsers.MultiPartParser]


def received_file(request: Request) -> tuple[str, IO[bytes]]:
    sent = request.FILES.get("file")
    is_form = request.content_type.startswith("multipart/")
    if is_form and (len(request.FILES) != 1 or len(request.FILES.getlist("file")) != 1):
        raise invalid("file", "Send one file, in the form's field named file.")
    if not (name := request.query_params.get("name") or getattr(sent, "name", None)):
        raise invalid("name", "Name the file with ?name=, or send a form with a field named file.")
    return file_name(name), io.BytesIO() if sent is None else sent
