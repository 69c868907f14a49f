"""What the SDK raises. Each message is one line that names the cause."""

from typing import Any


class UseAgentError(Exception):
    """The base of the SDK's errors."""


class ApiError(UseAgentError):
    """The server refused a request. `code` is stable, and `problem` is the whole answer."""

    def __init__(self, status: int, problem: dict[str, Any]) -> None:
        super().__init__(status, problem)
        self.status, self.problem = status, problem
        self.code: str = problem["code"]
        self.detail: str = problem["detail"]

    def __str__(self) -> str:
        return self.detail


class Unreachable(UseAgentError, ConnectionError):
    """No answer came. If `sent` is true the server may have acted, and sending `key` again is safe."""

    sent = True
    key: str | None = None


class WaitTimeout(UseAgentError, TimeoutError):
    """The wait's deadline passed. What was waited for goes on."""


class WorkerStallError(UseAgentError):
    """No worker is taking a task. The task and its run go on, and a worker that starts now still gets it."""

    def __init__(self, task: dict[str, Any]) -> None:
        super().__init__(task)
        self.task_id: str = task["id"]
        self.run_id: str | None = task["run_id"]
        self.tool: str = task["tool"]
        self.domain: str | None = task["domain"]
        self.last_poller: str | None = task["stall"]["last_poller"]
        self._cause: str = task["stall"]["message"]

    def __str__(self) -> str:
        return f"{self._cause} (task {self.task_id}" + (f", run {self.run_id})" if self.run_id else ")")


class TerminalToolError(UseAgentError):
    """Raise it from a tool when trying again cannot help. The task fails at once."""
