"""The content-addressed store. No file is ever held in memory."""

import codecs
import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import closing
from datetime import timedelta
from functools import cache
from typing import IO, Any
from uuid import UUID

from django.conf import settings
from django.core.files import File
from django.core.files.storage import storages
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet, Sum
from django.utils import timezone

from apps.artifacts.models import Blob
from apps.core import sql
from apps.core.crash import crash_point
from apps.core.duties import duty
from apps.core.problems import Problem, not_found
from apps.core.rest import too_large
from apps.sandboxes.grants import grant

CHUNK_BYTES = 256 * 1024
#: How long a new blob waits for the row that will name it.
GRACE = timedelta(days=1)
SWEEP_BATCH = 500
#: An advisory lock. While a backup holds it, nothing is swept.
SWEEP_LOCK = "hashtext('useagent blobs'), 0"

grant(Blob, "SELECT")


@cache
def storage() -> Any:
    return storages.create_storage(settings.BLOB_STORAGE)


def store(organization_id: UUID, source: IO[bytes]) -> Blob:
    """Keep all that `source` reads. It is safe to repeat, and returns once the bytes would outlast a crash."""
    with tempfile.TemporaryFile() as copy:
        digest = hashlib.sha256()
        while chunk := source.read(CHUNK_BYTES):
            digest.update(chunk)
            copy.write(chunk)
            if copy.tell() > settings.MAX_UPLOAD_BYTES:
                raise too_large(settings.MAX_UPLOAD_BYTES)
        size = copy.tell()
        copy.seek(0)
        # The row comes first: it waits for a sweep of the same hash, and lets a later one find half-stored bytes.
        blob = _claim(organization_id, digest.hexdigest(), size, is_text=_is_text(copy.read(4096)))
        crash_point("blob.before_write")
        if not storage().exists(blob.storage_name):
            copy.seek(0)
            storage().save(blob.storage_name, File(copy))
    return blob


def find(organization_id: UUID, sha256: str) -> Blob:
    if blob := Blob.objects.filter(organization_id=organization_id, sha256=sha256).first():
        return blob
    raise not_found("stored file")


def require(blob: Blob) -> None:
    """Before a download starts: once its length has been sent, it is too late to say that the bytes are not there."""
    try:
        size = storage().size(blob.storage_name)
    except FileNotFoundError:
        raise not_found(f"stored file as {blob.storage_name}. Every replica needs the same files") from None
    if size != blob.size:
        raise Problem(409, "damaged", f"The stored file {blob.storage_name} has {size:,} bytes, not {blob.size:,}.")


def chunks(blob: Blob, start: int = 0, length: int | None = None) -> Iterator[bytes]:
    left = blob.size - start if length is None else length
    with closing(storage().open_at(blob.storage_name, start)) as file:
        while left and (chunk := file.read(min(left, CHUNK_BYTES))):
            left -= len(chunk)
            yield chunk


def _claim(organization_id: UUID, sha256: str, size: int, *, is_text: bool) -> Blob:
    owned = Blob.objects.filter(organization_id=organization_id)
    new = not owned.filter(sha256=sha256).exists()
    if new and owned.aggregate(held=Sum("size", default=0))["held"] + size > settings.MAX_STORED_BYTES:
        limit = f"USEAGENT_MAX_STORED_BYTES ({settings.MAX_STORED_BYTES:,})"
        raise Problem(413, "storage_full", f"The organization's files would pass {limit}. Delete some.")
    facts = {"size": size, "is_text": is_text, "stored_at": timezone.now()}
    return Blob.objects.update_or_create(organization_id=organization_id, sha256=sha256, defaults=facts)[0]


def _is_text(head: bytes) -> bool:
    try:
        return "\0" not in codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return False


def _unused() -> QuerySet[Blob]:
    rows = Blob.objects.filter(stored_at__lt=timezone.now() - GRACE)
    for link in Blob._meta.get_fields(include_hidden=True):
        if link.auto_created and not link.concrete:
            holder: Any = link
            rows = rows.exclude(
                Exists(holder.related_model._base_manager.filter(**{holder.field.name: OuterRef("id")}))
            )
    return rows


@duty("sweep_blobs", every=300)
def sweep() -> None:
    for blob_id in _unused().values_list("id", flat=True)[:SWEEP_BATCH]:
        with transaction.atomic():
            if sql.fetch(f"SELECT pg_try_advisory_xact_lock_shared({SWEEP_LOCK})") != [(True,)]:
                return
            # Asked again once it is locked, because a row that names it may have committed in between.
            locked = Blob.objects.select_for_update(skip_locked=True).filter(id=blob_id).exists()
            if locked and (blob := _unused().filter(id=blob_id).first()):
                storage().delete(blob.storage_name)
                blob.delete()
