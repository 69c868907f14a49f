import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import apps.core.ids


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Release",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("machine", models.TextField()),
                ("source", models.TextField(help_text="The repository that it was built from.")),
                ("commit", models.CharField(max_length=64)),
                ("tree", models.CharField(max_length=64, verbose_name="tree hash")),
                ("subject", models.TextField(blank=True)),
                ("shipped_by", models.TextField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("building", "Building"),
                            ("proving", "Proving"),
                            ("on trial", "On Trial"),
                            ("active", "Active"),
                            ("replaced", "Replaced"),
                            ("refused", "Refused"),
                            ("rolled back", "Rolled Back"),
                        ],
                        default="building",
                        max_length=12,
                    ),
                ),
                ("reason", models.TextField(blank=True, help_text="Why it was refused or rolled back.")),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="CaseResult",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("column", models.CharField(help_text="An engine, or the stage that ran it.", max_length=80)),
                ("case", models.CharField(max_length=80)),
                ("passed", models.BooleanField()),
                ("seconds", models.FloatField()),
                ("log", models.TextField(blank=True)),
                (
                    "release",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="results", to="releases.release"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
