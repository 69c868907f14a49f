"""UseAgent: a control plane for coding agents, whose runs survive crashes.

The SDK's names are imported on first use, so the server and each command load only what they need.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from useagent.client.blocking import Client as Client
    from useagent.client.blocking import RunHandle as RunHandle
    from useagent.client.blocking import TaskHandle as TaskHandle
    from useagent.client.calls import AsyncClient as AsyncClient
    from useagent.client.errors import ApiError as ApiError
    from useagent.client.errors import TerminalToolError as TerminalToolError
    from useagent.client.errors import Unreachable as Unreachable
    from useagent.client.errors import UseAgentError as UseAgentError
    from useagent.client.errors import WaitTimeout as WaitTimeout
    from useagent.client.errors import WorkerStallError as WorkerStallError
    from useagent.client.handles import AsyncRunHandle as AsyncRunHandle
    from useagent.client.handles import AsyncTaskHandle as AsyncTaskHandle
    from useagent.client.records import Event as Event
    from useagent.client.records import Run as Run
    from useagent.client.records import Task as Task
    from useagent.client.tools import ToolContext as ToolContext
    from useagent.client.tools import tool as tool
    from useagent.client.worker import Worker as Worker

_MODULES = {
    "blocking": ("Client", "RunHandle", "TaskHandle"),
    "calls": ("AsyncClient",),
    "errors": ("ApiError", "TerminalToolError", "Unreachable", "UseAgentError", "WaitTimeout", "WorkerStallError"),
    "handles": ("AsyncRunHandle", "AsyncTaskHandle"),
    "records": ("Event", "Run", "Task"),
    "tools": ("ToolContext", "tool"),
    "worker": ("Worker",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

if not TYPE_CHECKING:  # A type checker would otherwise accept any name.
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'useagent' has no attribute {name!r}")
        return getattr(import_module(f"useagent.client.{_HOMES[name]}"), name)
