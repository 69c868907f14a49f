import django.contrib.postgres.indexes
import django.contrib.postgres.search
import django.db.models.deletion
import django.db.models.expressions
import django.db.models.functions.text
import django.utils.timezone
from django.db import migrations, models

import apps.core.ids
import apps.memory.folding


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Memory",
            fields=[
                (
                    "id",
                    models.UUIDField(default=apps.core.ids.new_id, editable=False, primary_key=True, serialize=False),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("text", models.TextField(max_length=4000)),
                ("folded", apps.memory.folding.FoldedText(editable=False)),
                ("creator", models.TextField(editable=False)),
                (
                    "run_id",
                    models.UUIDField(editable=False, help_text="The run that remembered it, if one did.", null=True),
                ),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                (
                    "words",
                    models.GeneratedField(
                        db_persist=True,
                        expression=django.db.models.expressions.RawSQL(
                            "to_tsvector('english', folded) || array_to_tsvector(ARRAY['@' || coalesce(member_id, organization_id)::text])",
                            [],
                            django.contrib.postgres.search.SearchVectorField(),
                        ),
                        output_field=django.contrib.postgres.search.SearchVectorField(),
                    ),
                ),
                (
                    "member",
                    models.ForeignKey(
                        editable=False,
                        help_text="Whose it is, if personal.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="accounts.member",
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
                "verbose_name_plural": "memories",
                "indexes": [
                    django.contrib.postgres.indexes.GinIndex(fastupdate=False, fields=["words"], name="memory_words"),
                    models.Index(fields=["organization", "id"], name="memory_by_organization"),
                ],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("organization"),
                        django.db.models.functions.text.MD5("text"),
                        models.F("member"),
                        name="remembered_once",
                        nulls_distinct=False,
                    )
                ],
            },
        ),
    ]
