"""Calls to Slack's Web API, with each failure sorted by what is known to have happened."""

from collections.abc import Iterator
from http.client import HTTPException
from typing import Any
from urllib.error import URLError
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from apps.accounts.encryption import decrypt
from apps.core import outbox, sql
from apps.core.text import clip, storable
from apps.slack import marks
from apps.slack.models import Workspace

TIMEOUT_SECONDS = 10
MAX_PAGES = 100
#: After these, says Slack, part of the operation may have succeeded.
UNCLEAR = frozenset({"internal_error", "fatal_error", "service_unavailable", "request_timeout"})
FIXES = {
    "not_in_channel": "Invite the app to the channel with /invite.",
    "channel_not_found": "Check the channel, and invite the app to it with /invite.",
    "missing_scope": "Give the app the scopes in the manifest, and install it again.",
    "invalid_auth": "The token is wrong or revoked. Connect Slack with a new one.",
}
_WORKSPACE = f"SELECT {sql.columns(Workspace)} FROM slack_workspace WHERE organization_id = $1"


class Refused(outbox.Hopeless):
    """Slack did nothing, and would do nothing the next time."""

    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"Slack refused {method}: {code}. {FIXES.get(code, '')}".strip())
        self.code = code


class Unclear(Exception):
    """Slack may or may not have done it."""


class Unreachable(Unclear):
    """The request never left."""


def request(token: str, method: str, **arguments: Any) -> dict[str, Any]:
    """One try. Raises `Refused`, `Unclear`, or `outbox.Later` for a rate limit."""
    from slack_sdk import WebClient  # A tenth of a second that a boot with no Slack need not pay.
    from slack_sdk.errors import SlackApiError

    # The SDK's own retries would post twice after a dropped connection.
    client = WebClient(token, settings.SLACK_API_URL, TIMEOUT_SECONDS, retry_handlers=[])
    if method == "apps.connections.open":
        arguments["app_token"] = token
    try:
        return getattr(client, method.replace(".", "_"))(**arguments).data
    except SlackApiError as error:
        raise _sort(method, error.response) from None
    except URLError as error:  # urllib wraps only what fails before the request is whole.
        raise Unreachable(f"Slack could not be reached for {method}: {error.reason}") from None
    except (OSError, HTTPException, ValueError) as error:
        raise Unclear(f"Slack did not answer {method}: {error!r}") from None


def _sort(method: str, response: Any) -> Exception:
    status = getattr(response, "status_code", 0)
    code = str(response.data.get("error")) if status and isinstance(response.data, dict) else ""
    if status == 429 or code in ("ratelimited", "rate_limited"):
        asked = {name.lower(): value for name, value in response.headers.items()}.get("retry-after", "")
        return outbox.Later(min(int(asked), 3600) or 1 if asked.isdecimal() else 5, f"Slack is limiting {method}.")
    if status == 200 and code.isidentifier() and code not in UNCLEAR:
        return Refused(method, code)
    return Unclear(f"Slack failed at {method} with status {status}: {clip(code, 100)}")


def connected(organization_id: UUID) -> Workspace | None:
    return next((each for each in sql.fetch_models(Workspace, _WORKSPACE, organization_id) if each.connected), None)


def workspace_for(organization_id: UUID) -> Workspace:
    if workspace := connected(organization_id):
        return workspace
    raise outbox.Hopeless("Slack is not connected.")


def call(workspace: Workspace, method: str, **arguments: Any) -> dict[str, Any]:
    """`Retry-After` holds for a method in the whole workspace, so every lane and replica waits for it."""
    if seconds := marks.seconds_held(workspace.organization_id, method):
        raise outbox.Later(seconds, f"Slack is limiting {method}.")
    try:
        return request(decrypt(workspace.encrypted_bot_token), method, **arguments)
    except outbox.Later as later:
        marks.hold(workspace.organization_id, method, later.seconds)
        raise
    except (Refused, Unclear) as error:
        record_error(workspace, error)
        raise


def listed(workspace: Workspace, method: str, key: str, **arguments: Any) -> Iterator[dict[str, Any]]:
    for _ in range(MAX_PAGES):
        page = call(workspace, method, limit=999, **arguments)
        yield from page[key]
        if not (cursor := page.get("response_metadata", {}).get("next_cursor")):
            return
        arguments["cursor"] = cursor
    raise outbox.Hopeless(f"{method} has more than {MAX_PAGES} pages.")


def record_error(workspace: Workspace, error: object) -> None:
    said = clip(storable(str(error)), 500)
    Workspace.objects.filter(id=workspace.id).update(last_error=said, last_error_at=timezone.now())
