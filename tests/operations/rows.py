"""A row of any model, so that tests of the admin cover pages that are added later."""

import uuid

from django.utils import timezone

from apps.accounts.models import Organization

VALUES = {
    "BooleanField": lambda: False,
    "DateTimeField": timezone.now,
    "DateField": lambda: timezone.now().date(),
    "JSONField": dict,
    "UUIDField": uuid.uuid4,
    "BinaryField": bytes,
    "ArrayField": list,
    "FloatField": lambda: 1.0,
}
#: What a field's type does not say.
PARTICULAR = {
    "runs.Run": {"settings": {"engine": "shell"}},
    "events.Thread": {"settings": {"engine": "shell"}},
    "schedules.Schedule": {"cron": "0 9 * * *"},
}


def make_row(model, organization):
    if model is Organization:
        return organization
    needed = [f for f in model._meta.concrete_fields if not (f.null or f.has_default() or f.auto_created)]
    values = {field.name: _value(field, organization) for field in needed}
    return model.objects.create(**values | PARTICULAR.get(model._meta.label, {}))


def _value(field, organization):
    kind = field.get_internal_type()
    if field.is_relation:
        return make_row(field.related_model, organization)
    if field.name == "organization_id":
        return organization.id
    if field.choices:
        return field.choices[0][0]
    if "Integer" in kind:
        return 1
    return VALUES[kind]() if kind in VALUES else f"x{uuid.uuid4().hex}"[: field.max_length]
