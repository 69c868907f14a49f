"""What a run request may hold, and what it inherits."""

import copy
from functools import lru_cache
from typing import Any

import msgspec
from django.conf import settings
from rest_framework import serializers

from apps.core.rest import Strict

MAX_METADATA_BYTES = 16 * 1024
#: Fields that say how to accept a run. All others are its settings.
NOT_SETTINGS = frozenset({"prompt", "thread_id", "on_busy", "metadata"})

_plugged: dict[str, serializers.Field[Any, Any, Any, Any]] = {}
_one_run_only: set[str] = set()


def add_field(name: str, field: serializers.Field[Any, Any, Any, Any], *, inherited: bool = True) -> None:
    """Let a later app add an optional field. Its value, which must be JSON, lands in `run.settings`."""
    _plugged[name] = field
    if not inherited:
        _one_run_only.add(name)


class Limits(Strict):
    """A run may set any limit lower than the operator's."""

    def get_fields(self) -> dict[str, Any]:
        return {
            name: serializers.FloatField(min_value=0.001, max_value=most, required=False)
            for name, most in settings.RUN_LIMITS.items()
        }


class RunRequest(Strict):
    prompt = serializers.CharField(trim_whitespace=False)
    engine = serializers.CharField(max_length=60, required=False)
    model = serializers.CharField(max_length=200, required=False)
    thread_id = serializers.UUIDField(required=False, help_text="To reply in a thread.")
    on_busy = serializers.ChoiceField(["enqueue", "interrupt", "reject"], required=False)
    limits = Limits(required=False)
    metadata = serializers.DictField(required=False)

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | copy.deepcopy(_plugged)

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict):  # Programs send null for an option that they have not set.
            data = {name: value for name, value in data.items() if value is not None or name not in self.fields}
        return super().to_internal_value(data)

    def validate_prompt(self, prompt: str) -> str:
        if prompt.isspace():
            raise serializers.ValidationError("This field may not be blank.")
        return prompt

    def validate_engine(self, engine: str) -> str:
        return engine.lower()

    def validate_metadata(self, metadata: dict[str, Any]) -> dict[str, Any]:
        if len(msgspec.json.encode(metadata)) > MAX_METADATA_BYTES:
            raise serializers.ValidationError(f"At most {MAX_METADATA_BYTES:,} bytes of JSON.")
        return metadata


@lru_cache(256)
def _form(sent: frozenset[str]) -> RunRequest:
    """Without the optional fields that were not sent: passing over them would be most of the work."""
    form = RunRequest()
    for name, field in list(form.fields.items()):
        if name not in sent and not field.required and field.default is serializers.empty:
            del form.fields[name]
    return form


def read_request(data: Any) -> dict[str, Any]:
    """Validate a request, and return it as plain JSON values."""
    known = (*RunRequest._declared_fields, *_plugged)
    sent = frozenset(data.keys() & known if isinstance(data, dict) else ())
    return msgspec.to_builtins(_form(sent).run_validation({} if data is None else data))


def settle(request: dict[str, Any], inherited: dict[str, Any]) -> dict[str, Any]:
    """A run's settings: the request's, over the thread's."""
    asked = {name: value for name, value in request.items() if name not in NOT_SETTINGS}
    settled = inherited | asked
    if "limits" in asked:
        settled["limits"] = inherited.get("limits", {}) | asked["limits"]
    if "model" not in asked and settled.get("engine") != inherited.get("engine"):
        settled.pop("model", None)
    return settled


def heritable(settled: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settled.items() if name not in _one_run_only}
