"""A real etcd, kube-apiserver and kube-scheduler on loopback, with the manifests of `deploy/kubernetes` applied."""

import json
import secrets
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import httpx
from lightkube import Client, KubeConfig, codecs
from lightkube.resources.core_v1 import PersistentVolumeClaim, Pod, Secret, ServiceAccount

from tests.environment import ROOT
from tests.providers.kubelet import Kubelet
from tests.providers.podman import IMAGES
from useagent.journeys.stack import free_port, until
from useagent.server.processes import die_with_parent

PROGRAMS = ROOT / ".cache/kubernetes/bin"
NAMESPACE = "useagent-sandboxes"
#: The server has the rights that the manifests give its account, and no others.
USERS = {"admin": "admin,1,system:masters", "server": "system:serviceaccount:useagent:useagent,2"}


class Cluster:
    def __init__(self, folder, running):
        self.files, self.running, self.url = folder, running, f"https://127.0.0.1:{free_port()}"
        self.tokens = {name: secrets.token_hex() for name in USERS}
        self.start_api_server()
        self.client = Client(
            KubeConfig.from_file(self.config_for("admin")), namespace=NAMESPACE, trust_env=False, timeout=60
        )
        self.start_scheduler()
        for manifest in sorted(ROOT.glob("deploy/kubernetes/*.yaml")):
            for wanted in codecs.load_all_yaml(manifest.read_text()):
                self.client.create(wanted)
        self.client.create(ServiceAccount.from_dict({"metadata": {"name": "default"}}))
        self.settings = {
            "USEAGENT_PROVIDER": "kubernetes",
            "KUBECONFIG": self.config_for("server"),
            "KUBERNETES_SERVICE_HOST": "",
            "NO_PROXY": "127.0.0.1",
        }

    def start(self, program, **options):
        command = [PROGRAMS / program, *(f"--{name.replace('_', '-')}={value}" for name, value in options.items())]
        log = self.running.enter_context((self.files / f"{program}.log").open("w"))
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.files, preexec_fn=die_with_parent)
        self.running.enter_context(process)
        self.running.callback(process.kill)

    def start_api_server(self):
        store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        addresses = {"listen_client_urls": store, "advertise_client_urls": store, "listen_peer_urls": peer}
        self.start("etcd", unsafe_no_fsync="true", **addresses)
        (self.files / "tokens").write_text("".join(f"{self.tokens[name]},{who}\n" for name, who in USERS.items()))
        subprocess.run(["openssl", "genrsa", "-out", self.files / "key", "2048"], check=True)
        self.start(
            "kube-apiserver",
            etcd_servers=store,
            bind_address="127.0.0.1",
            advertise_address="127.0.0.1",
            endpoint_reconciler_type="none",
            secure_port=self.url.rpartition(":")[2],
            cert_dir=".",
            token_auth_file="tokens",
            authorization_mode="RBAC",
            service_account_issuer=self.url,
            service_account_key_file="key",
            service_account_signing_key_file="key",
            service_cluster_ip_range="10.0.0.0/24",
            # Only controllers, which are not running, would undo what these two add.
            disable_admission_plugins="TaintNodesByCondition,StorageObjectInUseProtection",
        )

        def ready():
            with suppress(httpx.TransportError):
                return self.ask("GET", "/readyz").status_code == 200

        until(ready, 120, "kube-apiserver")

    def start_scheduler(self):
        # These would wait for news from the volume controller, which is not running.
        off = [{"name": name} for name in ("VolumeBinding", "VolumeRestrictions", "VolumeZone", "NodeVolumeLimits")]
        config = {
            **{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"},
            "clientConnection": {"kubeconfig": str(self.config_for("admin"))},
            "leaderElection": {"leaderElect": False},
            "profiles": [{"plugins": {"multiPoint": {"disabled": off}}}],
        }
        (self.files / "scheduler").write_text(json.dumps(config))
        self.start("kube-scheduler", config="scheduler", secure_port=0)

    def ask(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.tokens['admin']}", **options.pop("headers", {})}
        return httpx.request(
            method, self.url + path, headers=headers, verify=False, timeout=60, trust_env=False, **options
        )

    def config_for(self, user):
        server = {"server": self.url, "certificate-authority": str(self.files / "apiserver.crt")}
        config = {
            **{"apiVersion": "v1", "kind": "Config", "current-context": "test"},
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": user, "user": {"token": self.tokens[user]}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
        }
        (self.files / user).write_text(json.dumps(config))
        return self.files / user

    def kill(self, sandbox_id):
        self.kubelet.processes[f"useagent-{sandbox_id}-0"].kill()

    def lose(self, workspace_id):
        self.client.delete(PersistentVolumeClaim, f"useagent-{workspace_id}")

    def folder(self, workspace_id):
        return self.files / self.client.get(PersistentVolumeClaim, f"useagent-{workspace_id}").spec.volumeName

    def names(self):
        return " ".join(
            each.metadata.name for kind in (Pod, Secret, PersistentVolumeClaim) for each in self.client.list(kind)
        )

    def image_of(self, sandbox_id):
        return self.client.get(Pod, f"useagent-{sandbox_id}-0").spec.containers[0].image


@contextmanager
def cluster(folder, root):
    with ExitStack() as running:
        made = Cluster(folder, running)
        made.kubelet = Kubelet(made.client, folder, root, IMAGES)
        made.kubelet.start()
        running.callback(made.kubelet.join)
        running.callback(made.kubelet.over.set)
        yield made
