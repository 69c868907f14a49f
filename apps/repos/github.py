"""The few calls of GitHub's REST API that pull requests need."""

import time
from typing import TYPE_CHECKING, Any, Self

from django.conf import settings

from apps.accounts.encryption import decrypt
from apps.core.addresses import Guard, PrivateAddress
from apps.core.text import clip, storable
from apps.repos.models import GitCredential
from apps.sandboxes.keeper.git.access import may_carry_token
from apps.sandboxes.keeper.git.remotes import Remote

if TYPE_CHECKING:
    import httpx

Json = dict[str, Any]
TIMEOUT_SECONDS = 20


class Refused(Exception):
    """Asking again would get the same answer."""


class Unavailable(Exception):
    """The request may or may not have been carried out."""

    def __init__(self, message: str, *, wait: float | None = None) -> None:
        super().__init__(message)
        #: Seconds, if a rate limit says so.
        self.wait = wait


def api_url(credential: GitCredential, remote: Remote) -> str:
    usual = "https://api.github.com" if remote.host == "github.com" else f"{remote.scheme}://{remote.host}/api/v3"
    return credential.api_url.rstrip("/") or usual


class PullRequests:
    """Those of one repository."""

    def __init__(self, credential: GitCredential, remote: Remote) -> None:
        import httpx  # Only here, so that no process pays for it as it starts.

        from apps.core.guarded_httpx import GuardedTransport

        guard, api = Guard(settings.GIT_PRIVATE_HOSTS, "USEAGENT_GIT_PRIVATE_HOSTS"), api_url(credential, remote)
        if not may_carry_token(api, guard):
            raise Refused(f"A token is not sent to {api} by plain HTTP, unless it is in USEAGENT_GIT_PRIVATE_HOSTS.")
        project = remote.project.split("/")[-2:]
        self._owner, self._url = project[0], f"{api}/repos/{'/'.join(project)}/pulls"
        headers = {
            "Authorization": f"Bearer {decrypt(credential.encrypted_token)}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
            "User-Agent": "UseAgent",
        }
        self._http = httpx.Client(transport=GuardedTransport(guard), headers=headers, timeout=TIMEOUT_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._http.close()

    def of_branch(self, branch: str) -> list[Json]:
        """Open or not, the newest first."""
        found = self._ask("GET", "", params={"head": f"{self._owner}:{branch}", "state": "all"})
        return [each for each in found if each["head"]["ref"] == branch]

    def get(self, number: int) -> Json:
        return self._ask("GET", f"/{number}")

    def create(self, **fields: str) -> Json:
        try:
            return self._ask("POST", "", json={**fields, "draft": True})
        except Refused as refusal:
            if "already exists" in str(refusal):
                raise Unavailable(str(refusal)) from None  # The next look finds it.
            if "Draft pull requests are not supported" in str(refusal):
                return self._ask("POST", "", json=fields)
            raise

    def describe(self, number: int, body: str) -> None:
        self._ask("PATCH", f"/{number}", json={"body": body})

    def _ask(self, method: str, path: str, **options: Any) -> Any:
        import httpx

        try:
            response = self._http.request(method, self._url + path, **options)
        except PrivateAddress as error:
            raise Refused(str(error)) from None
        except httpx.HTTPError as error:
            raise Unavailable(f"{self._url} cannot be reached: {error}") from None
        try:
            body = storable(response.json())
        except ValueError:
            body = None
        if response.is_success and body is not None:
            return body
        said = clip(f"{self._url} answered HTTP {response.status_code}. {_message(body)}".strip(), 500)
        if (wait := _rate_limit(response)) or response.is_server_error:
            raise Unavailable(said, wait=wait)
        raise Refused(said)


def _message(body: Any) -> str:
    if not isinstance(body, dict):
        return "It may not be a GitHub API: set the credential's api_url, or push only the branch."
    details = (
        each.get("message") or f"{each.get('field')} is {each.get('code')}" if isinstance(each, dict) else each
        for each in body.get("errors") or []
    )
    return ": ".join(map(str, [body.get("message", ""), *details]))


def _rate_limit(response: "httpx.Response") -> float | None:
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if (after := headers.get("retry-after", "")).isdecimal():
        return max(1, int(after))
    if headers.get("x-ratelimit-remaining") == "0" and (reset := headers.get("x-ratelimit-reset", "")).isdecimal():
        return max(1, int(reset) - time.time())
    return 60 if response.status_code == 429 or "rate limit" in response.text else None
