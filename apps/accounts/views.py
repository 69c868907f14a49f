"""The pages for getting in: passwords, one-time links and invitations."""

from typing import Any, cast

from django.contrib import auth, messages
from django.contrib.auth import forms, views
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme

from apps.accounts import membership
from apps.accounts.actors import current_members
from apps.accounts.models import Invite, LoginLink
from apps.accounts.tokens import digest
from apps.core.batch import wake
from apps.core.problems import Problem

BACKEND = "apps.accounts.backends.MemberBackend"
_HINTS = {"username": "Letters, digits and @ . + - _", "password1": "At least 8 characters, and hard to guess."}


def _expired(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/expired.html", status=410)


def _with_short_hints(form: Any) -> Any:
    """Django's list every rule at once. A rule that is broken is still named in its error."""
    for name, field in form.fields.items():
        field.help_text = _HINTS.get(name.removeprefix("new_"), "")
    return form


def login_link(request: HttpRequest, token: str) -> HttpResponse:
    links = LoginLink.objects.filter(digest=digest(token), expires_at__gt=timezone.now())
    link = links.select_related("user").first()
    if request.method == "HEAD" or not link or not links.delete()[0]:
        return redirect("/") if request.user.is_authenticated else _expired(request)
    auth.login(request, link.user, BACKEND)
    return redirect("/")


def invitation(request: HttpRequest, token: str) -> HttpResponse:
    invite = Invite.objects.filter(digest=digest(token), expires_at__gt=timezone.now()).first()
    if not invite:
        return _expired(request)
    posted = request.method == "POST"
    form = None
    if not request.user.is_authenticated:
        form = _with_short_hints(forms.UserCreationForm(request.POST if posted else None))
    if not posted or (form and not form.is_valid()):
        return render(request, "accounts/invitation.html", {"invite": invite, "form": form})
    try:
        with transaction.atomic():
            member = membership.join(invite, form.save() if form else cast(User, request.user))
    except Problem:
        return _expired(request)
    auth.login(request, member.user, BACKEND)
    request.session["organization"] = str(member.organization_id)
    return redirect("/")


@login_required
def account(request: HttpRequest) -> HttpResponse:
    """Set a password, or move to another organization."""
    user = cast(User, request.user)
    if "organization" in request.POST:
        request.session["organization"] = request.POST["organization"]
        back = request.POST.get("next")
        return HttpResponseRedirect(back if back and url_has_allowed_host_and_scheme(back, None) else "/")
    form_class: Any = forms.PasswordChangeForm if user.has_usable_password() else forms.SetPasswordForm
    form = _with_short_hints(form_class(user, request.POST or None))
    if form.is_valid():
        auth.update_session_auth_hash(request, form.save())
        messages.success(request, "Your password is set.")
        return redirect("account")
    memberships = current_members().filter(user=user).select_related("organization")
    return render(request, "accounts/account.html", {"form": form, "memberships": memberships})


class LogoutView(views.LogoutView):
    def post(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        response = super().post(request, *args, **kwargs)
        wake("access")
        return response
