"""Finds memories by any of a query's words. Rare words count for most, and among equals the newest comes first."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import DatabaseError, connection, transaction

from apps.core import sql
from apps.core.problems import Problem
from apps.memory.folding import fold
from apps.memory.models import Memory, Scope
from apps.memory.store import Reader, visible

QUERY_LENGTH = 2000
TIMEOUT = "5s"

# Ranking every memory that has a common word would take as long as the table is. So only a bounded number are
# ranked: those with all the words, and for each word the first 200. A rare word brings in every one of its own.
_BEST = r"""
    WITH word AS (
        SELECT '''' || replace(replace(lexeme, '\', '\\'), '''', '''''') || '''' AS quoted
        FROM unnest(to_tsvector('english', $1)) ORDER BY positions[1] LIMIT 32
    ), found AS MATERIALIZED (
        SELECT quoted::tsquery AS query,
            ARRAY(SELECT ctid FROM memory_memory WHERE words @@ (quoted::tsquery && $2::tsquery) LIMIT 200) AS rows
        FROM word
    ), whole AS (
        SELECT ctid, id FROM memory_memory
        WHERE words @@ (SELECT string_agg(quoted, '&')::tsquery && $2::tsquery FROM word) LIMIT 5000
    )
    SELECT id FROM memory_memory WHERE ctid = ANY(ARRAY(
        SELECT unnest(rows) FROM found UNION (SELECT ctid FROM whole ORDER BY id DESC LIMIT $3)
    ))
    ORDER BY (SELECT sum(1 / ln(2.0::float + cardinality(rows))) FROM found WHERE words @@ query) DESC, id DESC LIMIT $3
"""


def search(reader: Reader, query: str, limit: int, scope: str | None = None) -> list[Memory]:
    owners = {Scope.PERSONAL.value: reader.member_id, Scope.ORGANIZATION.value: reader.organization_id}
    whose = " | ".join(f"'@{owner}'" for name, owner in owners.items() if scope in (None, name))
    with contained(), connection.cursor() as cursor:
        # With a LIMIT, the planner would hope to find a rare word early in the table, and read all of it.
        cursor.execute("SET LOCAL enable_seqscan = off")
        ids = [row[0] for row in sql.fetch(_BEST, fold(query[:QUERY_LENGTH]), whose, limit)]
        found = visible(reader).in_bulk(ids)
        cursor.execute("SET LOCAL enable_seqscan TO DEFAULT")
    return [found[each] for each in ids if each in found]


@contextmanager
def contained() -> Iterator[None]:
    """A slow or broken memory table gives a `Problem`, and leaves the caller's transaction usable."""
    try:
        with transaction.atomic():
            connection.cursor().execute(f"SET LOCAL statement_timeout = '{TIMEOUT}'")
            yield
            connection.cursor().execute("SET LOCAL statement_timeout TO DEFAULT")
    except DatabaseError as error:
        if not connection.connection or connection.connection.closed:
            raise  # The whole database is away, and the caller tries again when it is back.
        raise Problem(503, "memory_unavailable", "Memory is not answering. Go on without it.") from error
