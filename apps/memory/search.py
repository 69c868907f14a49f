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
# With a LIMIT, the planner would hope to find a rare word early in the table, and read all of it.
_SETTINGS = "SELECT set_config('statement_timeout', $1, true), set_config('enable_seqscan', 'off', true)"
# Planning the search takes longer than this does, and it comes before every turn.
_ANY = "SELECT 1 FROM memory_memory WHERE organization_id = $1 LIMIT 1"

# Even looking up a common word takes as long as the table is, so only a bounded number of memories are ranked:
# the newest 500, which also tell which words are common; 200 for each other word; and the newest with every word.
# `IS TRUE` keeps the planner from taking the newest out of the word index.
_BEST = r"""
    WITH recent AS MATERIALIZED (
        SELECT ctid, words FROM memory_memory WHERE organization_id = $4 AND (words @@ $2::tsquery) IS TRUE
        ORDER BY id DESC LIMIT 500
    ), word AS MATERIALIZED (
        SELECT quoted, quoted::tsquery AS query FROM (
            SELECT '''' || replace(replace(lexeme, '\', '\\'), '''', '''''') || '''' AS quoted
            FROM unnest(to_tsvector('english', $1)) ORDER BY positions[1] LIMIT 32
        ) lexemes
    ), found AS MATERIALIZED (
        SELECT query, rows, 1 / ln(2.0::float + coalesce(cardinality(rows), 20 * lately)) AS weight
        FROM word, LATERAL (SELECT count(*) AS lately FROM recent WHERE words @@ query) counted, LATERAL (
            SELECT CASE WHEN lately < 10 THEN ARRAY(
                SELECT ctid FROM memory_memory WHERE words @@ (query && $2::tsquery) LIMIT 200
            ) END AS rows OFFSET 0
        ) listed
    ), every AS MATERIALIZED (
        SELECT string_agg(quoted, '&')::tsquery && $2::tsquery AS query FROM word
    ), whole AS (
        SELECT ctid, id FROM memory_memory
        WHERE words @@ (SELECT query FROM every) AND (SELECT count(*) FROM recent, every WHERE words @@ query) < $3
        LIMIT 5000
    ), ranked AS MATERIALIZED (
        SELECT id, (SELECT sum(weight) FROM found WHERE words @@ query) AS score FROM memory_memory
        WHERE ctid = ANY(ARRAY(
            SELECT ctid FROM recent UNION SELECT unnest(rows) FROM found
            UNION (SELECT ctid FROM whole ORDER BY id DESC LIMIT $3)
        ))
    )
    SELECT id FROM ranked WHERE score > 0 ORDER BY score DESC, id DESC LIMIT $3
"""


def search(reader: Reader, query: str, limit: int, scope: str | None = None) -> list[Memory]:
    owners = {Scope.PERSONAL.value: reader.member_id, Scope.ORGANIZATION.value: reader.organization_id}
    whose = " | ".join(f"'@{owner}'" for name, owner in owners.items() if scope in (None, name))
    with contained():
        if not sql.fetch(_ANY, reader.organization_id):
            return []
        ids = [row[0] for row in sql.fetch(_BEST, fold(query[:QUERY_LENGTH]), whose, limit, reader.organization_id)]
        found = visible(reader).in_bulk(ids) if ids else {}
    return [found[each] for each in ids if each in found]


@contextmanager
def contained() -> Iterator[None]:
    """A slow or broken memory table gives a `Problem`, and leaves the caller's transaction usable."""
    nested = connection.in_atomic_block
    try:
        with transaction.atomic():
            sql.fetch(_SETTINGS, TIMEOUT)
            yield
            if nested:
                connection.cursor().execute(
                    "SET LOCAL statement_timeout TO DEFAULT; SET LOCAL enable_seqscan TO DEFAULT"
                )
    except DatabaseError as error:
        if not connection.connection or connection.connection.closed:
            raise  # The whole database is away, and the caller tries again when it is back.
        raise Problem(503, "memory_unavailable", "Memory is not answering. Go on without it.") from error
