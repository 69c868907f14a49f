"""Blobs in an S3-compatible bucket. Import it only if one is set: it needs boto3."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any

from boto3.s3.transfer import TransferConfig  # type: ignore[import-untyped]
from botocore import exceptions  # type: ignore[import-untyped]
from botocore.config import Config  # type: ignore[import-untyped]
from storages.backends.s3 import S3Storage

from apps.core.problems import Problem


@contextmanager
def _asking() -> Iterator[None]:
    """An outage is a 503, which keepers and clients wait out. A refusal needs an operator."""
    try:
        yield
    except (exceptions.BotoCoreError, exceptions.ClientError) as error:
        status = error.response["ResponseMetadata"]["HTTPStatusCode"] if hasattr(error, "operation_name") else 0
        if status >= 500 or isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError):
            raise Problem(503, "storage_unavailable", f"The bucket is not answering ({error}).") from None
        fix = "Check USEAGENT_S3_BUCKET, USEAGENT_S3_ENDPOINT and the AWS_* variables."
        raise Problem(500, "storage_refused", f"The bucket cannot be used ({error}). {fix}") from None


class BucketStorage(S3Storage):
    def __init__(self, **options: Any) -> None:
        # Each thread would hold a part of the file in memory.
        transfers = TransferConfig(use_threads=False)
        # By default an outage would hold each request for five minutes.
        patience = Config(connect_timeout=3, read_timeout=30, retries={"mode": "standard"}, max_pool_connections=64)
        super().__init__(transfer_config=transfers, client_config=patience, **options)

    @cached_property
    def connection(self) -> Any:
        """One for the process. The library makes one for each thread, and so for each request, at 10 MB or more."""
        return super().connection

    exists = _asking()(S3Storage.exists)
    size = _asking()(S3Storage.size)
    save = _asking()(S3Storage.save)
    delete = _asking()(S3Storage.delete)

    @_asking()
    def open_at(self, name: str, start: int) -> IO[bytes]:
        """`open` would download the whole object first."""
        wanted = {"Range": f"bytes={start}-"} if start else {}
        return self.bucket.Object(self._normalize_name(name)).get(**wanted)["Body"]
