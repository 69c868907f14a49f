from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import resolve, reverse
from unfold.sites import UnfoldAdminSite


class AdminSite(UnfoldAdminSite):
    """Open to superusers, and to owners, who see only their own organization."""

    index_title = "Overview"
    index_template = "operations/dashboard.html"

    def has_permission(self, request: HttpRequest) -> bool:
        from apps.accounts.admin_base import is_operator  # This module is imported before the models are.

        return is_operator(request)

    def password_change(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect("account")

    def logout(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return resolve(reverse("logout")).func(request)

    def login(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if request.user.is_authenticated and not self.has_permission(request):
            raise PermissionDenied
        return redirect_to_login(request.GET.get("next", "/admin/"))
