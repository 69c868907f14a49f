"""A revision as a file. Each format's library is imported on first use: together they take a second and 40 MB."""

import re
from importlib import import_module
from typing import Any

from apps.artifacts.media import file_name
from apps.core.problems import invalid
from apps.workpieces.models import Kind, Revision

#: The first is the default.
FORMATS: dict[str, tuple[str, ...]] = {
    Kind.DOCUMENT: ("docx", "pdf", "md"),
    Kind.PDF: ("pdf", "docx", "md"),
    Kind.PRESENTATION: ("pptx", "pdf", "md"),
    Kind.SPREADSHEET: ("xlsx", "csv", "pdf"),
}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def export(revision: Revision, suffix: str | None = None, sheet: str | None = None) -> tuple[str, bytes]:
    """The file's name and its bytes. `sheet` picks one sheet of a spreadsheet."""
    kind, content = revision.workpiece.kind, revision.content
    suffix = (suffix or FORMATS[kind][0]).lower().lstrip(".")
    if suffix not in FORMATS[kind]:
        raise invalid("format", f"A {kind} can be exported as {', '.join(FORMATS[kind])}.")
    if sheet or suffix == "csv":
        content = [_one_sheet(content, sheet)]
    name = file_name(re.sub(r"[/\\]", "-", f"{revision.title}.{suffix}"))
    if suffix == "md":
        return name, content.encode()
    writer = import_module(f"{__name__}.{suffix}_file")
    return name, writer.write(kind, printable(revision.title), content if suffix == "csv" else printable(content))


def printable(value: Any) -> Any:
    """Office files are XML, which cannot hold most control characters."""
    if isinstance(value, str):
        return _NOT_IN_XML.sub("\ufffd", value)
    if isinstance(value, dict):
        return {key: printable(item) for key, item in value.items()}
    return list(map(printable, value)) if isinstance(value, list) else value


def _one_sheet(content: Any, name: str | None) -> Any:
    if isinstance(content, str):
        raise invalid("sheet", "Only a spreadsheet has sheets.")
    found = [sheet for sheet in content if not name or sheet["name"].casefold() == name.casefold()]
    if len(found) != 1:
        raise invalid("sheet", f"Name one of the sheets: {', '.join(sheet['name'] for sheet in content)}.")
    return found[0]
