"""`@tool`: a function as a tool, whose schema comes from its type hints."""

import inspect
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import update_wrapper
from typing import (
    Annotated,
    Any,
    Generic,
    Literal,
    ParamSpec,
    TypedDict,
    TypeVar,
    Unpack,
    get_args,
    get_origin,
    get_type_hints,
    overload,
)

import msgspec

from useagent.client.errors import TerminalToolError
from useagent.client.records import Json

P = ParamSpec("P")
R = TypeVar("R")


class ToolOptions(TypedDict, total=False):
    """The fields of `PUT /tools/{name}`. The server applies them all; the worker applies none."""

    name: str
    description: str
    requires_approval: bool
    retry_count: int
    retry_policy: Literal["fixed", "linear_backoff", "exponential_backoff"]
    retry_delay_seconds: float
    max_retry_delay_seconds: float
    retry_jitter_seconds: float
    poll_timeout_seconds: float
    response_timeout_seconds: float
    timeout_seconds: float
    total_timeout_seconds: float
    concurrency_limit: int
    rate_limit: int
    rate_period_seconds: float


@dataclass
class ToolContext:
    """A body gets this if it has a parameter of this type."""

    task_id: str
    #: Counts from 1.
    attempt: int
    run_id: str | None = None
    _cancelled: threading.Event = field(default_factory=threading.Event, repr=False)

    @property
    def idempotency_key(self) -> str:
        """The same on every attempt. Give it to whatever the body changes."""
        return self.task_id

    @property
    def cancelled(self) -> bool:
        """The task was cancelled or this attempt has timed out, so its result would be ignored."""
        return self._cancelled.is_set()

    def wait(self, seconds: float | None = None) -> bool:
        """Sleep, but return True as soon as the attempt is cancelled."""
        return self._cancelled.wait(seconds)

    def cancel(self) -> None:
        self._cancelled.set()


class Tool(Generic[P, R]):
    """It can still be called as the plain function that it wraps."""

    def __init__(self, body: Callable[P, R], options: ToolOptions) -> None:
        update_wrapper(self, body)
        self.body, self.name = body, options.get("name") or body.__name__
        if unknown := options.keys() - ToolOptions.__annotations__.keys():
            raise TypeError(f"Tool {self.name} has an unknown option: {min(unknown)}.")
        hints = get_type_hints(body, include_extras=True)
        parameters = inspect.signature(body).parameters.values()
        self._wants_context = [each.name for each in parameters if hints.get(each.name) is ToolContext]
        try:
            fields = [_field(each, hints) for each in parameters if each.name not in self._wants_context]
            self._input = msgspec.defstruct("_Input", fields, kw_only=True, forbid_unknown_fields=True)
            schema = _schema(self._input)
        except TypeError as error:
            raise TypeError(f"Tool {self.name} cannot take its input as JSON: {error}") from None
        self.definition: Json = {"description": inspect.getdoc(body) or "", "input_schema": schema, **options}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.body(*args, **kwargs)

    def arguments(self, input: Json, context: ToolContext) -> dict[str, Any]:
        """The input as the types that the body asked for."""
        try:
            typed = msgspec.convert(input, self._input, strict=False)
        except msgspec.ValidationError as error:
            raise TerminalToolError(f"The input does not fit the tool: {error}") from None
        return msgspec.structs.asdict(typed) | dict.fromkeys(self._wants_context, context)


def _field(parameter: inspect.Parameter, hints: dict[str, Any]) -> Any:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        raise TypeError(f"{parameter} cannot be given by name.")
    hint = hints.get(parameter.name, Any)
    if get_origin(hint) is Annotated and isinstance(description := get_args(hint)[-1], str):
        hint = Annotated[hint, msgspec.Meta(description=description)]
    default = parameter.default
    if default is parameter.empty:
        return parameter.name, hint
    if default and isinstance(default, list | dict | set):
        return parameter.name, hint, msgspec.field(default_factory=default.copy)
    return parameter.name, hint, default


def _schema(input_type: Any) -> Json:
    """With the object itself at the top, where MCP needs it."""
    _, parts = msgspec.json.schema_components([input_type])
    top = parts.pop("_Input")
    top.pop("title", None)
    return msgspec.to_builtins({**top, "$defs": parts} if parts else top)


@overload
def tool(body: Callable[P, R], /) -> Tool[P, R]: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(body: Any = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Make a sync or async function a tool. Its docstring is what agents read about it."""
    return Tool(body, options) if body else lambda function: Tool(function, options)
