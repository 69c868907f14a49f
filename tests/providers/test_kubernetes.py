import pytest
import yaml
from lightkube.resources.core_v1 import Pod

from tests.environment import ROOT
from tests.providers.cluster import NAMESPACE
from tests.tools import owner_of

pytestmark = pytest.mark.journey


def test_an_evicted_pod_fails_its_run_by_name_and_keeps_the_workspace(kubernetes):
    run = kubernetes.begin()
    name = f"useagent-{kubernetes.ids(run)[0]}-0"
    pod = kubernetes.runtime.client.get(Pod, name)
    assert pod.spec.containers[0].resources.limits == {"cpu": "2", "memory": "4294967296"}
    assert [volume.name for volume in pod.spec.volumes] == ["thread"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    kubernetes.runtime.ask(
        "POST", f"/api/v1/namespaces/{NAMESPACE}/pods/{name}/eviction", json=eviction
    ).raise_for_status()
    failure = kubernetes.user.wait(run)["failure"]
    assert failure["code"] == "sandbox_lost"
    assert "evicted" in failure["message"]
    assert kubernetes.user.reply(run, "cat marks")["result"] == "ran\n"


def test_a_pod_with_no_image_or_no_node_fails_its_run_by_name(kubernetes, make_stack):
    impatient = {"USEAGENT_KUBERNETES_PATIENCE": 1, "USEAGENT_SANDBOX_CPUS": 4000}
    imageless = kubernetes.user.submit("true", environment=kubernetes.environment("localhost/team/missing"))
    user = owner_of(make_stack(**kubernetes.runtime.settings | impatient))
    for failure, words in (
        (user.run("true")["failure"], "Its pod is Unschedulable. 0/1 nodes are available"),
        (kubernetes.user.wait(imageless)["failure"], "Its pod is ImagePullBackOff."),
    ):
        assert failure["code"] == "sandbox_unavailable"
        assert words in failure["message"]


def test_the_manifests_have_no_unknown_field_and_meet_their_security_level(kubernetes):
    groups = {"v1": "/api/v1"}
    for manifest in ROOT.glob("deploy/kubernetes/*.yaml"):
        for wanted in yaml.safe_load_all(manifest.read_text()):
            version, named = wanted["apiVersion"], wanted["metadata"]
            within = f"/namespaces/{named['namespace']}" if "namespace" in named else ""
            kinds = f"{wanted['kind'].lower()}s".replace("policys", "policies")
            answer = kubernetes.runtime.ask(
                "PATCH",
                f"{groups.get(version, f'/apis/{version}')}{within}/{kinds}/{named['name']}",
                params={"fieldManager": "test", "fieldValidation": "Strict", "dryRun": "All", "force": "true"},
                headers={"Content-Type": "application/apply-patch+yaml"},
                json=wanted,
            )
            assert (answer.status_code, answer.headers.get("Warning")) == (200, None), answer.text
