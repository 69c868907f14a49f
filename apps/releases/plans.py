"""What the matrix is asked to do."""

from collections.abc import Sequence
from typing import Any

from django.conf import settings

from apps.engines.catalog import PACKAGED, SHELL
from apps.releases.build import Refused


def for_engines(engines: Sequence[str], live: bool, budget: float) -> list[dict[str, Any]]:
    installed = [name for name, engine in PACKAGED.items() if engine.installed(settings.ENGINES_DIR)]
    chosen = [name.lower() for name in engines] or installed
    if missing := [name for name in chosen or ["opencode"] if name not in (*installed, SHELL)]:
        raise Refused(f"The matrix needs an engine. Run: useagent engines install {missing[0]}")
    return [{"engine": name, "engines_folder": str(settings.ENGINES_DIR)} for name in chosen]
