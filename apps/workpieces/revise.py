"""Every change to a workpiece. Each makes a revision, and none replaces one that its author has not seen."""

from dataclasses import dataclass
from typing import Any
from uuid import UUID

import msgspec
from django.db import transaction
from django.utils import timezone

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.core.problems import Problem, invalid, not_found
from apps.workpieces import sheets
from apps.workpieces.models import Kind, Revision, Workpiece

MAX_TEXT_LENGTH = 500_000
MAX_SHEET_BYTES = 8 * 2**20
MAX_REVISIONS = 1000


@dataclass(frozen=True)
class Author:
    organization_id: UUID
    name: str
    run_id: UUID | None = None


@transaction.atomic
def create(author: Author, *, kind: str, title: str, content: Any = None, note: str = "") -> Revision:
    blank: Any = [] if kind == Kind.SPREADSHEET else ""
    content = _cleaned(kind, blank if content is None else content)
    piece = Workpiece.objects.create(organization_id=author.organization_id, kind=kind, creator=author.name)
    return _add(author, piece, _title(title), content, note)


@transaction.atomic
def revise(
    author: Author, piece: Workpiece, *, base_revision: int, title: str | None = None, note: str = "", **change: Any
) -> tuple[Revision, bool]:
    """The latest revision, and whether it is new. `change` is one of `content`, `cells` and `restore`, or nothing."""
    piece = Workpiece.objects.select_for_update(no_key=True).get(id=piece.id)
    latest = revision_of(piece)
    base = revision_of(piece, base_revision) if 0 < base_revision < piece.revision else latest
    title, content = base.title if title is None else _title(title), _changed(piece, base, change)
    # Nothing to do, as when an edit is sent again because its answer was lost.
    if title == latest.title and _same(content, latest.content):
        return latest, False
    if base_revision != piece.revision:
        detail = f"This edit is of revision {base_revision}, but the latest is {piece.revision}, by {latest.author}."
        raise Problem(409, "stale_revision", f"{detail} Read it, and edit again.", revision=piece.revision)
    if piece.revision >= MAX_REVISIONS:
        raise Problem(409, "too_many", f"A workpiece may have {MAX_REVISIONS:,} revisions. Go on in a new one.")
    return _add(author, piece, title, content, note), True


def revision_of(piece: Workpiece, number: int | None = None) -> Revision:
    if found := piece.revisions.filter(number=piece.revision if number is None else number).first():
        return found
    raise not_found(f"revision: this workpiece has 1 to {piece.revision}")


@transaction.atomic
def delete(actor: Actor, piece: Workpiece) -> None:
    audit(actor, "workpiece.deleted", piece.id, title=piece.title)
    Workpiece.objects.select_for_update().get(id=piece.id).delete()


def _changed(piece: Workpiece, base: Revision, change: dict[str, Any]) -> Any:
    if len(change) > 1:
        raise invalid(" and ".join(sorted(change)), "Send only one of these.")
    if "restore" in change:
        return revision_of(piece, change["restore"]).content
    if not change:
        return base.content
    if piece.kind != Kind.SPREADSHEET:
        if "cells" in change:
            raise invalid("cells", "Only a spreadsheet has cells.")
        return _cleaned(piece.kind, change["content"])
    asked = sheets.with_cells(base.content, change["cells"]) if "cells" in change else change["content"]
    content = sheets.uncalculated(_cleaned(piece.kind, asked))
    return base.content if _same(content, sheets.uncalculated(base.content)) else content


def _same(one: Any, other: Any) -> bool:
    """Compared as JSON, because to Python true equals 1."""
    return msgspec.json.encode(one, order="sorted") == msgspec.json.encode(other, order="sorted")


def _cleaned(kind: str, content: Any) -> Any:
    if kind == Kind.SPREADSHEET:
        content = sheets.clean(content)
        if len(msgspec.json.encode(content)) > MAX_SHEET_BYTES:
            raise Problem(413, "too_large", f"A spreadsheet may have {MAX_SHEET_BYTES:,} bytes as JSON.")
        return content
    if not isinstance(content, str):
        raise invalid("content", f"The content of a {kind} is Markdown text.")
    if len(content) > MAX_TEXT_LENGTH:
        raise Problem(413, "too_large", f"A {kind} may have {MAX_TEXT_LENGTH:,} characters.")
    return content.replace("\r\n", "\n").replace("\r", "\n")


def _title(title: str) -> str:
    if title := " ".join(title.split()):
        return title
    raise invalid("title", "A title may not be blank.")


def _add(author: Author, piece: Workpiece, title: str, content: Any, note: str) -> Revision:
    piece.title, piece.revision, piece.updated_at = title, piece.revision + 1, timezone.now()
    piece.save(update_fields=["title", "revision", "updated_at"])
    written = {"title": title, "content": content, "note": note, "author": author.name, "run_id": author.run_id}
    return piece.revisions.create(number=piece.revision, **written)
