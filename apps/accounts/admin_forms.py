"""Admin pages that make a row by calling the function that the API calls, and not by saving a model form."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from unfold.widgets import UnfoldAdminSelectWidget

from apps.accounts.actors import Actor
from apps.accounts.admin_base import HistoryAdmin, is_operator, operator, scoped, signed_in
from apps.accounts.models import Organization
from apps.core.problems import Problem


class AskingForm(forms.Form):
    organization = forms.ModelChoiceField(Organization.objects.none(), empty_label=None, widget=UnfoldAdminSelectWidget)


class AskingAdmin(HistoryAdmin):
    """Its add page shows the form `asking`, and gives the answers to `create`."""

    asking: type[AskingForm]
    asks_to: str

    def create(self, request: HttpRequest, actor: Actor, **given: Any) -> HttpResponse:
        raise NotImplementedError

    def has_add_permission(self, request: HttpRequest) -> bool:
        return is_operator(request)

    def add_view(self, request: HttpRequest, form_url: str = "", extra_context: Any = None) -> HttpResponse:
        actor = signed_in(request)
        form: Any = self.asking(request.POST or None, initial={"organization": actor and actor.organization_id})
        form.fields["organization"].queryset = scoped(request, Organization.objects.order_by("name"), "id")
        if form.is_valid():
            given = dict(form.cleaned_data)
            try:
                return self.create(request, operator(request, given.pop("organization").id), **given)
            except Problem as problem:
                form.add_error(None, problem.detail)
        return self._page(request, form=form)

    def show_once(self, request: HttpRequest, remark: str, secret: str) -> HttpResponse:
        """Not as a message, which would pass through a cookie."""
        return self._page(request, remark=remark, secret=secret)

    def _page(self, request: HttpRequest, **context: Any) -> HttpResponse:
        frame = {**self.admin_site.each_context(request), "title": self.asks_to, "opts": self.opts}
        return TemplateResponse(request, "admin/asking.html", frame | context)
