"""What a file is called, what type it has, and how a page may show it."""

import re
from mimetypes import MimeTypes
from pathlib import PurePosixPath

NAME_BYTES = 200
SVG, PDF = "image/svg+xml", "application/pdf"
#: Types that a browser shows without running anything in them.
INERT = {
    **{".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif"},
    **{".webp": "image/webp", ".avif": "image/avif", ".bmp": "image/bmp"},
    **{".mp4": "video/mp4", ".m4v": "video/mp4", ".mov": "video/quicktime", ".webm": "video/webm"},
    **{".mp3": "audio/mpeg", ".wav": "audio/wav", ".ogg": "audio/ogg", ".m4a": "audio/mp4"},
    ".pdf": PDF,
}
_OFFICE = "application/vnd.openxmlformats-officedocument"
# Python's own table, and not the host's, so that every replica gives the same answer.
_TYPES = {
    **MimeTypes().types_map[True],
    ".md": "text/markdown",
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    **INERT,
}
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def file_name(given: str) -> str:
    """The last part of a path from any system, fit to name a file in a header or a workspace."""
    name = _UNSAFE.sub("_", re.split(r"[/\\]", given)[-1]).strip()
    if len(name.encode()) > NAME_BYTES:
        ending = PurePosixPath(name).suffix[:10]
        name = name.encode()[: NAME_BYTES - len(ending.encode())].decode(errors="ignore") + ending
    return name if name.strip(".") else "file"


def suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def content_type(name: str, *, is_text: bool) -> str:
    return _TYPES.get(suffix(name)) or ("text/plain" if is_text else "application/octet-stream")


def preview(name: str, *, is_text: bool) -> str | None:
    """`image`, `video`, `audio`, `pdf`, `text` or None. An SVG runs no script while it is an image."""
    known = content_type(name, is_text=is_text)
    if known == PDF:
        return "pdf"
    if suffix(name) in INERT or known == SVG:
        return known.partition("/")[0]
    return "text" if is_text else None
