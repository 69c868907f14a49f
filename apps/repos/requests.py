"""The run request's `repos`, `environment`, `verify` and `publish`, and what is checked before a run is accepted."""

import re
from typing import Any

from django.db.models import Q
from rest_framework import serializers

from apps.accounts.actors import Actor
from apps.artifacts.models import Upload
from apps.commands.accept import admit
from apps.commands.requests import add_field
from apps.core.batch import Batch
from apps.core.problems import invalid
from apps.core.rest import Strict
from apps.events.models import Thread
from apps.repos.models import Environment, GitCredential
from apps.runs.models import Run
from apps.sandboxes.keeper.git.remotes import Remote
from apps.vault import giving

BRANCH_PREFIX = "useagent/"
MAX_REPOS = 10
#: What `git check-ref-format` refuses, and a leading dash or plus, which git would read as an option.
_BAD_REF = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-+/.]|/\.|[/.]$|\.lock(/|$)|^@$")


def _check_ref(ref: str) -> str:
    if _BAD_REF.search(ref):
        raise serializers.ValidationError(f"{ref!r} cannot name a branch, tag or commit.")
    return ref


class RepoSerializer(Strict):
    url = serializers.CharField(max_length=500, required=False, help_text="Its HTTPS or SSH address.")
    ref = serializers.CharField(max_length=200, required=False, help_text="A branch, tag or commit.")
    upload = serializers.UUIDField(required=False, help_text="A packed checkout, to use in place of a clone.")

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict):
            data = {name: value for name, value in data.items() if value not in (None, "")}
        return super().to_internal_value({"url": data} if isinstance(data, str) else data)

    def validate_url(self, url: str) -> str:
        try:
            return Remote.parse(url).url
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None

    def validate_ref(self, ref: str) -> str:
        return _check_ref(ref)

    def validate(self, repo: dict[str, Any]) -> dict[str, Any]:
        if not repo.keys() & {"url", "upload"}:
            raise serializers.ValidationError({"url": "This field is required."})
        return repo


class PublishSerializer(Strict):
    """`true` is short for `{}`. `false` stops a thread from publishing."""

    branch = serializers.CharField(max_length=200, required=False, help_text=f"It starts with {BRANCH_PREFIX}")
    pull_request = serializers.BooleanField(required=False, help_text="By default, true unless `branch` is given.")

    def run_validation(self, data: Any = serializers.empty) -> Any:
        if isinstance(data, dict):
            data = {name: value for name, value in data.items() if value not in (None, "")}
        return False if data is False else super().run_validation({} if data is True else data)

    def validate_branch(self, branch: str) -> str:
        if not branch.startswith(BRANCH_PREFIX):
            raise serializers.ValidationError(f"Only branches that start with {BRANCH_PREFIX} are pushed.")
        return _check_ref(branch)

    def validate(self, publish: dict[str, Any]) -> dict[str, Any]:
        return {"pull_request": "branch" not in publish, **publish}


add_field("repos", serializers.ListField(child=RepoSerializer(), max_length=MAX_REPOS, required=False))
add_field("environment", serializers.CharField(max_length=60, required=False, allow_blank=True))
add_field("verify", serializers.CharField(max_length=64_000, required=False, allow_blank=True))
add_field("publish", PublishSerializer(required=False))


@admit
def _admit(batch: Batch, actor: Actor, settled: dict[str, Any], thread: Thread | None) -> None:
    before = thread.settings if thread else {}
    if settled.get("repos", []) != before.get("repos", []):
        _admit_repos(actor, settled["repos"], thread)
    if settled.get("environment"):
        _admit_environment(actor, settled)
    elif before.get("environment"):
        settled.pop("image", None)
    if settled.get("publish"):
        _admit_publish(actor, settled)


def _admit_repos(actor: Actor, repos: list[dict[str, str]], thread: Thread | None) -> None:
    # A reply may put right an address that could not be cloned.
    if thread and thread.settings.get("repos") and _has_checkout(thread):
        raise invalid("repos", "A thread keeps the repositories that it began with. Start a new thread.")
    for upload in filter(None, (repo.get("upload") for repo in repos)):
        if not Upload.objects.filter(organization_id=actor.organization_id, id=upload).exists():
            raise invalid("repos", f"There is no upload {upload}.")


def _has_checkout(thread: Thread) -> bool:
    """Or may soon have one."""
    runs = Run.objects.filter(thread_id=thread.id, settings__has_key="repos")
    return runs.filter(Q(failure__isnull=True) | ~Q(failure__code="repo_error")).exists()


def _admit_environment(actor: Actor, settled: dict[str, Any]) -> None:
    name = settled["environment"] = settled["environment"].lower()
    ours = Environment.objects.filter(organization_id=actor.organization_id)
    if not (found := ours.filter(name=name).values_list("image", "secrets").first()):
        known = ", ".join(ours.order_by("name").values_list("name", flat=True)[:20]) or "none"
        raise invalid("environment", f"There is no environment named {name!r}. There are: {known}.")
    image, secrets = found
    if secrets:
        giving.check(actor, secrets)
    settled.pop("image", None)
    if image:
        settled["image"] = image


def _admit_publish(actor: Actor, settled: dict[str, Any]) -> None:
    if not (repos := settled.get("repos")) or not all("url" in repo for repo in repos):
        raise invalid("publish", "It needs a repository, and an address for each. A checkout has that of its origin.")
    remotes = [Remote.parse(repo["url"]) for repo in repos]
    if len({remote.identity.lower() for remote in remotes}) < len(remotes):
        raise invalid("publish", "A repository is named twice, and the thread has only one branch in it.")
    ours = GitCredential.objects.filter(organization_id=actor.organization_id)
    for host in sorted({remote.host for remote in remotes}) if settled["publish"]["pull_request"] else ():
        if not ours.filter(host=host).exists():
            fix = f"Store one with `useagent git-credentials set {host}`."
            raise invalid("publish", f"A pull request needs a token for {host}. {fix}", code="no_git_credential")
    # `branch` outlasts `publish: false`, so that a thread never has a second branch or pull request.
    asked = settled["publish"].get("branch")
    if settled.setdefault("branch", asked) != asked and asked:
        raise invalid("publish.branch", "A thread keeps the branch that it began with. Start a new thread.")
