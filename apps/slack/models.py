import re

from django.core.validators import RegexValidator
from django.db import models
from django.db.models import Q

from apps.accounts.models import Member, Owned

CHANNEL_ID = re.compile(r"^[CGD][A-Z0-9]{2,20}\Z")


class Workspace(Owned):
    """An organization's Slack app. Disconnecting empties its tokens and keeps the row."""

    team_id = models.CharField(max_length=30, editable=False)
    team_name = models.TextField(editable=False)
    bot_user_id = models.CharField(max_length=30, editable=False)
    encrypted_bot_token = models.TextField(editable=False)
    encrypted_signing_secret = models.TextField(editable=False)
    encrypted_app_token = models.TextField(editable=False)
    last_error = models.TextField(editable=False)
    last_error_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        verbose_name = "Slack workspace"
        constraints = [models.UniqueConstraint(fields=["organization"], name="one_slack_workspace")]

    def __str__(self) -> str:
        return self.team_name

    @property
    def connected(self) -> bool:
        return bool(self.encrypted_bot_token)

    @property
    def socket_mode(self) -> bool:
        return bool(self.encrypted_app_token)


class Channel(Owned):
    """What threads that start in one Slack channel begin with."""

    channel_id = models.CharField(
        "channel ID",
        max_length=30,
        validators=[RegexValidator(CHANNEL_ID, "Give the ID at the foot of the channel's details, such as C0123ABCD.")],
    )
    engine = models.CharField(max_length=60, blank=True)
    repository = models.CharField(max_length=500, blank=True)
    options = models.JSONField(default=dict, blank=True, help_text="Other fields of a run request, as JSON.")

    class Meta:
        verbose_name = "Slack channel"
        constraints = [models.UniqueConstraint(fields=["organization", "channel_id"], name="one_row_per_channel")]

    def __str__(self) -> str:
        return self.channel_id

    @property
    def defaults(self) -> dict[str, object]:
        named = {"engine": self.engine, "repos": self.repository and [{"url": self.repository}]}
        return (self.options or {}) | {name: value for name, value in named.items() if value}


class Link(Owned):
    """A Slack user who acts as a member."""

    slack_user_id = models.CharField(
        "Slack user ID",
        max_length=30,
        validators=[RegexValidator(r"^[UW][A-Z0-9]{2,20}\Z", "Give the profile's member ID, such as U0123ABCD.")],
    )
    member = models.ForeignKey(Member, models.CASCADE, related_name="+")

    class Meta:
        verbose_name = "Slack user"
        constraints = [models.UniqueConstraint(fields=["organization", "slack_user_id"], name="one_member_per_user")]

    def __str__(self) -> str:
        return f"{self.slack_user_id} as {self.member}"


class Conversation(Owned):
    """A Slack thread, and the thread that replies in it continue."""

    lane = models.TextField(help_text="The channel as it was given: an ID or a #name.")
    channel_id = models.CharField(max_length=30, help_text="Empty until a #name has been looked up.")
    root_ts = models.CharField(max_length=30, help_text="Empty until our own first message is posted.")
    thread_id = models.UUIDField(null=True, db_index=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["organization", "channel_id", "root_ts"], condition=~Q(root_ts=""), name="one_conversation"
            )
        ]

    def __str__(self) -> str:
        return self.lane


class Post(Owned):
    """One message of ours. Slack has no idempotency keys, so this row is how a message is posted only once."""

    class Kind(models.TextChoices):
        STATUS = "status"
        APPROVAL = "approval"
        TEXT = "text"

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="posts", verbose_name="channel")
    kind = models.CharField(max_length=10, choices=Kind)
    run_id = models.UUIDField(null=True, db_index=True)
    approval_id = models.UUIDField(null=True)
    root = models.BooleanField(default=False, help_text="It opens its Slack thread.")
    ts = models.CharField(max_length=30, help_text="Slack's id for it, once that is known.")
    unsure_until = models.DateTimeField(null=True, help_text="A try had no clear answer, and may land until then.")
    shown = models.CharField(max_length=64, help_text="A digest of what it says in Slack.")
    error = models.TextField()

    class Meta:
        verbose_name = "Slack post"

    def __str__(self) -> str:
        return f"{self.kind} in {self.conversation}"


class Mark(Owned):
    """A fact that expires: a message was heard, a note was sent, or Slack is to be left in peace."""

    key = models.TextField()
    until = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "key"], name="one_mark")]
