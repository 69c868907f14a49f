"""Prepared statements for the hot paths, where building an ORM query costs more than running it."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

import msgspec
import psycopg
from django.db import connections, models
from django.db.models.base import ModelState
from django.utils import timezone
from psycopg.types.json import set_json_loads

M = TypeVar("M", bound=models.Model)
set_json_loads(msgspec.json.decode)


def fetch(statement: str, *parameters: Any, binary: bool = False) -> list[tuple[Any, ...]]:
    """Run a statement, written with `$1` placeholders, on Django's connection."""
    connection = connections["default"]  # Once, because each look-up through Django's proxy costs microseconds.
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.RawCursor(connection.connection) as cursor:
        return cursor.execute(statement, parameters, prepare=True, binary=binary).fetchall()


def lock(name: str) -> None:
    """Wait for a lock on something that has no row to lock. It lasts until the transaction ends."""
    fetch("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", name)


def array(values: Sequence[Any]) -> str:
    """An array literal of ids. psycopg's own list adapter inspects every element, and is far slower."""
    return "{" + ",".join(map(str, values)) + "}"


@cache
def attributes(model: type[models.Model], defer: str = "") -> tuple[str, ...]:
    return tuple(field.attname for field in model._meta.concrete_fields if field.attname != defer)


def columns(model: type[models.Model], defer: str = "") -> str:
    return ", ".join(f'"{name}"' for name in attributes(model, defer))


def fetch_models(model: type[M], statement: str, *parameters: Any, defer: str = "") -> list[M]:
    """Instances, from a statement that selects `columns(model, defer)`."""
    names = attributes(model, defer)
    # In binary, psycopg's own loaders read times and JSON, where Django's are slow or leave it as text.
    return [_instance(model, zip(names, row, strict=True)) for row in fetch(statement, *parameters, binary=True)]


def build(model: type[M], **values: Any) -> M:
    """`model(**values)` without the constructor's overhead, for `Batch.insert`. A relation is given by its id."""
    constants, makers = _defaults(model)
    return _instance(model, constants | {name: make() for name, make in makers if name not in values} | values)


@cache
def _defaults(model: type[models.Model]) -> tuple[dict[str, Any], list[tuple[str, Callable[[], Any]]]]:
    fields = model._meta.concrete_fields
    makers = [(field.attname, field.default) for field in fields if field.has_default() and callable(field.default)]
    return {field.attname: field.get_default() for field in fields}, makers


def _instance(model: type[M], values: Any) -> M:
    instance, state = object.__new__(model), ModelState()
    state.db, state.adding = "default", False
    instance.__dict__.update(values, _state=state)
    return instance


def any_of(rows: Callable[[], models.QuerySet[Any]]) -> Callable[[], bool]:
    """`rows().exists()`, for asking many times a second. It is compiled once, and its times move with the clock."""

    @cache
    def compiled() -> tuple[datetime, str, tuple[Any, ...]]:
        return timezone.now(), *rows().values("pk")[:1].query.sql_with_params()

    def ask() -> bool:
        then, statement, values = compiled()
        passed = timezone.now() - then
        with connections["default"].cursor() as cursor:
            cursor.execute(statement, [each + passed if isinstance(each, datetime) else each for each in values])
            return cursor.fetchone() is not None

    return ask


def stream(statement: str, *parameters: Any) -> Iterator[tuple[Any, ...]]:
    """Like `fetch`, for results too large to hold. The connection is busy until the last row is read."""
    connection = connections["default"]
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.RawCursor(connection.connection) as cursor:
        yield from cursor.stream(statement, parameters, size=100)
