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
            name="Engine",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("name", models.SlugField(db_index=False, max_length=60)),
                ("command", models.JSONField(help_text="The program and its arguments, as a list.")),
                ("env", models.JSONField(blank=True, default=dict)),
                (
                    "connection",
                    models.SlugField(
                        blank=True,
                        db_index=False,
                        help_text="The provider that it may call through the relay.",
                        max_length=60,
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
                "constraints": [models.UniqueConstraint(fields=("organization", "name"), name="one_engine_per_name")],
            },
        ),
        migrations.CreateModel(
            name="ModelConnection",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("provider", models.SlugField(db_index=False, max_length=60)),
                ("base_url", models.CharField(max_length=500)),
                ("encrypted_key", models.TextField(editable=False)),
                ("model", models.CharField(help_text="For runs that name no model.", max_length=200)),
                ("engine", models.CharField(help_text="This engine prefers it to other connections.", max_length=60)),
                (
                    "retry_seconds",
                    models.PositiveIntegerField(default=180, help_text="How long a run waits out a 429 or a 5xx."),
                ),
                (
                    "private",
                    models.BooleanField(
                        default=False, help_text="A superuser made it, so it may be a private address."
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
                "constraints": [models.UniqueConstraint(fields=("organization", "provider"), name="one_connection")],
            },
        ),
    ]
