"""Setting Slack up: the app's manifest, its tokens, and each channel's defaults."""

import json
import re
from typing import Any
from urllib.parse import urlencode
from uuid import UUID

from django.conf import settings
from django.db import transaction

from apps.accounts.actors import Actor
from apps.accounts.audit import audit
from apps.accounts.encryption import encrypt
from apps.accounts.models import Role
from apps.commands.requests import read_request
from apps.core import outbox
from apps.core.batch import wake
from apps.core.problems import Problem, invalid
from apps.slack import client
from apps.slack.models import Channel, Conversation, Link, Workspace

SCOPES = [
    *("app_mentions:read", "chat:write", "files:read", "users:read", "channels:read", "groups:read"),
    *("channels:history", "groups:history", "im:history", "mpim:history"),
]
EVENTS = ["app_mention", "message.channels", "message.groups", "message.im", "message.mpim"]
#: Each credential's shape, and where in the app's settings it is.
SHAPES = {
    "bot_token": ("xoxb-[A-Za-z0-9-]+", "It starts with xoxb-, and is under OAuth & Permissions."),
    "app_token": ("xapp-[A-Za-z0-9-]+", "It starts with xapp-, and is under Basic Information, App-Level Tokens."),
    "signing_secret": ("(?!xox.-|xapp-)[!-~]+", "It is under Basic Information, App Credentials."),
}


def events_url(organization_id: UUID) -> str:
    return f"{settings.PUBLIC_URL}/slack/events/{organization_id}"


def manifest(organization_id: UUID, *, socket_mode: bool) -> dict[str, Any]:
    address = {} if socket_mode else {"request_url": events_url(organization_id)}
    return {
        "display_information": {"name": "UseAgent", "description": "Starts coding agents, and reports what they did."},
        "features": {
            "bot_user": {"display_name": "UseAgent", "always_online": True},
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
        },
        "oauth_config": {"scopes": {"bot": SCOPES}},
        "settings": {
            "event_subscriptions": {"bot_events": EVENTS, **address},
            "interactivity": {"is_enabled": True, **address},
            "socket_mode_enabled": socket_mode,
            "token_rotation_enabled": False,
        },
    }


def creation_url(organization_id: UUID, *, socket_mode: bool) -> str:
    """Slack's page for a new app, with the manifest filled in."""
    filled = json.dumps(manifest(organization_id, socket_mode=socket_mode), separators=(",", ":"))
    return f"https://api.slack.com/apps?{urlencode({'new_app': 1, 'manifest_json': filled})}"


def check(*, bot_token: str, signing_secret: str = "", app_token: str = "") -> dict[str, str]:
    """Try the credentials on Slack, and return a workspace's fields."""
    given = {"bot_token": bot_token, "signing_secret": signing_secret, "app_token": app_token}
    for name, (shape, where) in SHAPES.items():
        if given[name] and not re.fullmatch(shape, given[name]):
            raise invalid(name, f"This is not a {name.replace('_', ' ')}. {where}")
    if not signing_secret and not app_token:
        raise invalid("app_token", "Give an app token for Socket Mode, or a signing secret for the Events API.")
    bot = _try("bot_token", bot_token, "auth.test")
    if app_token:
        _try("app_token", app_token, "apps.connections.open")
    secrets = {f"encrypted_{name}": value and encrypt(value) for name, value in given.items()}
    return {"team_id": bot["team_id"], "team_name": bot["team"], "bot_user_id": bot["user_id"], **secrets}


def _try(name: str, token: str, method: str) -> dict[str, Any]:
    try:
        return client.request(token, method)
    except client.Refused as refusal:
        raise invalid(name, f"Slack refused it: {refusal.code}. {SHAPES[name][1]}") from None
    except (client.Unclear, outbox.Later) as error:
        raise Problem(502, "slack_unavailable", str(error)) from None


@transaction.atomic
def connect(actor: Actor, checked: dict[str, str]) -> Workspace:
    actor.require(Role.OWNER)
    owned = {"organization_id": actor.organization_id}
    if Workspace.objects.filter(**owned).exclude(team_id=checked["team_id"]).exists():
        for model in (Link, Channel, Conversation):  # Their ids mean nothing in another workspace.
            model.objects.filter(**owned).delete()
    fresh = {**checked, "last_error": "", "last_error_at": None}
    workspace, _ = Workspace.objects.update_or_create(organization_id=actor.organization_id, defaults=fresh)
    audit(actor, "slack.connected", workspace)
    wake("slack")
    return workspace


@transaction.atomic
def disconnect(actor: Actor, workspace: Workspace) -> None:
    actor.require(Role.OWNER)
    Workspace.objects.filter(id=workspace.id).update(**{f"encrypted_{name}": "" for name in SHAPES})
    audit(actor, "slack.disconnected", workspace)
    wake("slack")


def check_channel(channel: Channel) -> None:
    """Raises what `POST /runs` would about the shape of its defaults."""
    if not isinstance(channel.options or {}, dict) or {"prompt", "thread_id"} & set(channel.options or {}):
        raise invalid("options", "Give an object of run request fields, other than prompt and thread_id.")
    read_request({**channel.defaults, "prompt": "."})
