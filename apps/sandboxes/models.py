from django.db import models
from django.db.models import Q

from apps.accounts.models import Organization
from apps.core.models import Record
from apps.events.models import UNCHECKED, Thread
from apps.runs.models import Run


class Workspace(Record):
    """A thread's files and engine state, which outlast its sandboxes."""

    organization = models.ForeignKey(Organization, related_name="+", **UNCHECKED)
    thread = models.ForeignKey(Thread, related_name="workspaces", **UNCHECKED)
    machine = models.TextField(help_text="Where it is, and so where the thread's sandboxes must run.")
    abandoned = models.BooleanField(default=False, help_text="It is never used again: something may still run in it.")
    discarded = models.BooleanField(default=False, help_text="Its machine is to remove its files, and then this row.")

    class Meta:
        indexes = [
            models.Index(fields=["thread"], name="workspace_by_thread"),
            models.Index(fields=["machine"], condition=Q(discarded=True), name="workspace_to_remove"),
        ]
        constraints = [models.UniqueConstraint(fields=["thread"], condition=Q(abandoned=False), name="one_workspace")]

    def __str__(self) -> str:
        return str(self.id)


class State(models.TextChoices):
    STARTING = "starting"
    LIVE = "live"
    ADOPTING = "adopting"
    SAVING = "saving"
    STOPPING = "stopping"
    ENDED = "ended"


#: Written as a list, so that queries match the partial indexes.
STANDING = ("starting", "live", "adopting", "saving", "stopping")


class Sandbox(Record):
    """One generation: one start of a keeper, with its own token."""

    organization = models.ForeignKey(Organization, related_name="+", **UNCHECKED)
    thread = models.ForeignKey(Thread, related_name="+", **UNCHECKED)
    workspace = models.ForeignKey(Workspace, related_name="+", **UNCHECKED)
    machine = models.TextField()
    member_id = models.UUIDField(null=True)
    lane = models.UUIDField()
    digest = models.CharField(max_length=64, unique=True, editable=False)
    state = models.CharField(max_length=10, choices=State, default="starting")
    reason = models.TextField(blank=True, help_text="Why it is stopping, or ended.")
    image = models.TextField(blank=True)
    ended_at = models.DateTimeField(null=True)
    cleared = models.BooleanField(default=False, help_text="Its machine has removed what it left.")

    linked_at = models.DateTimeField(null=True, help_text="When it first dialled in. No prompt came before.")
    link_id = models.UUIDField(null=True, help_text="Its present connection.")
    next_probe_at = models.DateTimeField(help_text="A live link keeps this in the future.")
    last_probe_at = models.DateTimeField(null=True)
    unanswered_since = models.DateTimeField(null=True, help_text="The recovery deadline counts from here.")
    probes = models.PositiveIntegerField(default=0)
    replays = models.PositiveSmallIntegerField(default=0)

    class Meta:
        verbose_name_plural = "sandboxes"
        indexes = [
            models.Index(fields=["workspace"], name="sandbox_by_workspace"),
            models.Index(fields=["machine"], condition=Q(state="ended", cleared=False), name="sandbox_to_clear"),
        ]
        constraints = [models.UniqueConstraint(fields=["thread"], condition=Q(state__in=STANDING), name="one_sandbox")]

    def __str__(self) -> str:
        return str(self.id)

    @property
    def log_fields(self) -> dict[str, object]:
        return {"sandbox_id": self.id, "thread_id": self.thread_id}


class Replica(models.Model):
    """One `useagent serve`, as it last reported itself."""

    pk = models.CompositePrimaryKey("machine", "url")
    machine = models.TextField(help_text="Whose sandboxes it starts.")
    url = models.TextField(help_text="Where keepers reach it.")
    host = models.TextField(help_text="Replicas with the same host share its loopback.")
    has_space = models.BooleanField(help_text="Its disk is above the free-space floor.")
    seen_at = models.DateTimeField()


class GatewayCall(Record):
    """A tool call from a sandbox, kept from when its frame is stored until the keeper has the answer."""

    run = models.ForeignKey(Run, related_name="+", **UNCHECKED)
    number = models.PositiveIntegerField()
    name = models.TextField()
    arguments = models.JSONField()
    performed = models.BooleanField(default=False)
    answer = models.JSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="one_call_per_number")]
