"""What the matrix is asked to do."""

from collections.abc import Sequence
from typing import Any

from django.conf import settings

from apps.accounts.encryption import decrypt
from apps.accounts.models import Organization
from apps.engines.catalog import PACKAGED, SHELL
from apps.engines.launch import connections_of, fitting
from apps.releases.build import Refused


def installed_engines() -> list[str]:
    return [name for name, engine in PACKAGED.items() if engine.installed(settings.ENGINES_DIR)]


def for_engines(engines: Sequence[str], live: bool = False, budget: float = 0) -> list[dict[str, Any]]:
    installed = installed_engines()
    chosen = list(dict.fromkeys(name.strip().lower() for name in engines)) or installed
    if unknown := [name for name in chosen if name not in (*PACKAGED, SHELL)]:
        raise Refused(f"There is no engine named {unknown[0]!r}. Choose from: {', '.join(PACKAGED)}.")
    if missing := [name for name in chosen or ["opencode"] if name not in (*installed, SHELL)]:
        raise Refused(f"The matrix needs an engine. Run: useagent engines install {missing[0]}")
    return [
        {"engine": name, "engines_folder": str(settings.ENGINES_DIR), "live": _live(name, budget) if live else None}
        for name in chosen
    ]


def _live(name: str, budget: float) -> dict[str, Any]:
    first = Organization.objects.earliest("id")
    if name == SHELL or not (found := fitting(PACKAGED[name], connections_of(first.id))):
        raise Refused(f"{first} has no model connection for {name}. Run: useagent connect PROVIDER")
    named = {field: getattr(found[0], field) for field in ("provider", "base_url", "model")}
    return {"budget": budget, "connection": {**named, "key": decrypt(found[0].encrypted_key)}}
