"""The proxy that the environment names for a server. One on this machine is always reached directly."""

import base64
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from useagent.client.credentials import is_local
from useagent.client.errors import UseAgentError


class Proxy(NamedTuple):
    #: Its `host:port`, without the login.
    place: str
    headers: dict[str, str]


def proxy_for(url: str) -> Proxy | None:
    if is_local(url):
        return None
    from apps.core.addresses import endpoint, join_host, upstream_proxy  # It would slow every local command's start.

    scheme = urlsplit(url).scheme
    if not (given := upstream_proxy(scheme, *endpoint(url))):
        return None
    try:
        parts, place = urlsplit(given), join_host(*endpoint(given))
        if parts.scheme != "http":
            raise ValueError
    except ValueError:  # Its own message would quote the URL, with the password.
        fix = f"To do without it, add {urlsplit(url).hostname} to NO_PROXY."
        raise UseAgentError(f"{scheme.upper()}_PROXY must be an http:// address. {fix}") from None
    login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
    return Proxy(place, {"Proxy-Authorization": f"Basic {login}"} if parts.username else {})
