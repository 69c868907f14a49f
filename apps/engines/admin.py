from functools import partial
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from rest_framework.exceptions import ValidationError
from unfold.widgets import UnfoldAdminPasswordWidget, UnfoldAdminTextInputWidget

from apps.accounts.actors import Actor
from apps.accounts.admin_base import HistoryAdmin, admin_url
from apps.accounts.admin_forms import AskingAdmin, AskingForm
from apps.core.problems import as_problem
from apps.core.rest import checked
from apps.engines import api
from apps.engines.models import Engine, ModelConnection
from apps.engines.survey import describe

_text = partial(forms.CharField, required=False, widget=UnfoldAdminTextInputWidget)


@admin.register(Engine)
class EngineAdmin(HistoryAdmin):
    list_display = fields = ["name", "command", "connection", "organization"]


class ConnectionForm(AskingForm):
    provider = _text(
        required=True, help_text="anthropic, openai, google, ollama, or your own name for an OpenAI-compatible server."
    )
    key = _text(
        widget=UnfoldAdminPasswordWidget({"autocomplete": "new-password"}),
        help_text="It is tried with one small call, replaces the provider's earlier key, and is never shown again.",
    )
    base_url = _text(label="Base URL", help_text="Needed for any provider but the four named.")
    model = _text(help_text="For runs that name no model. Without one, the provider's usual one.")
    engine = _text(help_text="It becomes the default. Without one, the provider's own.")


@admin.register(ModelConnection)
class ModelConnectionAdmin(AskingAdmin):
    list_display = fields = ["provider", "base_url", "model", "engine", "organization"]
    actions = ["remove"]
    asking, asks_to = ConnectionForm, "Connect a provider"

    def create(self, request: HttpRequest, actor: Actor, **given: Any) -> HttpResponse:
        from apps.engines.connections import connect  # It brings httpx, which a restart should not wait for.

        try:
            asked = checked(api.ConnectionSerializer, {name: value for name, value in given.items() if value})
        except ValidationError as error:
            raise as_problem(error) from None
        made = connect(actor, **asked)
        messages.success(request, f"Runs now use {made.engine} with {made.model}, unless they name another.")
        if problem := describe(made.organization, made.engine, [])["problem"]:
            messages.warning(request, problem)
        return HttpResponseRedirect(admin_url(made))

    @admin.action(description="Remove")
    def remove(self, request: HttpRequest, connections: QuerySet[ModelConnection]) -> None:
        self.act(request, connections, partial(api.remove, action="connection.removed"), "Removed")
