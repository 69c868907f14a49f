"""The engines that we know how to install and start. It loads no Django, so the CLI can use it."""

import json
import platform
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from apps.engines import inside

SHELL = "shell"
ARCHITECTURE = {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


@dataclass(frozen=True)
class Packaged:
    name: str
    package: str
    version: str
    #: From its folder inside the sandbox and the model's name, the `command` and `env` that start it.
    launch: Callable[[str, str], dict[str, Any]]

    @property
    def folder(self) -> str:
        return f"{self.name}-{self.version}"

    def installed(self, engines: Path) -> bool:
        return (engines / self.folder).is_dir()


def _opencode(folder: str, model: str) -> dict[str, Any]:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{inside.DESK_URL}/model", "apiKey": "held-by-the-keeper"},
        "models": {model: {"tool_call": True, "limit": {"context": 128_000, "output": 16_000}}},
    }
    config = {
        "model": f"relay/{model}",
        "enabled_providers": ["relay"],
        "provider": {"relay": provider},
        "share": "disabled",
        "permission": {"bash": "ask", "edit": "ask"},
    }
    off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE")
    env = {f"OPENCODE_DISABLE_{name}": "1" for name in off}
    return {
        "command": [f"{folder}/node_modules/opencode-linux-{ARCHITECTURE}/bin/opencode", "acp"],
        "env": {**env, "OPENCODE_PURE": "1", "OPENCODE_CONFIG_CONTENT": json.dumps(config)},
    }


PACKAGED = {"opencode": Packaged("opencode", f"opencode-linux-{ARCHITECTURE}", "1.19.5", _opencode)}
