"""Blobs in an S3-compatible bucket. Import it only if one is set: it needs boto3."""

from typing import IO, Any

from boto3.s3.transfer import TransferConfig  # type: ignore[import-untyped]
from storages.backends.s3 import S3Storage


class BucketStorage(S3Storage):
    def __init__(self, **options: Any) -> None:
        # Each thread would hold a part of the file in memory.
        super().__init__(transfer_config=TransferConfig(use_threads=False), **options)

    def open_at(self, name: str, start: int) -> IO[bytes]:
        """`open` would download the whole object first."""
        wanted = {"Range": f"bytes={start}-"} if start else {}
        return self.bucket.Object(self._normalize_name(name)).get(**wanted)["Body"]
