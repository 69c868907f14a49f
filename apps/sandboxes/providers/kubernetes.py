"""Each keeper in a pod, with a volume for each thread. Any replica can start, probe and kill any of them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from typing import Any

import httpx2
from django.conf import settings
from django.utils import timezone
from lightkube import ApiError, Client, ConfigError
from lightkube.resources.core_v1 import PersistentVolumeClaim, Pod, Secret

from apps.sandboxes.models import Sandbox, Workspace
from apps.sandboxes.providers import base, pods
from apps.sandboxes.providers.base import Health, ProviderError, Start

REQUEST_SECONDS = 5
#: For this long after a sandbox's row is made, some replica may still be creating its pod.
CREATION = timedelta(seconds=4 * REQUEST_SECONDS)


@contextmanager
def _asking(*, fine: int = 0) -> Iterator[None]:
    """Any failure is a `ProviderError`, but for the one status that means that there was nothing to do."""
    try:
        yield
    except (httpx2.HTTPError, ConfigError, OSError) as error:
        if not (isinstance(error, ApiError) and error.status.code == fine):
            raise ProviderError(str(error) or repr(error)) from None


class KubernetesProvider:
    def __init__(self) -> None:
        self.machine = f"kubernetes/{settings.KUBERNETES_NAMESPACE}"
        fix = "Check KUBECONFIG or the service account, and USEAGENT_KUBERNETES_NAMESPACE."
        self._trial = base.Trial(lambda: self._pods({"useagent.sandbox": "none"}), "Kubernetes", fix)

    @cached_property
    def _client(self) -> Any:
        return Client(namespace=settings.KUBERNETES_NAMESPACE, timeout=httpx2.Timeout(REQUEST_SECONDS))

    def problem(self) -> str | None:
        return self._trial.problem()

    def start(self, start: Start) -> None:
        for wanted in (pods.claim(start.sandbox), pods.secret(start), pods.pod(start.sandbox)):
            with _asking(fine=409):
                self._client.create(wanted)

    def probe(self, sandbox: Sandbox) -> Health:
        try:
            found = self._pods(pods.labels(sandbox))
            if any(not (pods.is_over(each) or pods.is_stuck(each)) for each in found):
                return Health.ALIVE
            if not (found or sandbox.linked_at or sandbox.reason) and timezone.now() - sandbox.created_at < CREATION:
                return Health.UNKNOWN
            volume = self._get(PersistentVolumeClaim, base.volume_name(sandbox.workspace_id))
        except ProviderError:
            return Health.UNKNOWN
        readable = volume and not volume.metadata.deletionTimestamp and not any(map(pods.is_stuck, found))
        return Health.DEAD if readable else Health.GONE

    def kill(self, sandbox: Sandbox) -> None:
        with suppress(ProviderError):  # The next probe says whether it worked.
            self._kill(base.keeper_name(sandbox))

    def kill_all(self) -> int:
        running = [each.metadata.name for each in self._pods(pods.LABELS) if not pods.is_over(each)]
        for name in running:
            self._kill(name)
        return len(running)

    def last_words(self, sandbox: Sandbox) -> str:
        with suppress(ProviderError):
            if first := self._get(Pod, base.keeper_name(sandbox, replays=0)):
                return pods.trouble(first)
            return "Its pod was evicted or deleted." if sandbox.linked_at else ""
        return ""

    def forget(self, sandbox: Sandbox) -> None:
        for name in (base.keeper_name(sandbox, replays=number) for number in range(sandbox.replays + 1)):
            self._kill(name)
            with _asking(fine=404):
                self._client.delete(Secret, name)

    def remove(self, workspace: Workspace) -> None:
        with _asking(fine=404):
            self._client.delete(PersistentVolumeClaim, base.volume_name(workspace.id))

    def _kill(self, name: str) -> None:
        # With no grace at all, the pod would vanish before its node had confirmed its death.
        with _asking(fine=404):
            self._client.delete(Pod, name, grace_period=1)

    def _pods(self, labels: dict[str, Any]) -> list[Any]:
        with _asking():
            return list(self._client.list(Pod, labels=labels))

    def _get(self, kind: Any, name: str) -> Any:
        with _asking(fine=404):
            return self._client.get(kind, name)
        return None
