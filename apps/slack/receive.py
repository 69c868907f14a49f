"""Where the Events API and Socket Mode meet. Both acknowledge a payload only after this has returned."""

from typing import Any

import msgspec

from apps.core.problems import Problem
from apps.core.text import storable
from apps.slack import buttons, messages
from apps.slack.models import Workspace


def receive(workspace: Workspace, payload: Any) -> dict[str, Any]:
    """The body of the acknowledgement."""
    try:
        match storable(payload):
            case {"type": "url_verification", "challenge": challenge}:
                return {"challenge": challenge}
            case {"type": "event_callback", "event": {"type": "app_mention" | "message"} as event}:
                if _is_ours(workspace, payload):
                    messages.hear(workspace, msgspec.convert(event, messages.Message))
            case {"type": "block_actions"} as click:
                buttons.press(workspace, msgspec.convert(click, buttons.Click))
    except msgspec.ValidationError as error:
        raise Problem(400, "invalid", f"This is not what Slack sends: {error}") from None
    return {}


def _is_ours(workspace: Workspace, payload: dict[str, Any]) -> bool:
    """The same app may be installed in other workspaces. In a shared channel, `team_id` can be the other side's."""
    installs = msgspec.convert(payload.get("authorizations") or [], list[dict[str, Any]])
    return any(each.get("team_id") == workspace.team_id for each in [payload, *installs])
