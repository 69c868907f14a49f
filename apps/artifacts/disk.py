"""Blobs in a folder."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import IO, Any

from django.core.files.storage import FileSystemStorage


class DiskStorage(FileSystemStorage):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_overwrite=True, **options)

    def _save(self, name: str, content: Any) -> str:
        """Django writes in place, so a crash would leave half a file under the hash of the whole."""
        target = Path(self.path(name))
        target.parent.mkdir(parents=True, exist_ok=True)
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            with tempfile.NamedTemporaryFile(dir=target.parent, prefix=f"{target.name}.") as draft:
                shutil.copyfileobj(content, draft)
                draft.flush()
                os.fsync(draft.fileno())
                os.link(draft.name, target)
            os.fsync(folder)
        except FileExistsError:
            pass  # Another request has just stored the same bytes.
        finally:
            os.close(folder)
        return name

    def delete(self, name: str) -> None:
        """The drafts that crashes left go with it."""
        target = Path(self.path(name))
        for path in target.parent.glob(f"{target.name}*"):
            path.unlink(missing_ok=True)

    def open_at(self, name: str, start: int) -> IO[bytes]:
        file = self.open(name)
        file.seek(start)
        return file
