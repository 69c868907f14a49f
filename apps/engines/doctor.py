from collections.abc import Iterator

from django.conf import settings

from apps.core.checkup import Finding
from apps.engines.catalog import NODE, PACKAGED, Packaged
from apps.engines.install import NODE_VERSION, node_version
from apps.engines.models import ModelConnection
from apps.engines.survey import survey


def checks() -> Iterator[Finding]:
    yield from map(_installation, PACKAGED.values())
    connected = ModelConnection.objects.values_list("organization_id", "organization__name").distinct()
    if not connected:
        yield Finding("warn", "models", "None is connected, so only shell can run. Run: useagent connect PROVIDER")
    for organization_id, name in connected.order_by("organization__name"):
        engines = survey(organization_id)
        ready = [e["name"] + (f" ({e['model']})" if e["model"] else "") for e in engines if not e["problem"]]
        yield Finding("ok", f"engines of {name}", f"Ready: {', '.join(ready)}.")
        yield from (
            Finding("fail", f"default of {name}", e["problem"]) for e in engines if e["default"] and e["problem"]
        )


def _installation(engine: Packaged) -> Finding:
    folder, again = settings.ENGINES_DIR, f"useagent engines install {engine.name}"
    if not engine.installed(folder):
        return Finding("warn", engine.name, f"Not installed. To use it, run: {again}")
    if not (folder / engine.folder / "node_modules" / engine.program).exists():
        return Finding("fail", engine.name, f"It is damaged. Remove {folder / engine.folder}, then run: {again}")
    if engine.needs_node and node_version(folder / NODE) < NODE_VERSION:
        return Finding("fail", engine.name, f"Its Node.js does not run. Remove {folder / 'node'}, then run: {again}")
    return Finding("ok", engine.name, f"Version {engine.version} is installed.")
