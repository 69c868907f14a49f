"""Which engines an organization has, and whether each could run now."""

from typing import Any
from uuid import UUID

from django.conf import settings

from apps.accounts.models import Organization
from apps.core.problems import Problem
from apps.engines.catalog import PACKAGED, SHELL
from apps.engines.launch import launch
from apps.engines.models import Engine


def survey(organization_id: UUID) -> list[dict[str, Any]]:
    organization = Organization.objects.get(id=organization_id)
    registered = Engine.objects.filter(organization=organization).order_by("name").values_list("name", "command")
    built_in = [describe(organization, name, []) for name in (SHELL, *PACKAGED)]
    return built_in + [describe(organization, *each) for each in registered]


def describe(organization: Organization, name: str, command: list[str]) -> dict[str, Any]:
    packaged, problem = PACKAGED.get(name), None
    try:
        relay = launch(organization.id, name, None).get("features", {}).get("model", {})
    except Problem as refusal:
        relay, problem = {}, refusal.detail.removeprefix("engine: ")
    return {
        "name": name,
        "command": command,
        "version": packaged.version if packaged else None,
        "installed": not packaged or packaged.installed(settings.ENGINES_DIR),
        "default": name == organization.default_engine,
        "connection": relay.get("provider", ""),
        "model": relay.get("model"),
        "problem": problem,
    }
