"""Which server to talk to, and with what key."""

import json
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from useagent import config
from useagent.client.errors import UseAgentError

Entry = dict[str, Any]


def path() -> Path:
    return config.home() / "credentials.json"


def is_local(url: str) -> bool:
    return bool(re.fullmatch(r"(.*\.)?localhost|127(\.\d+){3}|::1|0\.0\.0\.0", urlsplit(url).hostname or ""))


def clean_url(given: str) -> str:
    """A server's address as people paste it: with no scheme, a final slash, or the path of the API or of a page."""
    url = given.strip()
    try:
        parts = urlsplit(url if "://" in url else f"//{url}")
        scheme = parts.scheme or ("http" if is_local(parts.geturl()) else "https")
        if scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.username or " " in url:
            raise ValueError
        parts.hostname.encode("idna")
    except ValueError:
        raise UseAgentError(
            f"{given.rpartition('@')[2]!r} is not a server's address, such as https://agents.example.com."
        ) from None
    root = re.sub("/(api/v1|threads|admin|login|account)(/.*)?$", "", parts.path.rstrip("/"))
    return f"{scheme}://{parts.netloc.lower()}{root}"


def saved() -> list[Entry]:
    """The server in use, and then those that were used before it."""
    try:
        current = json.loads(path().read_text(encoding="utf-8-sig"))
        entries = [current, *current.pop("others", [])]
        return [{**each, "url": clean_url(each["url"]), "api_key": each["api_key"].strip()} for each in entries]
    except FileNotFoundError:
        return []
    except OSError as error:
        raise UseAgentError(f"{path()} cannot be read: {error.strerror}.") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise UseAgentError(f'{path()} must be a JSON object with "url" and "api_key".') from None


def saved_key(url: str) -> str | None:
    return next((entry["api_key"] for entry in saved() if entry["url"] == url), None)


def save(url: str, api_key: str) -> None:
    """Other servers' keys are kept: that of this machine's own server is stored nowhere else."""
    entries = saved()
    earlier = next((entry for entry in entries if entry["url"] == url), {})
    others = [entry for entry in entries if entry is not earlier]
    config.write_private(path(), json.dumps({**earlier, "url": url, "api_key": api_key, "others": others}))


def resolve(url: str | None, api_key: str | None) -> tuple[str, str]:
    """Arguments, then the environment, then the file. A saved key goes only to the server it was saved for."""
    url = url or os.environ.get("USEAGENT_URL", "").strip()
    url = clean_url(url) if url else next((entry["url"] for entry in saved()), None) or config.local_url()
    api_key = (api_key or os.environ.get("USEAGENT_API_KEY", "")).strip() or saved_key(url)
    if not api_key:
        fix = "Start `useagent serve`, run `useagent login URL`, or set USEAGENT_URL and USEAGENT_API_KEY."
        raise UseAgentError(f"There is no API key for {url}. {fix}")
    if not (api_key.isascii() and api_key.isprintable()):
        raise UseAgentError("The API key has a character that no key has. Copy it again.")
    return url, api_key
