from typing import Any

import django_filters
from django.db.models import Q, QuerySet

from apps.core.filters import AnyId, AnyOf
from apps.core.problems import Problem, invalid
from apps.core.rest import parse_json
from apps.runs.models import Run, Status, WaitingOn


class RunFilter(django_filters.FilterSet):
    prefixes = ("metadata.",)
    id = AnyId()
    status = AnyOf(choices=Status.choices)
    waiting_on = AnyOf(choices=WaitingOn.choices)
    creator = django_filters.CharFilter()
    thread_id = django_filters.UUIDFilter()
    engine = django_filters.CharFilter("settings__engine")
    metadata = django_filters.CharFilter(
        method="containing",
        help_text="A JSON object that the metadata contains. `metadata.NAME=TEXT` works too.",
    )

    def containing(self, runs: QuerySet[Run], name: str, text: str) -> QuerySet[Run]:
        try:
            wanted = parse_json(text.encode())
        except Problem:
            wanted = None
        if not isinstance(wanted, dict):
            raise invalid("metadata", 'Give a JSON object, such as {"team": "web"}.')
        return _with_metadata(runs, [wanted]) if wanted else runs

    def filter_queryset(self, runs: QuerySet[Run]) -> QuerySet[Run]:
        for name, text in self.data.items():
            if name.startswith(self.prefixes):
                if "\x00" in name + text:
                    raise invalid("metadata", "Text may not hold NUL.")
                runs = _with_metadata(runs, [{name.partition(".")[2]: value} for value in _readings(text)])
        return super().filter_queryset(runs)


def _readings(text: str) -> list[Any]:
    """In a query string, `7` may mean the text or the number."""
    try:
        return [text, parse_json(text.encode())]
    except Problem:
        return [text]


def _with_metadata(runs: QuerySet[Run], choices: list[dict[str, Any]]) -> QuerySet[Run]:
    # Excluding the empty object lets PostgreSQL use the partial index.
    return runs.exclude(metadata={}).filter(Q(*(Q(metadata__contains=c) for c in choices), _connector=Q.OR))
