"""Gateway tools for workpieces."""

import io
from typing import Any

import msgspec

from apps.artifacts import blobs
from apps.artifacts.media import file_name
from apps.artifacts.models import Blob
from apps.artifacts.publish import facts, publish
from apps.artifacts.tools import ID, PATH, TEXT
from apps.core.batch import Batch
from apps.core.problems import Problem, not_found
from apps.runs import state
from apps.runs.models import Run
from apps.sandboxes.gateway import tool
from apps.sandboxes.grants import grant
from apps.sandboxes.models import GatewayCall
from apps.workpieces import imports, revise
from apps.workpieces.aside import slow_tool
from apps.workpieces.exports import FORMATS, export
from apps.workpieces.models import Kind, Revision, Workpiece

WORKPIECE_REVISED = "workpiece.revised"
MAX_READ_BYTES = 600_000
LISTED = 50
LINE = {"type": "string", "minLength": 1, "maxLength": 200}
NUMBER = {"type": "integer", "minimum": 1, "maximum": 1_000_000}
CONTENT = {
    "anyOf": [TEXT, {"type": "array", "items": {}}],
    "description": "Markdown for a document or pdf. Markdown for a presentation too: a heading starts each slide, and "
    'a paragraph that starts with "Notes:" is for the speaker. For a spreadsheet, a list of rows, or of sheets like '
    '{"name": "Costs", "rows": [["Rent", 900], ["Due", {"date": "2030-01-31"}], ["Sum", {"formula": "=B1"}]]}. '
    "A string in a cell is always text.",
}
CELLS = {"type": "object", "description": 'Instead of content: cells to set, like {"B2": 5, "Costs!C1": "x"}.'}

grant(Workpiece, "SELECT, INSERT, UPDATE")
grant(Revision, "SELECT, INSERT")
grant(Blob, "INSERT, UPDATE")


def _author(run: Run) -> revise.Author:
    return revise.Author(run.organization_id, f"{run.creator}'s agent", run.id)


def _find(run: Run, call: GatewayCall) -> Workpiece:
    if piece := Workpiece.objects.filter(organization_id=run.organization_id, id=call.arguments["id"]).first():
        return piece
    raise not_found("workpiece")


def _about(piece: Workpiece) -> dict[str, Any]:
    return {"id": str(piece.id), "kind": piece.kind, "title": piece.title, "revision": piece.revision, "url": piece.url}


def _announce(batch: Batch, run: Run, piece: Workpiece) -> dict[str, Any]:
    shown = {name: value for name, value in _about(piece).items() if name != "id"}
    state.emit(batch, run, WORKPIECE_REVISED, {**shown, "workpiece_id": str(piece.id), "url": piece.path})
    return _about(piece)


@tool(
    "create_workpiece",
    "Write a document, spreadsheet, presentation or PDF that people can read, revise and export in the browser.",
    {"kind": {"type": "string", "enum": Kind.values}, "title": LINE, "content": CONTENT},
)
def create_workpiece(batch: Batch, run: Run, call: GatewayCall) -> Any:
    return _announce(batch, run, revise.create(_author(run), **call.arguments).workpiece)


@slow_tool(
    "revise_workpiece",
    "Change a workpiece. base_revision is the one that you last read. If somebody has revised it since, this fails: "
    "read it again, and keep their changes.",
    {"id": ID, "base_revision": NUMBER},
    {"content": CONTENT, "cells": CELLS, "title": LINE, "note": LINE},
)
def revise_workpiece(run: Run, call: GatewayCall) -> Any:
    change = {name: value for name, value in call.arguments.items() if name != "id"}
    revision, new = revise.revise(_author(run), _find(run, call), **change)
    return lambda batch, run: _announce(batch, run, revision.workpiece) if new else _about(revision.workpiece)


@tool("read_workpiece", "Read a workpiece, with any changes that people have made.", {"id": ID}, {"revision": NUMBER})
def read_workpiece(batch: Batch, run: Run, call: GatewayCall) -> Any:
    revision = revise.revision_of(_find(run, call), call.arguments.get("revision"))
    if len(msgspec.json.encode(revision.content)) > MAX_READ_BYTES:
        raise Problem(413, "too_large", "It is too large to read whole. Use export_workpiece with a path.")
    written = {"revision": revision.number, "title": revision.title, "author": revision.author, "note": revision.note}
    return {**_about(revision.workpiece), **written, "content": revision.content}


@tool("list_workpieces", f"The {LISTED} most recently revised workpieces.", {}, {"title_contains": LINE})
def list_workpieces(batch: Batch, run: Run, call: GatewayCall) -> Any:
    ours = Workpiece.objects.filter(organization_id=run.organization_id).order_by("-updated_at")
    found = ours.filter(title__icontains=call.arguments.get("title_contains", ""))[:LISTED]
    return {"workpieces": list(map(_about, found))}


@slow_tool(
    "export_workpiece",
    "Publish a workpiece as a file for the user, and with a path also save it in this sandbox.",
    {"id": ID},
    {
        "format": {
            "type": "string",
            "description": "; ".join(f"{kind}: {', '.join(each)}" for kind, each in FORMATS.items()),
        },
        "sheet": LINE,
        "revision": NUMBER,
        "path": PATH,
    },
)
def export_workpiece(run: Run, call: GatewayCall) -> Any:
    revision = revise.revision_of(_find(run, call), call.arguments.get("revision"))
    name, data = export(revision, call.arguments.get("format"), call.arguments.get("sheet"))
    blob = blobs.store(run.organization_id, io.BytesIO(data))
    return lambda batch, run: facts(publish(batch, run, blob, name))


@tool("import_workpiece", "Make a workpiece of a .csv, .tsv, .xlsx or .md file.", {"path": PATH}, {"title": LINE})
def allow_an_import(batch: Batch, run: Run, call: GatewayCall) -> Any:
    return {"max_bytes": imports.MAX_BYTES}


@slow_tool("_import", "Import a blob that the keeper has sent.", {"sha256": TEXT, "path": PATH}, {"title": LINE})
def _import(run: Run, call: GatewayCall) -> Any:
    data = b"".join(blobs.chunks(blobs.find(run.organization_id, call.arguments["sha256"])))
    name, title = file_name(call.arguments["path"]), call.arguments.get("title")
    revision, warnings = imports.import_file(_author(run), name, data, title)
    return lambda batch, run: {**_announce(batch, run, revision.workpiece), "warnings": warnings}
