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
            name="Replica",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "machine", "url", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("machine", models.TextField(help_text="Whose sandboxes it starts.")),
                ("url", models.TextField(help_text="Where keepers reach it.")),
                ("host", models.TextField(help_text="Replicas with the same host share its loopback.")),
                ("has_space", models.BooleanField(help_text="Its disk is above the free-space floor.")),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Workspace",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("machine", models.TextField(help_text="Where it is, and so where the thread's sandboxes must run.")),
                (
                    "abandoned",
                    models.BooleanField(
                        default=False, help_text="It is never used again: something may still run in it."
                    ),
                ),
                (
                    "discarded",
                    models.BooleanField(
                        default=False, help_text="Its machine is to remove its files, and then this row."
                    ),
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
                (
                    "thread",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="workspaces",
                        to="events.thread",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Sandbox",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("machine", models.TextField()),
                ("member_id", models.UUIDField(null=True)),
                ("lane", models.UUIDField()),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("starting", "Starting"),
                            ("live", "Live"),
                            ("adopting", "Adopting"),
                            ("saving", "Saving"),
                            ("stopping", "Stopping"),
                            ("ended", "Ended"),
                        ],
                        default="starting",
                        max_length=10,
                    ),
                ),
                ("reason", models.TextField(blank=True, help_text="Why it is stopping, or ended.")),
                ("image", models.TextField(blank=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("cleared", models.BooleanField(default=False, help_text="Its machine has removed what it left.")),
                (
                    "linked_at",
                    models.DateTimeField(help_text="When it first dialled in. No prompt came before.", null=True),
                ),
                ("link_id", models.UUIDField(help_text="Its present connection.", null=True)),
                ("next_probe_at", models.DateTimeField(help_text="A live link keeps this in the future.")),
                ("last_probe_at", models.DateTimeField(null=True)),
                (
                    "unanswered_since",
                    models.DateTimeField(help_text="The recovery deadline counts from here.", null=True),
                ),
                ("probes", models.PositiveIntegerField(default=0)),
                ("replays", models.PositiveSmallIntegerField(default=0)),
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
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="sandboxes.workspace",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "sandboxes",
            },
        ),
        migrations.CreateModel(
            name="GatewayCall",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("number", models.PositiveIntegerField()),
                ("name", models.TextField()),
                ("arguments", models.JSONField()),
                ("performed", models.BooleanField(default=False)),
                ("answer", models.JSONField(null=True)),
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
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("run", "number"), name="one_call_per_number")],
            },
        ),
        migrations.AddIndex(
            model_name="workspace",
            index=models.Index(fields=["thread"], name="workspace_by_thread"),
        ),
        migrations.AddIndex(
            model_name="workspace",
            index=models.Index(condition=models.Q(("discarded", True)), fields=["machine"], name="workspace_to_remove"),
        ),
        migrations.AddConstraint(
            model_name="workspace",
            constraint=models.UniqueConstraint(
                condition=models.Q(("abandoned", False)), fields=("thread",), name="one_workspace"
            ),
        ),
        migrations.AddIndex(
            model_name="sandbox",
            index=models.Index(fields=["workspace"], name="sandbox_by_workspace"),
        ),
        migrations.AddIndex(
            model_name="sandbox",
            index=models.Index(
                condition=models.Q(("cleared", False), ("state", "ended")), fields=["machine"], name="sandbox_to_clear"
            ),
        ),
        migrations.AddConstraint(
            model_name="sandbox",
            constraint=models.UniqueConstraint(
                condition=models.Q(("state__in", ("starting", "live", "adopting", "saving", "stopping"))),
                fields=("thread",),
                name="one_sandbox",
            ),
        ),
    ]
