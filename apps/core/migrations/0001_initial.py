import django.utils.timezone
from django.db import migrations, models

import apps.core.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Installation",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "oldest_code",
                    models.PositiveIntegerField(help_text="The lowest code level that this schema supports."),
                ),
                (
                    "epoch",
                    models.UUIDField(
                        default=apps.core.ids.new_id, help_text="Changes when stream cursors stop being valid."
                    ),
                ),
                (
                    "key_marks",
                    models.JSONField(default=dict, help_text="A digest of each key that replicas must share."),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Process",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("pid", models.PositiveIntegerField()),
                ("restarts", models.PositiveIntegerField()),
                ("seen_at", models.DateTimeField()),
            ],
            options={
                "verbose_name_plural": "processes",
            },
        ),
        migrations.CreateModel(
            name="OutboxRow",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("organization_id", models.UUIDField()),
                ("kind", models.CharField(max_length=60)),
                (
                    "lane",
                    models.TextField(
                        blank=True, help_text="Rows of one kind and lane are done in order, one at a time."
                    ),
                ),
                ("payload", models.JSONField()),
                ("attempts", models.PositiveIntegerField(default=0)),
                (
                    "next_try_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="While it is being done, its lease."
                    ),
                ),
                ("leased", models.BooleanField(default=False)),
                ("dead", models.BooleanField(default=False)),
                ("last_error", models.TextField(blank=True)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("dead", False)), fields=["kind", "next_try_at"], name="outbox_due"
                    ),
                    models.Index(
                        condition=models.Q(models.Q(("lane", ""), _negated=True), ("dead", False)),
                        fields=["kind", "lane", "id"],
                        name="outbox_lane",
                    ),
                    models.Index(
                        condition=models.Q(models.Q(("lane", ""), _negated=True), ("dead", False)),
                        fields=["kind", "lane", "next_try_at"],
                        name="outbox_lane_due",
                    ),
                    models.Index(condition=models.Q(("leased", True)), fields=["kind"], name="outbox_leased"),
                ],
            },
        ),
    ]
