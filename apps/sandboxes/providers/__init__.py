from functools import cache

from django.conf import settings
from django.utils.module_loading import import_string

from apps.sandboxes.providers.base import Provider
from useagent.config import SetupError

PROVIDERS = {
    "bubblewrap": "local.LocalProvider",
    "container": "container.ContainerProvider",
    "kubernetes": "kubernetes.KubernetesProvider",
}


@cache
def provider() -> Provider:
    if settings.PROVIDER not in PROVIDERS:
        raise SetupError(f"USEAGENT_PROVIDER must be one of {', '.join(PROVIDERS)}, not {settings.PROVIDER!r}.")
    return import_string(f"{__name__}.{PROVIDERS[settings.PROVIDER]}")()
