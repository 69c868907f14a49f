"""Checks input against a JSON Schema that somebody else wrote."""

from functools import cache, lru_cache, partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import msgspec

from apps.core.problems import invalid
from apps.core.text import clip

PATTERN_SECONDS = 0.1


@cache
def _jsonschema() -> Any:
    """Imported on first use, since a restart should not wait for it."""
    # It cannot be given a matcher, and `re` would hold the whole process on a pattern that backtracks.
    bounded = SimpleNamespace(search=partial(import_module("regex").search, timeout=PATTERN_SECONDS))
    for module in ("_keywords", "_legacy_keywords", "_utils"):
        vars(import_module(f"jsonschema.{module}"))["re"] = bounded
    return import_module("jsonschema")


@lru_cache(256)
def _validator(encoded: bytes) -> Any:
    """Kept, because making one takes three times as long as checking a small input."""
    from referencing import Registry

    schema = msgspec.json.decode(encoded)
    # With no registry given, jsonschema would fetch any URL that a `$ref` names.
    return _jsonschema().validators.validator_for(schema)(schema, registry=Registry())


def check_input(schema: dict[str, Any], value: Any) -> None:
    try:
        error = _jsonschema().exceptions.best_match(_validator(msgspec.json.encode(schema)).iter_errors(value))
    except TimeoutError:
        raise invalid("input", "One of the schema's patterns takes too long on this input.") from None
    if error:
        raise invalid(".".join(["input", *map(str, error.absolute_path)]), clip(error.message, 300))
