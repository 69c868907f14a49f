import os
import time
from uuid import UUID


def new_id() -> UUID:
    """A version 7 UUID: it sorts by time, so inserts touch only the end of an index."""
    milliseconds, rest = divmod(time.time_ns(), 1_000_000)
    random = int.from_bytes(os.urandom(8)) >> 2
    return UUID(int=milliseconds << 80 | 7 << 76 | (rest * 4096 // 1_000_000) << 64 | 2 << 62 | random)
