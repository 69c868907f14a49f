from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from unfold.widgets import UnfoldAdminTextareaWidget

from apps.accounts.actors import current_members
from apps.accounts.admin_base import SettingsAdmin, scoped
from apps.accounts.encryption import encrypt
from apps.vault.models import Secret, maskable


class WriteOnly(UnfoldAdminTextareaWidget):
    def format_value(self, value: Any) -> None:
        """Not even a form that comes back with an error shows it."""


class SecretForm(forms.ModelForm[Secret]):
    value = forms.CharField(
        widget=WriteOnly({"rows": 3, "autocomplete": "off", "spellcheck": "false"}),
        required=False,
        validators=[maskable],
        help_text="It is never shown again. Leave it empty to keep the present value.",
    )

    def clean(self) -> None:
        super().clean()
        given = self.cleaned_data
        if value := given.get("value"):
            # Browsers send CRLF, and ssh reads no key without its last line end.
            self.instance.encrypted_value = encrypt(value.replace("\r\n", "\n") + "\n" * ("\n" in value))
        elif not self.instance.encrypted_value and "value" not in self.errors:
            self.add_error("value", "A new secret needs a value.")
        if any(member.organization != given.get("organization") for member in given.get("members", ())):
            self.add_error("members", "Choose members of the secret's own organization.")


@admin.register(Secret)
class SecretAdmin(SettingsAdmin):
    form = SecretForm
    fields = ["organization", "name", "value", "all_members", "members"]
    list_display = ["name", "all_members", "updated_at"]
    filter_horizontal = ["members"]
    search_fields = ["name"]
    ordering = ("name",)

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        return super().formfield_for_manytomany(db_field, request, queryset=scoped(request, current_members()))
