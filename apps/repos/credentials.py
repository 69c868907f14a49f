"""Git tokens: one for each host of an organization."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError

from apps.sandboxes.keeper.git.remotes import Remote, read_host


def clean_host(text: str) -> str:
    """The host of whatever was pasted: a name, a site's address or a repository's."""
    with suppress(ValueError):
        return Remote.parse(text).host
    scheme, _, host = text.strip().rstrip("/").lower().rpartition("://")
    try:
        return read_host(host, "http" if scheme == "http" else "https")
    except ValueError as error:
        raise ValidationError(str(error)) from None


def check_token(token: str) -> None:
    if not re.fullmatch(r"[ -~]+", token):
        raise ValidationError("A token is one line of plain ASCII.")


def check_api_url(url: str) -> None:
    if not re.fullmatch(r"https?://[^\s@?#/]+(/[^\s?#]*)?", url) or not urlsplit(url).hostname:
        raise ValidationError("Give an address such as https://git.example.com/api/v3.")
