"""Prepared statements for the hot paths, where building an ORM query costs more than running it."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

import msgspec
import psycopg
from django.db import connections, models

M = TypeVar("M", bound=models.Model)


def fetch(statement: str, *parameters: Any) -> list[tuple[Any, ...]]:
    """Run a statement, written with `$1` placeholders, on Django's connection."""
    connection = connections["default"]  # Once, because each look-up through Django's proxy costs microseconds.
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.RawCursor(connection.connection) as cursor:
        return cursor.execute(statement, parameters, prepare=True).fetchall()


def lock(name: str) -> None:
    """Wait for a lock on something that has no row to lock. It lasts until the transaction ends."""
    fetch("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", name)


def array(values: Sequence[Any]) -> str:
    """An array literal of ids. psycopg's own list adapter inspects every element, and is far slower."""
    return "{" + ",".join(map(str, values)) + "}"


@cache
def attributes(model: type[models.Model]) -> tuple[str, ...]:
    return tuple(field.attname for field in model._meta.concrete_fields)


def columns(model: type[models.Model]) -> str:
    return ", ".join(f'"{name}"' for name in attributes(model))


@cache
def _json_attributes(model: type[models.Model]) -> tuple[str, ...]:
    return tuple(f.attname for f in model._meta.concrete_fields if isinstance(f, models.JSONField))


def fetch_models(model: type[M], statement: str, *parameters: Any) -> list[M]:
    """Instances, from a statement that selects `columns(model)`."""
    found = [model.from_db("default", attributes(model), row) for row in fetch(statement, *parameters)]
    for name in _json_attributes(model):
        for instance in found:
            if (text := instance.__dict__[name]) is not None:
                instance.__dict__[name] = msgspec.json.decode(text)
    return found


def stream(statement: str, *parameters: Any) -> Iterator[tuple[Any, ...]]:
    """Like `fetch`, for results too large to hold. The connection is busy until the last row is read."""
    connection = connections["default"]
    connection.ensure_connection()
    with connection.wrap_database_errors, psycopg.RawCursor(connection.connection) as cursor:
        yield from cursor.stream(statement, parameters, size=100)
