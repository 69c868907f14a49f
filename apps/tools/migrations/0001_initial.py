import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import apps.core.ids
import apps.tools.models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Tool",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "name",
                    models.CharField(
                        max_length=48,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^[A-Za-z][A-Za-z0-9_-]{0,47}\\Z",
                                "A name is a letter and up to 47 letters, digits, _ and -.",
                            )
                        ],
                    ),
                ),
                ("description", models.TextField(blank=True, help_text="What agents read about it.", max_length=4000)),
                (
                    "input_schema",
                    models.JSONField(default=apps.tools.models.any_object, help_text="A JSON Schema for an object."),
                ),
                (
                    "requires_approval",
                    models.BooleanField(default=False, help_text="A person must allow each call by an agent."),
                ),
                (
                    "retry_count",
                    models.PositiveIntegerField(
                        default=2,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(100),
                        ],
                    ),
                ),
                (
                    "retry_policy",
                    models.CharField(
                        choices=[
                            ("fixed", "Fixed"),
                            ("linear_backoff", "Linear Backoff"),
                            ("exponential_backoff", "Exponential Backoff"),
                        ],
                        default="fixed",
                        max_length=20,
                    ),
                ),
                (
                    "retry_delay_seconds",
                    models.FloatField(
                        default=2,
                        help_text="The base of the wait before a retry.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(604800),
                        ],
                    ),
                ),
                (
                    "max_retry_delay_seconds",
                    models.FloatField(
                        default=3600,
                        help_text="The cap on that wait.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(604800),
                        ],
                    ),
                ),
                (
                    "retry_jitter_seconds",
                    models.FloatField(
                        default=0,
                        help_text="Up to this much is added at random, after the cap.",
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(604800),
                        ],
                    ),
                ),
                (
                    "poll_timeout_seconds",
                    models.FloatField(
                        default=300,
                        help_text="How long a task may be without any worker.",
                        validators=[
                            django.core.validators.MinValueValidator(0.1),
                            django.core.validators.MaxValueValidator(604800),
                        ],
                    ),
                ),
                (
                    "response_timeout_seconds",
                    models.FloatField(
                        default=60,
                        help_text="How long a worker may be silent. Heartbeats extend it.",
                        validators=[
                            django.core.validators.MinValueValidator(0.1),
                            django.core.validators.MaxValueValidator(604800),
                        ],
                    ),
                ),
                (
                    "timeout_seconds",
                    models.FloatField(
                        default=3600,
                        help_text="For one attempt.",
                        validators=[
                            django.core.validators.MinValueValidator(0.1),
                            django.core.validators.MaxValueValidator(604800),
                        ],
                    ),
                ),
                (
                    "total_timeout_seconds",
                    models.FloatField(
                        default=14400,
                        help_text="For all attempts, and the waits between them.",
                        validators=[
                            django.core.validators.MinValueValidator(0.1),
                            django.core.validators.MaxValueValidator(604800),
                        ],
                    ),
                ),
                (
                    "concurrency_limit",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Attempts running at once.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100000),
                        ],
                    ),
                ),
                (
                    "rate_limit",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Attempts started in any one period.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10000),
                        ],
                    ),
                ),
                (
                    "rate_period_seconds",
                    models.FloatField(
                        default=1,
                        help_text="That period.",
                        validators=[
                            django.core.validators.MinValueValidator(0.1),
                            django.core.validators.MaxValueValidator(604800),
                        ],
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
            name="Throttle",
            fields=[
                (
                    "tool",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="tools.tool",
                    ),
                ),
                ("starts", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="Poller",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("name", models.TextField(verbose_name="tool")),
                ("domain", models.TextField(blank=True)),
                ("worker", models.TextField()),
                (
                    "seen_at",
                    models.DateTimeField(help_text="Or its last heartbeat or report.", verbose_name="last poll"),
                ),
                (
                    "organization",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.organization",
                    ),
                ),
            ],
            options={
                "verbose_name": "worker",
                "constraints": [
                    models.UniqueConstraint(fields=("organization", "name", "domain", "worker"), name="one_poller")
                ],
            },
        ),
        migrations.CreateModel(
            name="Task",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("name", models.TextField(verbose_name="tool")),
                ("domain", models.TextField(blank=True)),
                ("creator", models.TextField()),
                ("key", models.TextField(blank=True, help_text="The caller's idempotency key.")),
                ("input", models.JSONField()),
                ("thread_id", models.UUIDField(null=True)),
                ("run_id", models.UUIDField(null=True)),
                ("call_id", models.UUIDField(help_text="The gateway call that waits for it.", null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("running", "Running"),
                            ("completed", "Completed"),
                            ("failed", "Failed"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="queued",
                        max_length=10,
                    ),
                ),
                ("output", models.JSONField(null=True)),
                ("failure", models.JSONField(null=True)),
                ("attempts", models.JSONField(default=list)),
                ("worker", models.TextField(blank=True, help_text="Who took its last attempt.")),
                ("pinned_to", models.TextField(blank=True, help_text="The only worker that may take it.")),
                ("stall", models.JSONField(null=True)),
                (
                    "ready_at",
                    models.DateTimeField(
                        help_text="From when a worker may take it. None before its approval.", null=True
                    ),
                ),
                ("heard_at", models.DateTimeField(help_text="Its attempt's start or last heartbeat.", null=True)),
                ("deadline", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField(help_text="When the monitor next looks at it.", null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                (
                    "organization",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.organization",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "queued")),
                        fields=["organization", "name", "domain", "ready_at"],
                        name="task_queue",
                    ),
                    models.Index(
                        condition=models.Q(("status", "running")),
                        fields=["organization", "name", "worker"],
                        name="task_running",
                    ),
                    models.Index(condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="task_due"),
                    models.Index(
                        condition=models.Q(("stall__isnull", False)),
                        fields=["organization", "name"],
                        name="task_stalled",
                    ),
                    models.Index(condition=models.Q(("run_id__isnull", False)), fields=["run_id"], name="task_by_run"),
                    models.Index(
                        condition=models.Q(("thread_id__isnull", False)), fields=["thread_id"], name="task_by_thread"
                    ),
                    models.Index(fields=["organization", "id"], name="task_by_organization"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("key", ""), _negated=True),
                        fields=("organization", "key"),
                        name="one_task_per_key",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(
                            models.Q(("finished_at", None), ("status__in", ("queued", "running"))),
                            models.Q(
                                models.Q(("status__in", ("queued", "running")), _negated=True),
                                models.Q(("finished_at", None), _negated=True),
                            ),
                            _connector="OR",
                        ),
                        name="ended_tasks_have_a_time",
                    ),
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="tool",
            constraint=models.UniqueConstraint(fields=("organization", "name"), name="one_tool_per_name"),
        ),
    ]
