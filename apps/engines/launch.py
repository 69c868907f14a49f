"""From an engine's name to what the keeper needs in order to start it."""

from typing import Any
from uuid import UUID

from django.conf import settings

from apps.core import sql
from apps.core.problems import invalid
from apps.engines import inside
from apps.engines.catalog import PACKAGED, SHELL, Packaged
from apps.engines.models import Engine, ModelConnection
from apps.engines.providers import PROVIDERS

_CONNECTIONS = f"""
    SELECT {sql.columns(ModelConnection, "encrypted_key")} FROM engines_modelconnection
    WHERE organization_id = $1 ORDER BY created_at DESC
"""


def launch(organization_id: UUID, name: str, model: str | None) -> dict[str, Any]:
    """The engine's parts of a prompt, with no key in them. Raises a `Problem`, with the fix, if it cannot run."""
    if name == SHELL:
        return {"engine": {"protocol": "shell"}, "routes": {}}
    if name in PACKAGED:
        return _packaged(organization_id, PACKAGED[name], model)
    registered = Engine.objects.filter(organization_id=organization_id)
    if engine := registered.filter(name=name).first():
        return _registered(engine, model)
    known = ", ".join([SHELL, *PACKAGED, *registered.values_list("name", flat=True)])
    raise invalid("engine", f"There is no engine named {name!r}. Choose from: {known}.", code="unknown_engine")


def connections_of(organization_id: UUID) -> list[ModelConnection]:
    """Newest first. The key stays unread, since the gateway's role may accept runs and may not read it."""
    return sql.fetch_models(ModelConnection, _CONNECTIONS, organization_id, defer="encrypted_key")


def fitting(engine: Packaged, connections: list[ModelConnection]) -> list[ModelConnection]:
    """Those that the engine can use, with the ones that were made for it first."""
    usable = [connection for connection in connections if connection.api in engine.apis]
    return sorted(usable, key=lambda connection: connection.engine != engine.name)


def _packaged(organization_id: UUID, engine: Packaged, model: str | None) -> dict[str, Any]:
    connections = connections_of(organization_id)
    provider, _, rest = (model or "").partition(":")
    if rest and (named := [connection for connection in connections if connection.provider == provider.lower()]):
        if not fitting(engine, named):
            raise invalid("model", f"{engine.name} cannot use {provider}'s models. opencode can use any.")
        connections, model = named, rest
    if not (usable := fitting(engine, connections)):
        own = [name for name, each in PROVIDERS.items() if each.api in engine.apis]
        fix = f"{engine.name} needs a model key. Run: useagent connect {own[0] if len(own) == 1 else 'PROVIDER'}"
        raise invalid("engine", fix, code="no_model_connection")
    if not engine.installed(settings.ENGINES_DIR):
        fix = f"{engine.name} is not installed. On the server, run: useagent engines install {engine.name}"
        raise invalid("engine", fix, code="engine_not_installed")
    model = model or usable[0].model
    started = engine.start(f"{inside.ENGINES}/{engine.folder}/node_modules", model, usable[0].api)
    return _parts(engine.name, started, usable[0], model)


def _registered(engine: Engine, model: str | None) -> dict[str, Any]:
    started = {"command": engine.command, "env": engine.env, "model": model}
    if not engine.connection:
        return _parts(engine.name, started, None, None)
    for connection in connections_of(engine.organization_id):
        if connection.provider == engine.connection:
            return _parts(engine.name, started, connection, model or connection.model)
    fix = f"{engine.name} needs a model key. Run: useagent connect {engine.connection}"
    raise invalid("engine", fix, code="no_model_connection")


def _parts(name: str, started: dict[str, Any], connection: ModelConnection | None, model: str | None) -> dict[str, Any]:
    relay = {"model": {"provider": connection.provider, "model": model}} if connection else {}
    return {"engine": {"protocol": "acp", "name": name, **started}, "routes": {}, "features": relay}
