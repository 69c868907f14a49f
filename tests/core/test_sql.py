from datetime import timedelta

from django.utils import timezone

from apps.core import sql
from apps.core.models import OutboxRow
from apps.runs.models import Run


def test_a_built_instance_is_what_the_constructor_gives():
    given = {"prompt": "ls", "position": 1, "created_at": timezone.now()}
    one, another, constructed = sql.build(Run, **given), sql.build(Run, **given), Run(**given)
    names = [name for name in sql.attributes(Run) if name != "id"]
    assert [getattr(one, name) for name in names] == [getattr(constructed, name) for name in names]
    assert one.id < another.id
    assert one.translator is not another.translator


def test_a_compiled_question_keeps_up_with_the_clock(owner, monkeypatch):
    now = timezone.now()
    OutboxRow.objects.create(organization_id=owner.organization_id, payload={}, next_try_at=now + timedelta(hours=2))
    overdue = sql.any_of(lambda: OutboxRow.objects.filter(next_try_at__lte=timezone.now() - timedelta(hours=1)))
    answers = []
    for hours in (0, 2.5, 3.5):
        monkeypatch.setattr(timezone, "now", lambda hours=hours: now + timedelta(hours=hours))
        answers.append(overdue())
    assert answers == [False, False, True]
