import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import apps.core.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("events", "0001_initial"),
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Approval",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("title", models.TextField()),
                (
                    "subject",
                    models.TextField(help_text="What an answer for the rest of the thread covers, such as edit."),
                ),
                ("detail", models.TextField(blank=True, help_text="The whole command, input or change.")),
                ("tool_id", models.TextField(blank=True)),
                (
                    "payload",
                    models.JSONField(default=dict, help_text="For whatever asked, when it hears the decision."),
                ),
                ("expires_at", models.DateTimeField()),
                ("decision", models.CharField(choices=[("allow", "Allow"), ("deny", "Deny")], max_length=5, null=True)),
                (
                    "scope",
                    models.CharField(choices=[("once", "Once"), ("thread", "Thread")], default="once", max_length=6),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("answered", "Answered"),
                            ("standing", "Standing"),
                            ("expired", "Expired"),
                            ("policy", "Policy"),
                            ("run_ended", "Run Ended"),
                        ],
                        max_length=10,
                        null=True,
                    ),
                ),
                ("decided_by", models.TextField(null=True)),
                ("resolved_at", models.DateTimeField(null=True)),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.organization"
                    ),
                ),
                (
                    "run",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
                (
                    "thread",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="events.thread",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(condition=models.Q(("decision", None)), fields=["expires_at"], name="approval_pending")
                ],
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("decision", None), ("resolved_at", None)),
                            models.Q(("decision__isnull", False), ("resolved_at__isnull", False)),
                            _connector="OR",
                        ),
                        name="decisions_have_a_time",
                    )
                ],
            },
        ),
    ]
