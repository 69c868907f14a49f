"""Downloads: with ranges, in flat memory, and never as anything that a browser would run in our origin."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator

from django.db import connection
from django.http import HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.utils.http import content_disposition_header
from rest_framework.request import Request

from apps.artifacts import blobs, media
from apps.artifacts.models import Blob
from apps.core.problems import Problem

_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})", re.IGNORECASE)


def safe_headers(name: str, *, is_text: bool, download: bool) -> dict[str, str]:
    known, shown = media.content_type(name, is_text=is_text), media.preview(name, is_text=is_text)
    served = {"text": "text/plain; charset=utf-8", None: "application/octet-stream"}.get(shown, known)
    # Browsers will not start their PDF viewer in a sandbox. It has an origin of its own.
    sandbox = "" if known == media.PDF else "sandbox; "
    attached = download or not shown or known == media.SVG
    return {
        "Content-Type": served,
        "Content-Disposition": content_disposition_header(attached, name) or "attachment",
        "Content-Security-Policy": f"{sandbox}default-src 'none'; media-src 'self'; frame-ancestors 'self'",
        "X-Content-Type-Options": "nosniff",
        "X-Frame-Options": "SAMEORIGIN",
        "Cache-Control": "private, no-cache",
    }


def serve(request: Request, blob: Blob, name: str) -> HttpResponseBase:
    """`?download` asks the browser to save it."""
    tag = f'"{blob.sha256}"'
    headers = safe_headers(name, is_text=blob.is_text, download="download" in request.query_params)
    headers |= {"ETag": tag, "Accept-Ranges": "bytes"}
    if request.headers.get("If-None-Match") == tag:
        return HttpResponse(status=304, headers=headers)
    asked = request.headers.get("Range", "") if request.headers.get("If-Range", tag) == tag else ""
    part = byte_range(asked, blob.size)
    if part is not None and not part:
        refusal = Problem(416, "bad_range", f"The file has {blob.size:,} bytes.").response()
        refusal["Content-Range"] = f"bytes */{blob.size}"
        return refusal
    if part:
        headers["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{blob.size}"
    sent = part or range(blob.size)
    headers["Content-Length"] = str(len(sent))
    blobs.require(blob)
    if not connection.in_atomic_block:
        connection.close()  # A slow reader must not hold a pooled connection.
    body = iter(()) if request.method == "HEAD" else blobs.chunks(blob, sent.start, len(sent))
    return StreamingHttpResponse(_as_read(body), status=206 if part else 200, headers=headers)


def byte_range(header: str, size: int) -> range | None:
    """The bytes asked for, which may be none. None means all: HTTP says to ignore a header that is not understood."""
    match = _RANGE.fullmatch(header.strip())
    if not match or not any(match.groups()):
        return None
    first, last = match.groups()
    if not first:
        return range(max(size - int(last), 0), size)
    if last and int(last) < int(first):
        return None
    return range(int(first), min(int(last) + 1, size) if last else size)


async def _as_read(body: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Django would gather a plain iterator into a list before it sent anything."""
    while chunk := await asyncio.to_thread(next, body, b""):
        yield chunk
