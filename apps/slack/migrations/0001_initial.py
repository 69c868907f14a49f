import re

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import apps.core.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Conversation",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("lane", models.TextField(help_text="The channel as it was given: an ID or a #name.")),
                ("channel_id", models.CharField(help_text="Empty until a #name has been looked up.", max_length=30)),
                ("root_ts", models.CharField(help_text="Empty until our own first message is posted.", max_length=30)),
                ("thread_id", models.UUIDField(db_index=True, null=True)),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.organization"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Link",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "slack_user_id",
                    models.CharField(
                        max_length=30,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[UW][A-Z0-9]{2,20}\\Z", "Give the profile's member ID, such as U0123ABCD."
                            )
                        ],
                        verbose_name="Slack user ID",
                    ),
                ),
                (
                    "member",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="accounts.member"
                    ),
                ),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.organization"
                    ),
                ),
            ],
            options={
                "verbose_name": "Slack user",
            },
        ),
        migrations.CreateModel(
            name="Mark",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("key", models.TextField()),
                ("until", models.DateTimeField()),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.organization"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Post",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "kind",
                    models.CharField(
                        choices=[("status", "Status"), ("approval", "Approval"), ("text", "Text")], max_length=10
                    ),
                ),
                ("run_id", models.UUIDField(db_index=True, null=True)),
                ("approval_id", models.UUIDField(null=True)),
                ("root", models.BooleanField(default=False, help_text="It opens its Slack thread.")),
                ("ts", models.CharField(help_text="Slack's id for it, once that is known.", max_length=30)),
                (
                    "unsure_until",
                    models.DateTimeField(help_text="A try had no clear answer, and may land until then.", null=True),
                ),
                ("shown", models.CharField(help_text="A digest of what it says in Slack.", max_length=64)),
                ("error", models.TextField()),
                (
                    "conversation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="posts",
                        to="slack.conversation",
                        verbose_name="channel",
                    ),
                ),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.organization"
                    ),
                ),
            ],
            options={
                "verbose_name": "Slack post",
            },
        ),
        migrations.CreateModel(
            name="Workspace",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("team_id", models.CharField(editable=False, max_length=30)),
                ("team_name", models.TextField(editable=False)),
                ("bot_user_id", models.CharField(editable=False, max_length=30)),
                ("encrypted_bot_token", models.TextField(editable=False)),
                ("encrypted_signing_secret", models.TextField(editable=False)),
                ("encrypted_app_token", models.TextField(editable=False)),
                ("last_error", models.TextField(editable=False)),
                ("last_error_at", models.DateTimeField(editable=False, null=True)),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.organization"
                    ),
                ),
            ],
            options={
                "verbose_name": "Slack workspace",
            },
        ),
        migrations.CreateModel(
            name="Channel",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "channel_id",
                    models.CharField(
                        max_length=30,
                        validators=[
                            django.core.validators.RegexValidator(
                                re.compile("^[CGD][A-Z0-9]{2,20}\\Z"),
                                "Give the ID at the foot of the channel's details, such as C0123ABCD.",
                            )
                        ],
                        verbose_name="channel ID",
                    ),
                ),
                ("engine", models.CharField(blank=True, max_length=60)),
                ("repository", models.CharField(blank=True, max_length=500)),
                (
                    "options",
                    models.JSONField(blank=True, default=dict, help_text="Other fields of a run request, as JSON."),
                ),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.organization"
                    ),
                ),
            ],
            options={
                "verbose_name": "Slack channel",
                "constraints": [
                    models.UniqueConstraint(fields=("organization", "channel_id"), name="one_row_per_channel")
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="conversation",
            constraint=models.UniqueConstraint(
                condition=models.Q(("root_ts", ""), _negated=True),
                fields=("organization", "channel_id", "root_ts"),
                name="one_conversation",
            ),
        ),
        migrations.AddConstraint(
            model_name="link",
            constraint=models.UniqueConstraint(fields=("organization", "slack_user_id"), name="one_member_per_user"),
        ),
        migrations.AddConstraint(
            model_name="mark",
            constraint=models.UniqueConstraint(fields=("organization", "key"), name="one_mark"),
        ),
        migrations.AddConstraint(
            model_name="workspace",
            constraint=models.UniqueConstraint(fields=("organization",), name="one_slack_workspace"),
        ),
    ]
