"""Tells a keeper about a run's repositories, its check and its branch."""

import base64
import itertools
from typing import Any

from django.conf import settings

from apps.accounts.encryption import decrypt
from apps.accounts.models import Member
from apps.artifacts.models import Upload
from apps.core.text import clip, headline
from apps.repos.models import GitCredential
from apps.repos.requests import BRANCH_PREFIX
from apps.runs.models import Run
from apps.sandboxes.instructions import prompt_part
from apps.sandboxes.keeper.git.remotes import Remote


def branch_of(run: Run) -> str:
    return run.settings.get("branch") or f"{BRANCH_PREFIX}{run.thread_id.hex[-12:]}"


@prompt_part
def _describe(run: Run, prompt: dict[str, Any]) -> None:
    features = prompt["features"]
    if verify := run.settings.get("verify"):
        features["verify"] = verify
    if not (asked := run.settings.get("repos")):
        return
    author = _author(run)
    features["changes"] = {"max_bytes": settings.MAX_UPLOAD_BYTES}
    features["repos"] = {
        "repos": _repos(run, asked),
        "author": author,
        "tokens": _tokens(run, {Remote.parse(repo["url"]).host for repo in asked if "url" in repo}),
        "private_hosts": settings.GIT_PRIVATE_HOSTS,
    }
    if publish := run.settings.get("publish"):
        credit = f"Requested-by: {author['name']} <{author['email']}>"
        features["publish"] = {
            "branch": branch_of(run),
            "pull_request": publish["pull_request"],
            "title": headline(run.prompt, 72),
            "request": clip(run.prompt, 4000),
            "trailers": f"{credit}\nUseAgent-Run: {run.url}",
        }


def _repos(run: Run, asked: list[dict[str, str]]) -> list[dict[str, Any]]:
    """One repository is the workspace. Of several, each has a folder with its name."""
    described: dict[str, dict[str, Any]] = {}
    for repo in asked:
        uploads = Upload.objects.filter(organization_id=run.organization_id).select_related("blob")
        upload = uploads.filter(id=repo["upload"]).first() if "upload" in repo else None
        name = (Remote.parse(repo["url"]).name if "url" in repo else "").lstrip(".-") or "checkout"
        names = itertools.chain([f"{name}/"], (f"{name}-{number}/" for number in itertools.count(2)))
        prefix = next(each for each in names if each not in described) if len(asked) > 1 else ""
        described[prefix] = {
            "prefix": prefix,
            "url": repo.get("url"),
            "ref": repo.get("ref"),
            "uploaded": "upload" in repo,
            "sha256": upload and upload.blob.sha256,
        }
    return list(described.values())


def _author(run: Run) -> dict[str, str]:
    member = Member.objects.filter(id=run.member_id).select_related("user").first() if run.member_id else None
    name = (member and member.user.get_full_name()) or run.creator
    email = (member and member.user.email) or (run.creator if "@" in run.creator else "requester@useagent.invalid")
    return {"name": " ".join(name.split()), "email": "".join(email.split())}


def _tokens(run: Run, hosts: set[str]) -> dict[str, str]:
    """The `Authorization` header for each host."""
    stored = GitCredential.objects.filter(organization_id=run.organization_id, host__in=hosts)
    pairs = {each.host: f"{each.username}:{decrypt(each.encrypted_token)}" for each in stored}
    return {host: f"Basic {base64.b64encode(pair.encode()).decode()}" for host, pair in pairs.items()}
