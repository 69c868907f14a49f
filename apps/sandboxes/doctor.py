"""Whether sandboxes can start here, and which of their limits are really enforced."""

import json
import shutil
from collections.abc import Iterator

from django.conf import settings

from apps.core.checkup import Finding
from apps.sandboxes import replicas
from apps.sandboxes.providers import provider
from apps.sandboxes.providers.container import runtime

DOCKER_LIMITS = {"memory": "MemoryLimit", "cpu": "CpuCfsQuota", "pids": "PidsLimit"}


def checks() -> Iterator[Finding]:
    if problem := provider().problem():
        yield Finding("fail", "sandboxes", problem)
    else:
        yield Finding("ok", "sandboxes", f"The {settings.PROVIDER} provider works, as {provider().machine}.")
        yield _limits()
    free = f"{shutil.disk_usage(settings.HOME).free / 2**30:,.1f} GiB are free"
    if replicas.has_space():
        yield Finding("ok", "disk", f"{free}.")
    else:
        yield Finding("fail", "disk", f"{free}, which is below USEAGENT_MIN_FREE, so new runs wait. Make room.")


def _limits() -> Finding:
    sizes = f"{settings.SANDBOX_MEMORY / 2**30:g} GiB and {settings.SANDBOX_CPUS:g} CPUs"
    if settings.PROVIDER == "kubernetes":
        return Finding("ok", "sandbox limits", f"{sizes} each. The kubelet's podPidsLimit limits processes.")
    if settings.PROVIDER == "bubblewrap":
        fix = "For the first three, set USEAGENT_PROVIDER=container."
        return Finding("warn", "sandbox limits", f"Memory, CPU, processes and disk are not limited. {fix}")
    info = json.loads(runtime("info", "--format={{json .}}"))
    controllers = info.get("host", {}).get("cgroupControllers") or []
    if lacking := [name for name, key in DOCKER_LIMITS.items() if name not in controllers and not info.get(key)]:
        fix = "Without root, it needs cgroup v2 with these controllers delegated."
        return Finding("warn", "sandbox limits", f"The runtime does not enforce {', '.join(lacking)}. {fix}")
    return Finding("ok", "sandbox limits", f"{sizes} and {settings.SANDBOX_PROCESSES} processes each. Disk has none.")
