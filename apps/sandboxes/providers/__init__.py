from functools import cache

from apps.sandboxes.providers.base import Provider
from apps.sandboxes.providers.local import LocalProvider


@cache
def provider() -> Provider:
    return LocalProvider()
