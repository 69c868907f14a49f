"""Stands in for one node: its kubelet, and a provisioner of volumes. It runs a pod's command in the test image."""

import base64
import subprocess
import threading
from contextlib import suppress

import httpx2
from lightkube.resources.core_v1 import Node, PersistentVolume, PersistentVolumeClaim, Pod, Secret
from lightkube.types import PatchType

NODE = "only"
ROOM = {"cpu": "64", "memory": "256Gi", "pods": "110"}


class Kubelet(threading.Thread):
    def __init__(self, client, folder, root, images):
        super().__init__(daemon=True)
        self.client, self.folder, self.root, self.images = client, folder, root, images
        self.processes, self.over = {}, threading.Event()
        client.create(Node.from_dict({"metadata": {"name": NODE}, "status": {"capacity": ROOM, "allocatable": ROOM}}))

    def run(self):
        while not self.over.wait(0.2):
            # Something was deleted just now, or the API server is slow.
            with suppress(httpx2.HTTPError):
                pods = list(self.client.list(Pod))  # First, so that the claim of each is among those below.
                for claim in self.client.list(PersistentVolumeClaim):
                    self.provision(claim)
                for pod in pods:
                    self.tend(pod)
        for process in self.processes.values():
            process.kill()

    def patch(self, kind, name, **changes):
        self.client.patch(kind, name, changes, patch_type=PatchType.MERGE)

    def provision(self, claim):
        name, spec = claim.metadata.name, claim.spec
        if not spec.volumeName:
            path = self.folder / claim.metadata.uid
            path.mkdir(exist_ok=True)
            volume = {
                "capacity": spec.resources.requests,
                "accessModes": spec.accessModes,
                "hostPath": {"path": str(path)},
            }
            made = PersistentVolume.from_dict({"metadata": {"name": path.name}, "spec": volume})
            self.client.apply(made, field_manager="provisioner")
            bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
            self.patch(PersistentVolumeClaim, name, metadata=bound, spec={"volumeName": path.name})

    def tend(self, pod):
        name, [container] = pod.metadata.name, pod.spec.containers
        process = self.processes.get(name)
        if pod.metadata.deletionTimestamp:
            if process:
                process.kill()
                process.wait()
            self.client.delete(Pod, name, grace_period=0)
        elif process and pod.status.phase == "Running" and process.poll() is not None:
            said = {"exitCode": abs(process.returncode), "message": process.stdout.read()}
            ended = {"terminated": {**said, "reason": "Error" if process.returncode else "Completed"}}
            self.report(pod, "Failed" if process.returncode else "Succeeded", ended)
        elif pod.spec.nodeName and not pod.status.containerStatuses:
            if container.image in self.images:
                self.processes[name] = process or self.launch(pod, container)
                self.report(pod, "Running", {"running": {}})
            else:
                stuck = {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{container.image}"'}
                self.report(pod, "Pending", {"waiting": stuck})

    def report(self, pod, phase, state):
        [container] = pod.spec.containers
        status = {"name": container.name, "image": container.image, "imageID": "", "ready": False, "restartCount": 0}
        self.patch(
            Pod.Status, pod.metadata.name, status={"phase": phase, "containerStatuses": [{**status, "state": state}]}
        )

    def launch(self, pod, container):
        env = {"PATH": "/usr/local/bin:/usr/bin"}
        for source in container.envFrom:
            secret = self.client.get(Secret, source.secretRef.name)
            env |= {name: base64.b64decode(value).decode() for name, value in secret.data.items()}
        user = str(pod.spec.securityContext.runAsUser)
        command = ["bwrap", "--unshare-user", "--die-with-parent", "--uid", user, "--gid", user]
        command += ["--cap-drop", "ALL", "--bind", self.root, "/", "--dev", "/dev"]
        # Unmasked, as the pod asks: bubblewrap's own --proc would cover parts of it.
        command += ["--bind", "/proc", "/proc"]
        claims = {each.name: each.persistentVolumeClaim.claimName for each in pod.spec.volumes}
        for mount in container.volumeMounts:
            volume = self.client.get(PersistentVolumeClaim, claims[mount.name]).spec.volumeName
            command += ["--bind", self.folder / volume, mount.mountPath]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([*command, *container.command], env=env, text=True, **pipes)
