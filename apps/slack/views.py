"""The Events API's endpoint, and the page that links a Slack user to a member."""

import json
from uuid import UUID

from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from apps.accounts.actors import current_members, member_actor
from apps.accounts.encryption import decrypt
from apps.core import outbox
from apps.core.problems import Problem, as_problem
from apps.slack import client, linking
from apps.slack.models import Workspace
from apps.slack.receive import receive


@csrf_exempt
@require_POST
def events(request: HttpRequest, organization_id: UUID) -> HttpResponse:
    """Events come as JSON, and button presses as a form."""
    try:
        workspace = _signer(request, organization_id)
        try:
            is_form = request.content_type == "application/x-www-form-urlencoded"
            payload = json.loads(QueryDict(request.body).get("payload", "{}") if is_form else request.body)
        except (ValueError, RecursionError):
            raise Problem(400, "parse_error", "The body is not JSON.") from None
        return JsonResponse(receive(workspace, payload))
    except Exception as error:
        return as_problem(error).response()


def _signer(request: HttpRequest, organization_id: UUID) -> Workspace:
    from slack_sdk.signature import SignatureVerifier

    workspace = client.connected(organization_id)
    secret = workspace.encrypted_signing_secret if workspace else ""
    if workspace and secret and SignatureVerifier(decrypt(secret)).is_valid_request(request.body, request.headers):
        return workspace
    raise Problem(401, "bad_signature", "The signature is wrong or stale, or no signing secret is connected here.")


@login_required
def link(request: HttpRequest, token: str) -> HttpResponse:
    if not (found := linking.read_token(token)):
        return _no(request, "This link has expired. Mention the app in Slack for a new one.", 410)
    workspace, user = found
    member = current_members().filter(organization_id=workspace.organization_id, user_id=request.user.pk or 0).first()
    if not member:
        return _no(request, "You are not a member of the organization that this Slack app belongs to.", 403)
    if request.method != "POST":
        shown = {"workspace": workspace, "slack_name": _name(workspace, user), "member": member}
        return render(request, "slack/link.html", shown)
    try:
        linking.link(member_actor(member), user, member)
    except Problem as problem:
        return _no(request, problem.detail, problem.status)
    messages.success(request, "Your Slack account is linked. Send your message again.")
    return redirect("account")


def _no(request: HttpRequest, refusal: str, status: int) -> HttpResponse:
    return render(request, "slack/link.html", {"refusal": refusal}, status=status)


def _name(workspace: Workspace, user: str) -> str:
    try:
        found = client.call(workspace, "users.info", user=user)["user"] if workspace.connected else None
    except (client.Refused, client.Unclear, outbox.Later):
        found = None
    return f"{found.get('real_name', '')} (@{found['name']}, {user})" if found else user
