"""The engines that we know how to install and start. It loads no Django, so the CLI can use it."""

import json
import platform
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from apps.engines import inside

SHELL = "shell"
LINUX = "linux-" + {"x86_64": "x64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
#: The Node.js that engines run on, within the engines' folder. It is not on the agent's PATH.
NODE = "node/bin/node"
RELAY = f"{inside.DESK_URL}/model"
MCP_URL = f"{inside.DESK_URL}/mcp"
NO_KEY = "held-by-the-keeper"
#: A gateway tool may wait for hours. The run's own limits end it, so an engine's timeout must not.
TOOL_SECONDS = 7 * 86_400
#: An engine spends a model call on a title for any session that has none.
_NAME_IT = ["session/set_title", {"title": "UseAgent thread"}]
#: OpenCode passes prompts and answers to a server of its own, and does not send one again if that server closes the
#: idle connection just then. With this loaded first, the server closes none.
_KEEP_CONNECTIONS = """
    delete process.env.BUN_INSPECT_PRELOAD;
    const server = require("node:http").Server.prototype, listen = server.listen;
    server.listen = function (...given) { this.keepAliveTimeout = 0; return listen.apply(this, given); };
"""
ANY_API = ("compatible", "anthropic", "openai", "google")
Start = dict[str, Any]


@dataclass(frozen=True)
class Packaged:
    name: str
    version: str
    #: The package that holds its program for this machine.
    program: str
    #: The model APIs that it speaks.
    apis: tuple[str, ...]
    #: From its `node_modules` inside the sandbox, the model and the API: its `command` and `env`. It may add
    #: `setup`, requests for each session; `asking_env`, for runs whose tool calls need approval; and
    #: `has_gateway`, if its own configuration names the gateway, which is the only way to give that a timeout.
    start: Callable[[str, str, str], Start]
    needs_node: bool = True

    @property
    def folder(self) -> str:
        return f"{self.name}-{self.version}"

    def installed(self, engines: Path) -> bool:
        return (engines / self.folder).is_dir() and (not self.needs_node or (engines / NODE).exists())


def _node(script: str, *arguments: str) -> list[str]:
    return [f"{inside.ENGINES}/{NODE}", script, *arguments]


def _prepared(command: list[str], path: str, text: str, *, first: str = "true") -> list[str]:
    """Write a file in the home, then start. The sandbox does it, since nothing outside may follow its symlinks."""
    script = first + ' && mkdir -p "${1%/*}" && printf %s "$2" > "$1" && shift 2 && exec "$@"'
    return ["sh", "-c", script, "sh", f"{inside.HOME}/{path}", text, *command]


def _choose(model: str) -> list[Any]:
    """A restored session remembers its earlier model, whatever the engine was started with."""
    return ["session/set_config_option", {"configId": "model", "value": model}]


def _opencode(modules: str, model: str, api: str) -> Start:
    package, path = {
        "anthropic": ("anthropic", "/v1"),
        "google": ("google", "/v1beta"),
        "openai": ("openai", ""),
        "compatible": ("openai-compatible", ""),
    }[api]
    # A vendor's models all take images. Another server's may refuse a request that has one.
    sight = {} if api == "compatible" else {"modalities": {"input": ["text", "image"], "output": ["text"]}}
    provider = {
        "npm": f"@ai-sdk/{package}",
        "options": {"baseURL": RELAY + path, "apiKey": NO_KEY},
        "models": {model: {"tool_call": True, **sight, "limit": {"context": 128_000, "output": 16_000}}},
    }
    allowed = dict.fromkeys(("external_directory", "doom_loop", "read"), "allow")
    config = {
        "model": f"relay/{model}",
        "enabled_providers": ["relay"],
        "provider": {"relay": provider},
        "share": "disabled",
        "snapshot": False,
        "agent": {"title": {"disable": True}},
        "permission": allowed,
        "experimental": {"continue_loop_on_deny": True, "mcp_timeout": TOOL_SECONDS * 1000},
    }
    # It never passes on a request from one of its own subagents, which would wait for ever. Ours are a tool.
    asked = allowed | dict.fromkeys(("bash", "edit", "webfetch", "useagent_*"), "ask") | {"task": "deny"}
    off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE")
    env = {f"OPENCODE_DISABLE_{name}": "1" for name in off}
    preload = ".config/opencode/keep-connections.cjs"
    env |= {"OPENCODE_PURE": "1", "BUN_INSPECT_PRELOAD": f"{inside.HOME}/{preload}"}
    command = _prepared([f"{modules}/opencode-{LINUX}/bin/opencode", "acp"], preload, _KEEP_CONNECTIONS)
    # It fetches its plugin kit from npm unless that seems installed, and waits a minute for a killed process's locks.
    lock = json.dumps({"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}})
    tidy = "mkdir -p ~/.config/opencode/node_modules && rm -rf ~/.local/state/opencode/locks"
    return {
        "command": _prepared(command, ".config/opencode/package-lock.json", lock, first=tidy),
        "env": {**env, "OPENCODE_CONFIG_CONTENT": json.dumps(config)},
        "asking_env": {"OPENCODE_CONFIG_CONTENT": json.dumps(config | {"permission": asked})},
        "setup": [_choose(f"relay/{model}")],
    }


def _claude(modules: str, model: str, api: str) -> Start:
    # Scheduled and background work would go on after the run, when the relay takes no calls.
    off = ("NONESSENTIAL_TRAFFIC", "CRON", "BACKGROUND_TASKS")
    flags = [f"CLAUDE_CODE_DISABLE_{name}" for name in off] + ["CLAUDE_CODE_ENABLE_TODO_TOOLS"]
    flags += ["DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING"]
    env = {"ANTHROPIC_BASE_URL": RELAY, "ANTHROPIC_API_KEY": NO_KEY, "ANTHROPIC_MODEL": model}
    return {
        "command": _node(f"{modules}/@agentclientprotocol/claude-agent-acp/dist/index.js"),
        "env": {**dict.fromkeys(flags, "1"), **env, "MCP_TOOL_TIMEOUT": str(TOOL_SECONDS * 1000)},
        "setup": [["session/set_mode", {"modeId": "default"}], _NAME_IT],
    }


def _codex(modules: str, model: str, api: str) -> Start:
    config = {
        "model": model,
        "model_provider": "relay",
        "model_providers.relay.name": "relay",
        "model_providers.relay.base_url": RELAY,
        "model_providers.relay.env_key": "RELAY_KEY",
        "model_providers.relay.wire_api": "responses",
        "mcp_servers.useagent.url": MCP_URL,
        "mcp_servers.useagent.required": True,
        "mcp_servers.useagent.startup_timeout_sec": TOOL_SECONDS,
        "mcp_servers.useagent.tool_timeout_sec": TOOL_SECONDS,
        "tools.update_plan.enabled": True,
        **dict.fromkeys(("check_for_update_on_startup", "analytics.enabled", "feedback.enabled"), False),
        **dict.fromkeys(("features.plugins", "features.apps"), False),
    }
    toml = "".join(f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in config.items())
    command = _node(f"{modules}/@agentclientprotocol/codex-acp/dist/index.js")
    return {
        "command": _prepared(command, ".codex/config.toml", toml),
        "env": {"NO_BROWSER": "1", "RELAY_KEY": NO_KEY, "INITIAL_AGENT_MODE": "agent-full-access"},
        # Codex asks only in order to leave its own inner sandbox, so that one must allow nothing but reading.
        "asking_env": {"INITIAL_AGENT_MODE": "read-only"},
        "setup": [_NAME_IT],
        "has_gateway": True,
    }


def _gemini(modules: str, model: str, api: str) -> Start:
    config = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "tools": {"shell": {"enableInteractiveShell": False}},
        "mcpServers": {"useagent": {"httpUrl": MCP_URL, "timeout": TOOL_SECONDS * 1000}},
    }
    # Only with --debug does it tell a command's exit code.
    command = _node(f"{modules}/@google/gemini-cli/bundle/gemini.js", "--acp", "--debug", f"--model={model}")
    env = {"GEMINI_CLI_NO_RELAUNCH": "true", "GEMINI_CLI_TRUST_WORKSPACE": "true"}
    return {
        "command": _prepared(command, ".gemini/settings.json", json.dumps(config)),
        "env": {**env, "GEMINI_API_KEY": NO_KEY, "GOOGLE_GEMINI_BASE_URL": RELAY},
        # It gives up on a cut connection, but asks again if an answer ends tidily with no finish reason.
        "spots_half_answers": True,
        "has_gateway": True,
    }


PACKAGED = {
    engine.name: engine
    for engine in (
        Packaged("claude", "0.117.1", f"@anthropic-ai/claude-agent-sdk-{LINUX}", ("anthropic",), _claude),
        Packaged("codex", "2.14.1", f"@openai/codex-{LINUX}", ("openai",), _codex),
        Packaged("gemini", "0.72.0", "@google/gemini-cli", ("google",), _gemini),
        Packaged("opencode", "1.19.5", f"opencode-{LINUX}", ANY_API, _opencode, needs_node=False),
    )
}
