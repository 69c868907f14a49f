import django.contrib.postgres.indexes
import django.db.models.deletion
import django.utils.timezone
import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models

import apps.core.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("events", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="FrameBlock",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "run_id", "first", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("run_id", models.UUIDField()),
                ("first", models.BigIntegerField()),
                ("last", models.BigIntegerField()),
                ("lines", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "position",
                    models.BigIntegerField(help_text="The cursor of its run.accepted. Runs start in this order."),
                ),
                ("creator", models.TextField()),
                ("lane", models.UUIDField(help_text="The key, or else the member, whose share of capacity it uses.")),
                ("prompt", models.TextField()),
                ("settings", models.JSONField(help_text="The request, with what it inherited and the defaults.")),
                ("metadata", models.JSONField()),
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
                (
                    "waiting_on",
                    models.CharField(
                        choices=[
                            ("thread", "Thread"),
                            ("capacity", "Capacity"),
                            ("approval", "Approval"),
                            ("tool", "Tool"),
                            ("children", "Children"),
                            ("reconcile", "Reconcile"),
                            ("disk", "Disk"),
                        ],
                        max_length=10,
                        null=True,
                    ),
                ),
                ("result", models.TextField(null=True)),
                ("failure", models.JSONField(null=True)),
                ("usage", models.JSONField(default=dict)),
                ("pull_request_url", models.TextField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("sealed_at", models.DateTimeField(null=True)),
                ("cancel_requested_at", models.DateTimeField(null=True)),
                ("sandbox_id", models.UUIDField(help_text="The one generation that may execute it.", null=True)),
                ("dispatches", models.PositiveSmallIntegerField(default=0)),
                (
                    "watermark",
                    models.BigIntegerField(default=0, help_text="The last frame that is stored and translated."),
                ),
                ("seal_frame", models.BigIntegerField(null=True)),
                ("translator", models.JSONField(default=dict, help_text="The translator's state at the watermark.")),
                ("first_cursor", models.BigIntegerField(help_text="Its output comes after this cursor.", null=True)),
                (
                    "last_cursor",
                    models.BigIntegerField(help_text="Once it has ended, it has no event after this.", null=True),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Transcript",
            fields=[
                ("run_id", models.UUIDField(primary_key=True, serialize=False)),
                ("cursor", models.BigIntegerField()),
                ("items", models.TextField(help_text="JSON")),
                ("truncated", models.BooleanField()),
            ],
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="frameblock",
            trigger=pgtrigger.compiler.Trigger(
                name="frames_never_change",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="87a0555b145612952f09fbd713b8738d0f261a1a",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_frames_never_change_d6038",
                    table="runs_frameblock",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="frameblock",
            trigger=pgtrigger.compiler.Trigger(
                name="frames_never_truncate",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'Stored frames cannot be truncated';",
                    hash="8ede3b4b9864bc964b0b0597ea814fbb50ab10d1",
                    level="STATEMENT",
                    operation="TRUNCATE",
                    pgid="pgtrigger_frames_never_truncate_9b524",
                    table="runs_frameblock",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="member",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="accounts.member",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="organization",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="accounts.organization",
            ),
        ),
        migrations.AddField(
            model_name="run",
            name="thread",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="runs",
                to="events.thread",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("status__in", ("queued", "running"))),
                fields=["thread", "position"],
                name="run_open",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("waiting_on", "capacity")), fields=["lane", "id"], name="run_wants_capacity"
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(condition=models.Q(("waiting_on", "disk")), fields=["id"], name="run_wants_disk"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(fields=["organization", "id"], name="run_by_organization"),
        ),
        migrations.AddIndex(
            model_name="run",
            index=models.Index(
                condition=models.Q(("status", "completed"), _negated=True),
                fields=["organization", "status", "id"],
                name="run_by_status",
            ),
        ),
        migrations.AddIndex(
            model_name="run",
            index=django.contrib.postgres.indexes.GinIndex(
                condition=models.Q(("metadata", {}), _negated=True),
                fields=["metadata"],
                name="run_metadata",
                opclasses=["jsonb_path_ops"],
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(fields=("thread", "position"), name="run_order"),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status", "running")), fields=("thread",), name="one_run_in_flight"
            ),
        ),
        migrations.AddConstraint(
            model_name="run",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("finished_at", None), ("status__in", ("queued", "running"))),
                    models.Q(
                        models.Q(("status__in", ("queued", "running")), _negated=True),
                        models.Q(("finished_at", None), _negated=True),
                    ),
                    _connector="OR",
                ),
                name="ended_runs_have_a_time",
            ),
        ),
    ]
