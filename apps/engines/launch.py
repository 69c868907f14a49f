"""From an engine's name to what the keeper needs in order to start it."""

from typing import Any
from uuid import UUID

from django.conf import settings

from apps.accounts.encryption import decrypt
from apps.core.problems import invalid
from apps.engines import inside
from apps.engines.catalog import PACKAGED, SHELL
from apps.engines.models import Engine, ModelConnection


def launch(organization_id: UUID, name: str, model: str | None) -> dict[str, Any]:
    """The `engine` and `routes` parts of a prompt. Raises a `Problem`, with the fix, if it cannot run."""
    if name == SHELL:
        return {"engine": {"protocol": "shell"}, "routes": {}}
    if name in PACKAGED:
        return _packaged(organization_id, name, model)
    registered = Engine.objects.filter(organization_id=organization_id)
    if engine := registered.filter(name=name).first():
        started = {"command": engine.command, "env": engine.env, "model": model}
        return {"engine": {"protocol": "acp", "name": name, **started}, "routes": {}}
    known = ", ".join([SHELL, *PACKAGED, *registered.values_list("name", flat=True)])
    raise invalid("engine", f"There is no engine named {name!r}. Choose from: {known}.", code="unknown_engine")


def _packaged(organization_id: UUID, name: str, model: str | None) -> dict[str, Any]:
    engine = PACKAGED[name]
    if not engine.installed(settings.ENGINES_DIR):
        fix = f"{name} is not installed. On the server, run: useagent engines install {name}"
        raise invalid("engine", fix, code="engine_not_installed")
    connection = ModelConnection.objects.filter(organization_id=organization_id).order_by("id").last()
    if not connection:
        fix = f"{name} needs a model key. Run: useagent connect PROVIDER"
        raise invalid("engine", fix, code="no_model_connection")
    started = engine.launch(f"{inside.ENGINES}/{engine.folder}", model or connection.model)
    relay = {"base_url": connection.base_url, "key": decrypt(connection.encrypted_key)}
    return {"engine": {"protocol": "acp", "name": name, **started}, "routes": {"model": relay}}
