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
    ]

    operations = [
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "thread_id", "cursor", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("thread_id", models.UUIDField()),
                ("cursor", models.BigIntegerField()),
                ("run_id", models.UUIDField()),
                ("kind", models.TextField()),
                ("body", models.TextField(help_text="The event as JSON, byte for byte as every reader gets it.")),
            ],
        ),
        migrations.CreateModel(
            name="Thread",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("title", models.CharField(max_length=120)),
                ("creator", models.TextField()),
                ("settings", models.JSONField(help_text="What a reply inherits.")),
                ("cursor", models.BigIntegerField(default=0, help_text="The number of its last event.")),
                (
                    "status",
                    models.CharField(default="queued", help_text="That of its current or last run.", max_length=10),
                ),
                ("sandbox_id", models.UUIDField(help_text="The generation that takes its next run.", null=True)),
                (
                    "active_at",
                    models.DateTimeField(default=django.utils.timezone.now, help_text="When a run last came or ended."),
                ),
            ],
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="event",
            trigger=pgtrigger.compiler.Trigger(
                name="events_never_change",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="6bc0ca9f7f58b79c93bad80f787c68ccc2f99f0d",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_events_never_change_0997b",
                    table="events_event",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="event",
            trigger=pgtrigger.compiler.Trigger(
                name="events_never_truncate",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'Stored events cannot be truncated';",
                    hash="d4e5a130d33b00a8295bd631d5f759d903e76893",
                    level="STATEMENT",
                    operation="TRUNCATE",
                    pgid="pgtrigger_events_never_truncate_8f281",
                    table="events_event",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddField(
            model_name="thread",
            name="organization",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                related_name="+",
                to="accounts.organization",
            ),
        ),
        migrations.AddIndex(
            model_name="thread",
            index=models.Index(fields=["organization", "active_at"], name="thread_by_activity"),
        ),
    ]
