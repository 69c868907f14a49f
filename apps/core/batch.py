"""A transaction that gathers its writes, and sends them as one statement with one NOTIFY.

Code that changes threads and runs locks them through a batch, changes the instances, and hands them back. So
the same functions serve one admin click and a thousand API calls that share a commit.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import msgspec
from django.db import models, transaction
from django.utils import timezone

from apps.core import sql, wakeups

T = TypeVar("T")
Table = type[models.Model]


class Batch:
    def __init__(self) -> None:
        self.now = timezone.now()
        #: What to wake after the commit, each with a parcel that only this process's listeners get.
        self.topics: dict[str, Any] = {}
        self._announced: set[str] = set()
        self._memos: dict[Any, Any] = {}
        self._new: dict[int, models.Model] = {}
        self._changed: dict[int, tuple[bool, models.Model]] = {}
        self._flushed: dict[int, tuple[models.Model, str]] = {}
        self._rows: dict[Table, list[dict[str, Any]]] = defaultdict(list)

    def memo(self, key: Any, make: Callable[[], T]) -> T:
        """Work something out once for the whole batch."""
        if key not in self._memos:
            self._memos[key] = make()
        return self._memos[key]

    def insert(self, instance: models.Model) -> None:
        """Store the instance as it is at the flush. Its primary key must be set."""
        self._new[id(instance)] = instance

    def insert_row(self, table: Table, row: dict[str, Any]) -> None:
        self._rows[table].append(row)

    def update(self, instance: models.Model, *, last: bool = False) -> None:
        """Write the fields in the model's `MUTABLE`. `last` lets other rows leave a unique index first."""
        if id(instance) not in self._new:
            self._changed[id(instance)] = (last, instance)

    def wake(self, topic: str, parcel: Any = None) -> None:
        self.topics[topic] = parcel

    def after_commit(self, action: Callable[[], object]) -> None:
        transaction.on_commit(action, robust=True)

    def flush(self) -> None:
        """Write what has been gathered. Call it before a query that must see those writes."""
        for instance in (*self._new.values(), *(instance for _, instance in self._changed.values())):
            self._flushed[id(instance)] = instance, _json(_changes(instance))
        self._write()

    def close(self) -> None:
        """Whoever changes an instance cannot know that some hook has flushed it since it was handed back."""
        for key, (instance, written) in self._flushed.items():
            if key not in self._changed and _json(_changes(instance)) != written:
                self.update(instance)
        self._write()

    def _write(self) -> None:
        updates: dict[tuple[bool, Table], list[dict[str, Any]]] = defaultdict(list)
        for last, instance in self._changed.values():
            updates[last, type(instance)].append(_changes(instance))
        for instance in self._new.values():
            self.insert_row(type(instance), _values(instance, sql.attributes(type(instance))))
        changes = sorted(updates, key=lambda group: (group[0], group[1].__name__))
        inserts = sorted(self._rows, key=lambda table: table.__name__)
        topics = self.topics.keys() - self._announced
        if not (changes or inserts or topics):
            return
        records = [*(updates[group] for group in changes), *(self._rows[table] for table in inserts)]
        statement = _statement(tuple(table for _, table in changes), tuple(inserts))
        sql.fetch(statement, *(_json(part) for part in (*records, wakeups.notifications(topics))))
        self._announced |= topics
        for gathered in (self._new, self._changed, self._rows):
            gathered.clear()


@contextmanager
def open_batch() -> Iterator[Batch]:
    """A batch in a transaction. Pass it down: a second batch would hold second copies of the same rows."""
    with transaction.atomic():
        batch = Batch()
        transaction.on_commit(lambda: wakeups.hub.publish(batch.topics))
        yield batch
        batch.close()


def wake(topic: str) -> None:
    """Wake a topic when the current transaction commits."""
    with open_batch() as batch:
        batch.wake(topic)


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _mutable(table: Table) -> tuple[str, ...]:
    return getattr(table, "MUTABLE", ())


def _changes(instance: models.Model) -> dict[str, Any]:
    return _values(instance, ("id", *_mutable(type(instance))))


def _values(instance: models.Model, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: instance.__dict__[name] for name in names}


@cache
def _statement(updates: tuple[Table, ...], inserts: tuple[Table, ...]) -> str:
    steps = []
    for number, table in enumerate((*updates, *inserts), 1):
        name = table._meta.db_table
        source = f"json_populate_recordset(NULL::{name}, ${number})"
        if number <= len(updates):
            changes = ", ".join(f'"{column}" = new."{column}"' for column in _mutable(table))
            steps.append(f"UPDATE {name} old SET {changes} FROM {source} new WHERE old.id = new.id RETURNING 1")
        else:
            steps.append(f"INSERT INTO {name} SELECT * FROM {source} RETURNING 1")
    steps.append(f"SELECT pg_notify(key, value) FROM json_to_recordset(${len(steps) + 1}) n(key text, value text)")
    named = ", ".join(f"step{number} AS ({step})" for number, step in enumerate(steps))
    # Counting each step in turn is what makes PostgreSQL run them in this order.
    counts = ", ".join(f"(SELECT count(*) FROM step{number})" for number in range(len(steps)))
    return f"WITH {named} SELECT {counts}"
