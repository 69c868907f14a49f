from django.conf import settings
from django.db import models

from apps.core.models import Record


class Role(models.TextChoices):
    VIEWER = "viewer"
    MEMBER = "member"
    OWNER = "owner"


class Organization(Record):
    name = models.CharField(max_length=100, unique=True)
    default_engine = models.CharField(max_length=60, blank=True, help_text="For runs that name no engine.")
    paused = models.BooleanField(default=False, editable=False, help_text="Runs are accepted, but none starts.")

    def __str__(self) -> str:
        return self.name


class Owned(Record):
    """The base of every table that belongs to one organization."""

    organization = models.ForeignKey(Organization, models.PROTECT, related_name="+")

    class Meta:
        abstract = True


class Member(Owned):
    """A removed member's row stays, so that history can still name them."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role, default=Role.MEMBER)
    removed_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["organization", "user"], condition=models.Q(removed_at=None), name="one_membership"
            )
        ]

    def __str__(self) -> str:
        return self.user.get_username()


class ApiKey(Owned):
    member = models.ForeignKey(Member, models.PROTECT, related_name="keys")
    name = models.CharField(max_length=100)
    prefix = models.CharField(max_length=12, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    scopes = models.JSONField(
        default=list,
        blank=True,
        help_text="If not empty, the key works only where one of these is asked for.",
    )
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"{self.name} ({self.prefix}…)"


class Invite(Owned):
    role = models.CharField(max_length=10, choices=Role, default=Role.MEMBER)
    invited_by = models.ForeignKey(Member, models.PROTECT, null=True, related_name="+", editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    expires_at = models.DateTimeField(editable=False)

    def __str__(self) -> str:
        return f"For a new {self.role}"


class LoginLink(Record):
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()


class AuditEntry(Owned):
    actor = models.TextField()
    action = models.CharField(max_length=60)
    target = models.TextField()
    detail = models.JSONField(default=dict)

    class Meta:
        verbose_name_plural = "audit trail"

    def __str__(self) -> str:
        return f"{self.actor}: {self.action}"
