from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join
from unfold.widgets import UnfoldAdminCheckboxSelectMultipleWidget

from apps.accounts.actors import Actor
from apps.accounts.admin_base import HistoryAdmin, SettingsAdmin
from apps.core.problems import Problem
from apps.webhooks import edit
from apps.webhooks.models import EVENTS, Delivery, Webhook


def _show_secret(request: HttpRequest, webhook: Webhook, secret: str) -> None:
    messages.warning(request, f"The signing secret for {webhook}, which is not shown again: {secret}")


class WebhookForm(forms.ModelForm[Webhook]):
    events = forms.MultipleChoiceField(
        choices=[(name, name) for name in EVENTS], widget=UnfoldAdminCheckboxSelectMultipleWidget, initial=EVENTS
    )

    def clean(self) -> None:
        super().clean()
        try:
            if "url" in self.changed_data and not self.errors:
                edit.check_url(self.cleaned_data["url"])
            if "organization" in self.cleaned_data:
                edit.check_room(Webhook(organization=self.cleaned_data["organization"]))
        except Problem as problem:
            self.add_error("url", problem.detail.removeprefix("url: "))


@admin.register(Webhook)
class WebhookAdmin(SettingsAdmin):
    form = WebhookForm
    list_display = ["__str__", "events", "enabled", "log"]
    actions = ["ping", "rotate"]

    def log(self, webhook: Webhook) -> str:
        return format_html('<a href="/admin/webhooks/delivery/?webhook={}">Deliveries</a>', webhook.id)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["organization"] if obj else []

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Its log goes with it, although nobody may delete a delivery alone."""
        return [str(each) for each in objs], {"webhooks": len(objs)}, set(), []

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if not change:
            _show_secret(request, obj, edit.new_secret(obj))
        super().save_model(request, obj, form, change)

    @admin.action(description="Send a test event")
    def ping(self, request: HttpRequest, webhooks: QuerySet[Webhook]) -> None:
        self.act(request, webhooks, edit.ping, "Queued")

    @admin.action(description="Replace the signing secret")
    def rotate(self, request: HttpRequest, webhooks: QuerySet[Webhook]) -> None:
        def replace(actor: Actor, webhook: Webhook) -> None:
            _show_secret(request, webhook, edit.rotate(actor, webhook))

        self.act(request, webhooks, replace, "Replaced")


@admin.register(Delivery)
class DeliveryAdmin(HistoryAdmin):
    list_display = ["created_at", "event", "webhook", "status", "tries", "last_answer"]
    list_filter = ["status"]
    list_select_related = ["webhook"]
    fields = ["id", "webhook", "event", "status", "created_at", "answers", "body"]
    actions = ["redeliver"]

    def last_answer(self, delivery: Delivery) -> str:
        return "".join(_answer(entry)[:100] for entry in delivery.log[-1:])

    def answers(self, delivery: Delivery) -> str:
        rows = ((entry["at"][:19].replace("T", " "), entry["seconds"], _answer(entry)) for entry in delivery.log)
        return format_html_join("", "<p>{} UTC, {} s: {}</p>", rows)

    @admin.action(description="Deliver again")
    def redeliver(self, request: HttpRequest, deliveries: QuerySet[Delivery]) -> None:
        self.act(request, deliveries, edit.redeliver, "Queued")


def _answer(entry: dict[str, Any]) -> str:
    return f"{entry['status'] or ''} {entry['detail']}".strip()
