from django.db import models

from apps.core.models import Record


class State(models.TextChoices):
    BUILDING = "building"
    PROVING = "proving"
    ON_TRIAL = "on trial"
    ACTIVE = "active"
    REPLACED = "replaced"
    REFUSED = "refused"
    ROLLED_BACK = "rolled back"


UNSETTLED = (State.BUILDING, State.PROVING, State.ON_TRIAL)


class Release(Record):
    """The record of one attempt to ship. What is really active is in `pointer.py`'s file."""

    machine = models.TextField()
    source = models.TextField(help_text="The repository that it was built from.")
    commit = models.CharField(max_length=64)
    tree = models.CharField("tree hash", max_length=64)
    subject = models.TextField(blank=True)
    shipped_by = models.TextField()
    state = models.CharField(max_length=12, choices=State, default="building")
    reason = models.TextField(blank=True, help_text="Why it was refused or rolled back.")

    def __str__(self) -> str:
        return f"{self.commit[:10]} {self.subject}"


class CaseResult(Record):
    release = models.ForeignKey(Release, models.CASCADE, related_name="results")
    column = models.CharField(max_length=80, help_text="An engine, or the stage that ran it.")
    case = models.CharField(max_length=80)
    passed = models.BooleanField()
    seconds = models.FloatField()
    log = models.TextField(blank=True)
