"""A file that a person or an agent has saved, as the first revision of a workpiece."""

import codecs
from importlib import import_module
from pathlib import PurePosixPath
from typing import Any

from apps.artifacts.media import suffix
from apps.core.rest import too_large
from apps.workpieces.imports import csv_file
from apps.workpieces.imports.errors import unreadable
from apps.workpieces.models import Kind, Revision
from apps.workpieces.revise import Author, create

MAX_BYTES = 16 * 2**20
_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def import_file(author: Author, name: str, data: bytes, title: str | None = None) -> tuple[Revision, list[str]]:
    """The revision, and a warning for each thing that had to be left as text or left out."""
    if len(data) > MAX_BYTES:
        raise too_large(MAX_BYTES)
    kind, warnings = Kind.SPREADSHEET, list[str]()
    content: Any
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise unreadable("It is an old .xls or .doc file, or it has a password. Save it as a plain .xlsx.")
    if data.startswith(b"PK\x03\x04") or suffix(name) in (".xlsx", ".xlsm"):
        content = import_module(f"{__name__}.xlsx_file").read(data, warnings)
    elif suffix(name) in (".csv", ".tsv", ".tab"):
        content = csv_file.read(_decode(data, warnings), warnings, tabs=suffix(name) != ".csv")
    elif suffix(name) in (".md", ".markdown", ".txt"):
        kind, content = Kind.DOCUMENT, _decode(data, warnings)
    else:
        raise unreadable("Only .csv, .tsv, .xlsx, .md and .txt files can be imported.")
    title = title or PurePosixPath(name).stem.strip() or name
    return create(author, kind=kind, title=title, content=content, note=f"Imported from {name}"[:200]), warnings[:20]


def _decode(data: bytes, warnings: list[str]) -> str:
    marked = next((encoding for mark, encoding in _MARKS.items() if data.startswith(mark)), None)
    if not marked and b"\0" in data[:2]:
        marked = "utf-16-le" if data[0] else "utf-16-be"
    try:
        text = data.decode(marked or "utf-8-sig")
    except UnicodeDecodeError:
        text = "\0" if marked else data.decode("cp1252", "replace")
        warnings.append("It is not UTF-8, so it was read as Windows-1252. If letters look wrong, save it as UTF-8.")
    if "\0" in text:
        raise unreadable("It is not text.")
    return text
