import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import apps.core.ids
import apps.repos.validators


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
            name="Environment",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("name", models.SlugField(db_index=False, max_length=60)),
                (
                    "setup",
                    models.TextField(blank=True, help_text="Run once for each thread with bash -e, after the clone."),
                ),
                (
                    "variables",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        help_text="For set-up, the engine and verify. $PATH and $HOME in a value are filled in.",
                        validators=[apps.repos.validators.check_variables],
                    ),
                ),
                (
                    "secrets",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Secrets that only set-up sees.",
                        validators=[apps.repos.validators.check_names],
                    ),
                ),
                (
                    "folders",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Approved folders of the server, shown read-only at the same path.",
                        validators=[apps.repos.validators.check_folders],
                    ),
                ),
                (
                    "lock_files",
                    models.JSONField(
                        blank=True,
                        default=list,
                        help_text="Patterns of files whose change means a new set-up, besides the usual lock files.",
                        validators=[apps.repos.validators.check_lock_files],
                    ),
                ),
                ("image", models.CharField(blank=True, help_text="For providers that run containers.", max_length=300)),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.organization"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="GitCredential",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("host", models.CharField(help_text="Such as github.com, or git.example.com:8443.", max_length=255)),
                (
                    "username",
                    models.CharField(default="x-access-token", help_text="GitHub takes any name.", max_length=200),
                ),
                ("encrypted_token", models.TextField(editable=False)),
                (
                    "api_url",
                    models.CharField(
                        blank=True,
                        help_text="For pull requests, if it is not where GitHub has it.",
                        max_length=500,
                        verbose_name="API URL",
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
            name="PullRequest",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("repository", models.TextField(help_text="Its address.")),
                ("branch", models.TextField()),
                ("number", models.PositiveBigIntegerField()),
                ("url", models.TextField(verbose_name="URL")),
                (
                    "organization",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.organization"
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
            ],
        ),
        migrations.CreateModel(
            name="SetupCache",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("key", models.CharField(max_length=64)),
                (
                    "blob",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="artifacts.blob"
                    ),
                ),
                (
                    "environment",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="caches", to="repos.environment"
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
            name="Diff",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "of_run",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="artifacts.blob"
                    ),
                ),
                (
                    "of_thread",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, related_name="+", to="artifacts.blob"
                    ),
                ),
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
            ],
            options={
                "indexes": [models.Index(fields=["thread", "id"], name="diff_by_thread")],
                "constraints": [models.UniqueConstraint(fields=("run",), name="one_diff_per_run")],
            },
        ),
        migrations.AddConstraint(
            model_name="environment",
            constraint=models.UniqueConstraint(fields=("organization", "name"), name="one_environment_per_name"),
        ),
        migrations.AddConstraint(
            model_name="gitcredential",
            constraint=models.UniqueConstraint(fields=("organization", "host"), name="one_credential_per_host"),
        ),
        migrations.AddConstraint(
            model_name="pullrequest",
            constraint=models.UniqueConstraint(fields=("thread", "repository"), name="one_pull_request_each"),
        ),
        migrations.AddConstraint(
            model_name="setupcache",
            constraint=models.UniqueConstraint(fields=("environment", "key"), name="one_cache_per_key"),
        ),
    ]
