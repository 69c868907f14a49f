"""What the Kubernetes provider creates, and what a pod's status means."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone
from lightkube.resources.core_v1 import PersistentVolumeClaim, Pod, Secret

from apps.sandboxes.models import Sandbox
from apps.sandboxes.providers import base
from apps.sandboxes.providers.base import Start

LABELS = {"app.kubernetes.io/name": "useagent-sandbox"}
GRACE_SECONDS = 5
#: Reasons for a container's waiting that more waiting is unlikely to cure.
HOPELESS = ("InvalidImageName", "ErrImageNeverPull", "ImagePullBackOff", "CreateContainerError")


def labels(sandbox: Sandbox) -> dict[str, Any]:
    return {**LABELS, "useagent.sandbox": str(sandbox.id)}


def claim(sandbox: Sandbox) -> Any:
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": str(settings.SANDBOX_DISK)}},
        "storageClassName": settings.KUBERNETES_STORAGE_CLASS or None,
    }
    named = {"name": base.volume_name(sandbox.workspace_id), "labels": LABELS}
    return PersistentVolumeClaim.from_dict({"metadata": named, "spec": spec})


def secret(start: Start) -> Any:
    named = {"name": base.keeper_name(start.sandbox), "labels": labels(start.sandbox)}
    return Secret.from_dict({"metadata": named, "immutable": True, "stringData": start.container_environment()})


def pod(sandbox: Sandbox) -> Any:
    spec = {
        "containers": [_container(sandbox)],
        # A keeper that came back by itself could prompt a second time.
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": GRACE_SECONDS,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "hostUsers": False,
        "securityContext": {
            **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), base.USER),
            "runAsNonRoot": True,
            "fsGroupChangePolicy": "OnRootMismatch",
        },
        "volumes": [
            {"name": "thread", "persistentVolumeClaim": {"claimName": base.volume_name(sandbox.workspace_id)}},
        ],
    }
    stay = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
    named = {"name": base.keeper_name(sandbox), "labels": labels(sandbox), "annotations": stay}
    return Pod.from_dict({"metadata": named, "spec": spec})


def _container(sandbox: Sandbox) -> dict[str, Any]:
    limits = {"memory": settings.SANDBOX_MEMORY, "cpu": settings.SANDBOX_CPUS}
    return {
        "name": "keeper",
        "image": sandbox.image or settings.SANDBOX_IMAGE,
        "command": [base.KEEPER_COMMAND],
        "envFrom": [{"secretRef": {"name": base.keeper_name(sandbox)}}],
        "resources": {
            "limits": {name: str(most) for name, most in limits.items()},
            # An agent waits for its model most of the time.
            "requests": {"memory": str(limits["memory"] // 4), "cpu": f"{limits['cpu'] * 125:.0f}m"},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            # bubblewrap makes namespaces and mounts a /proc of its own, which the default profiles forbid.
            "procMount": "Unmasked",
            "seccompProfile": {"type": "Unconfined"},
            "appArmorProfile": {"type": "Unconfined"},
        },
        "volumeMounts": [{"name": "thread", "mountPath": base.THREAD_FOLDER}],
    }


def is_over(found: Any) -> bool:
    return found.status.phase in ("Succeeded", "Failed")


def is_stuck(found: Any) -> bool:
    """Whether it has not started, and is not worth more waiting."""
    if found.status.phase != "Pending":
        return False
    waiting = _state(found, "waiting")
    if waiting and waiting.reason in HOPELESS:
        return True
    # Once it has a node, a slow pull has until the recovery deadline.
    patience = timedelta(seconds=settings.KUBERNETES_PATIENCE)
    return not found.spec.nodeName and timezone.now() - found.metadata.creationTimestamp > patience


def trouble(found: Any) -> str:
    """Kubernetes' own name and words for why a pod ended or has not started."""
    unscheduled = (c for c in found.status.conditions or [] if c.type == "PodScheduled" and c.status == "False")
    for said in (found.status, _state(found, "waiting"), _state(found, "terminated"), *unscheduled):
        if said and said.reason:
            return f"Its pod is {said.reason}. {base.last_line(said.message or '')}".strip()
    return "No node took its pod." if not found.spec.nodeName else ""


def _state(found: Any, name: str) -> Any:
    return next((getattr(each.state, name) for each in found.status.containerStatuses or []), None)
