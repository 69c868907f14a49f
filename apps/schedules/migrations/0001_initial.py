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
            name="Schedule",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("name", models.CharField(max_length=100)),
                ("cron", models.CharField(blank=True, max_length=200)),
                ("at", models.DateTimeField(null=True)),
                ("timezone", models.CharField(default="UTC", max_length=60)),
                ("run", models.JSONField(help_text="A POST /runs body.")),
                (
                    "same_thread",
                    models.BooleanField(default=False, help_text="Reply in one thread, and so keep one workspace."),
                ),
                (
                    "overlap",
                    models.CharField(
                        choices=[
                            ("skip", "Skip this time"),
                            ("enqueue", "Start when it ends"),
                            ("interrupt", "Stop it, then start"),
                        ],
                        default="skip",
                        max_length=10,
                    ),
                ),
                (
                    "catch_up",
                    models.CharField(
                        choices=[
                            ("latest", "Run once"),
                            ("none", "Wait for the next time"),
                            ("all", "Run each missed time"),
                        ],
                        default="latest",
                        max_length=10,
                    ),
                ),
                ("enabled", models.BooleanField(default=True)),
                ("pause_reason", models.TextField(blank=True, help_text="Why it paused itself.")),
                ("next_at", models.DateTimeField(help_text="Null while paused, and once no time is left.", null=True)),
                ("failures", models.PositiveIntegerField(default=0, help_text="In a row.")),
                (
                    "open_run_id",
                    models.UUIDField(help_text="Its last run, until that run's outcome has been counted.", null=True),
                ),
                ("thread_id", models.UUIDField(help_text="That of its last run.", null=True)),
                (
                    "member",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.member",
                        verbose_name="runs as",
                    ),
                ),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.organization"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Firing",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "key",
                    models.CharField(help_text="With the schedule's id, the run's idempotency key.", max_length=100),
                ),
                ("planned_at", models.DateTimeField()),
                ("manual", models.BooleanField(default=False)),
                (
                    "count",
                    models.PositiveIntegerField(default=1, help_text="The times missed in one outage share a row."),
                ),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("started", "Started"),
                            ("skipped", "Skipped"),
                            ("refused", "Refused"),
                        ],
                        default="waiting",
                        max_length=10,
                    ),
                ),
                ("reason", models.CharField(blank=True, max_length=60)),
                ("detail", models.TextField(blank=True)),
                ("run_id", models.UUIDField(db_index=True, null=True)),
                ("thread_id", models.UUIDField(null=True)),
                ("run_status", models.CharField(blank=True, help_text="How the run ended.", max_length=10)),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.organization"
                    ),
                ),
                (
                    "schedule",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="firings", to="schedules.schedule"
                    ),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="schedule",
            index=models.Index(fields=["next_at"], name="schedule_due"),
        ),
        migrations.AddConstraint(
            model_name="schedule",
            constraint=models.CheckConstraint(
                condition=models.Q(("cron", ""), ("at", None), _connector="XOR"), name="cron_or_one_time"
            ),
        ),
        migrations.AddConstraint(
            model_name="schedule",
            constraint=models.CheckConstraint(
                condition=models.Q(("enabled", True), ("next_at", None), _connector="OR"), name="paused_is_never_due"
            ),
        ),
        migrations.AddIndex(
            model_name="firing",
            index=models.Index(
                condition=models.Q(("outcome", "waiting")), fields=["schedule", "id"], name="firing_waiting"
            ),
        ),
        migrations.AddConstraint(
            model_name="firing",
            constraint=models.UniqueConstraint(fields=("schedule", "key"), name="one_firing_per_time"),
        ),
    ]
