import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import apps.core.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("artifacts", "0001_initial"),
        ("events", "0001_initial"),
        ("runs", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Child",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("parent_id", models.UUIDField(db_index=True)),
                ("parent_thread_id", models.UUIDField()),
                (
                    "lineage",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(),
                        help_text="The runs above it, from the first down to its parent.",
                        size=None,
                    ),
                ),
                ("title", models.CharField(max_length=120)),
                (
                    "held",
                    models.JSONField(help_text="What it takes of its parent's budget: all of its own, until it ends."),
                ),
                ("reported", models.BooleanField(default=False, help_text="Its parent has been told that it ended.")),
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
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.run",
                    ),
                ),
                (
                    "thread",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="events.thread",
                    ),
                ),
                (
                    "workspace",
                    models.ForeignKey(
                        help_text="The copy that it starts from, until it ends.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="artifacts.blob",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "children",
                "indexes": [
                    django.contrib.postgres.indexes.GinIndex(
                        fastupdate=False, fields=["lineage"], name="child_by_ancestor"
                    ),
                    models.Index(fields=["thread"], name="child_by_thread"),
                ],
            },
        ),
    ]
