from django.core.exceptions import ValidationError
from django.core.validators import RegexValidator
from django.db import models

from apps.accounts.models import Member, Owned
from apps.core.models import Record
from apps.events.models import Thread

SHORTEST, LONGEST_BYTES = 6, 32 * 1024
RESERVED = {"PATH", "HOME", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"}
variable_name = RegexValidator(r"^[A-Za-z_][A-Za-z0-9_]*\Z", "Use letters, digits and _, and no digit first.")


def not_reserved(name: str) -> None:
    if name.upper() in RESERVED:
        raise ValidationError(f"The sandbox sets {name} itself. Choose another name.")


def maskable(value: str) -> None:
    if len(value.strip()) < SHORTEST:
        raise ValidationError(f"A secret has at least {SHORTEST} characters. Masking a shorter one garbles output.")
    if len(value.encode()) > LONGEST_BYTES:
        raise ValidationError(f"A secret has at most {LONGEST_BYTES:,} bytes.")


class Secret(Owned):
    name = models.CharField(
        max_length=100, validators=[variable_name, not_reserved], help_text="The environment variable that runs get."
    )
    encrypted_value = models.TextField(editable=False)
    members = models.ManyToManyField(Member, blank=True, related_name="+", help_text="Who may use it, besides owners.")
    all_members = models.BooleanField(default=False, help_text="Every member may use it.")
    updated_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["organization", "name"], name="one_secret_per_name")]

    def __str__(self) -> str:
        return self.name


class Received(Record):
    """A value that a thread was given. It may be in the workspace for ever, so it outlives its secret."""

    thread = models.ForeignKey(Thread, models.CASCADE, related_name="+", db_constraint=False)
    encrypted_value = models.TextField()
