"""Tells a keeper about a run's environment, and keeps the cache of set-ups."""

import json
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils.crypto import salted_hmac

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.artifacts import blobs
from apps.artifacts.models import Upload
from apps.core.batch import Batch
from apps.core.crash import crash_point
from apps.repos.models import Environment, GitCredential, SetupCache
from apps.repos.validators import approved_folder
from apps.runs.models import Run
from apps.sandboxes.gateway import tool
from apps.sandboxes.grants import grant
from apps.sandboxes.instructions import Unfit, prompt_part
from apps.sandboxes.models import GatewayCall
from apps.vault import giving

LOCK_FILES = (
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json", "npm-shrinkwrap.json"),
    *("*requirements*.txt", "*requirements*.in", "requirements/*", "constraints*.txt", "pylock*.toml", "Pipfile"),
    *("pyproject.toml", "setup.py", "setup.cfg", "environment.y*ml", "package.json", "go.mod", "go.sum", "Cargo.toml"),
    *("Gemfile", "composer.json", "pom.xml", "*.gradle", "*.gradle.kts", ".python-version", ".nvmrc", ".tool-versions"),
)
#: A script that pins nothing would otherwise give the same old versions for ever.
CACHE_AGE = timedelta(days=7)
CACHES_PER_ENVIRONMENT = 20
HASH = {"type": "string", "pattern": "^[0-9a-f]{64}$"}

grant(Environment, "SELECT (id, organization_id, name, image, secrets)")
grant(GitCredential, "SELECT (id, organization_id, host)")
grant(Upload, "SELECT (id, organization_id)")
grant(SetupCache, "SELECT, INSERT, DELETE")


@prompt_part
def _describe(run: Run, prompt: dict[str, Any]) -> None:
    # Even if a reply has emptied these fields, the keeper must note that an agent is about to run.
    if "environment" in run.settings or "repos" in run.settings:
        prompt["features"] |= {"fresh": None, "environment": None}
    if not (name := run.settings.get("environment")):
        return
    if not (found := Environment.objects.filter(organization_id=run.organization_id, name=name).first()):
        raise Unfit("setup_failed", f"The environment {name} was deleted before the run started.")
    try:
        folders = {folder: str(approved_folder(folder)) for folder in found.folders}
    except ValidationError as error:
        raise Unfit("setup_failed", error.messages[0]) from None
    secrets = giving.reveal(run, prompt, found.secrets) if found.secrets else {}
    given = prompt["features"].get("secrets", {}).get("env") or {}
    config = {"setup": found.setup, "variables": found.variables, "folders": folders, "secrets": secrets}
    prompt["features"]["environment"] = {
        **config,
        "id": str(found.id),
        "name": name,
        "recipe": _recipe(run, {**config, "image": found.image, "given": given}),
        "lock_files": [f"**/{pattern.removeprefix('./')}" for pattern in (*LOCK_FILES, *found.lock_files)],
        "max_bytes": settings.MAX_UPLOAD_BYTES,
    }


def _recipe(run: Run, config: dict[str, Any]) -> str:
    """All but the lock files that decides what a set-up makes. It is keyed, since secrets go into it.

    Set-up runs the repository's code, so one ref never fills another's cache, nor one person's upload another's.
    """
    repos = run.settings.get("repos", [])
    sources = [
        (repo.get("url"), f"upload by {run.member_id}" if "upload" in repo else repo.get("ref")) for repo in repos
    ]
    text = json.dumps([config, sources], sort_keys=True)
    return salted_hmac("setup", text, algorithm="sha256").hexdigest()


def _environment_id(run: Run) -> QuerySet[Any, Any]:
    ours = Environment.objects.filter(organization_id=run.organization_id, name=run.settings["environment"])
    return ours.values_list("id", flat=True)


@tool("_find_setup", "The hash of a cached set-up's archive, if there is one.", {"key": HASH})
def _find(batch: Batch, run: Run, call: GatewayCall) -> str | None:
    fresh = SetupCache.objects.filter(environment__in=_environment_id(run), created_at__gt=batch.now - CACHE_AGE)
    return fresh.filter(key=call.arguments["key"]).values_list("blob__sha256", flat=True).first()


@tool("_keep_setup", "Cache a set-up's archive. The first for a key stands.", {"key": HASH, "sha256": HASH})
def _keep(batch: Batch, run: Run, call: GatewayCall) -> None:
    environment_id = _environment_id(run).get()
    caches = SetupCache.objects.filter(environment_id=environment_id)
    newest = caches.filter(created_at__gt=batch.now - CACHE_AGE).order_by("-id")[: CACHES_PER_ENVIRONMENT - 1]
    caches.exclude(id__in=newest.values("id")).delete()
    blob = blobs.find(run.organization_id, call.arguments["sha256"])
    row = SetupCache(
        organization_id=run.organization_id, environment_id=environment_id, key=call.arguments["key"], blob=blob
    )
    SetupCache.objects.bulk_create([row], ignore_conflicts=True)
    crash_point("setup.before_cached")


@transaction.atomic
def clear_cache(actor: Actor, environment: Environment) -> None:
    environment.caches.all().delete()
    audit(actor, "environment.cache_cleared", environment)
