from typing import Any

import environ

from useagent import config

_env = environ.Env()

MAX_STORED_BYTES = config.size("USEAGENT_MAX_STORED_BYTES", 100 * 2**30)
MAX_ARTIFACTS = config.count("USEAGENT_MAX_ARTIFACTS", 1000)

BLOB_STORAGE: dict[str, Any] = {"BACKEND": "apps.artifacts.disk.DiskStorage"}
if _bucket := _env.str("USEAGENT_S3_BUCKET", "").strip():
    BLOB_STORAGE = {
        "BACKEND": "apps.artifacts.s3.BucketStorage",
        "OPTIONS": {
            "bucket_name": _bucket,
            "endpoint_url": _env.str("USEAGENT_S3_ENDPOINT", "").strip() or None,
            "location": _env.str("USEAGENT_S3_PREFIX", "").strip("/ "),
        },
    }
