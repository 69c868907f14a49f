"""Git tokens: one for each host of an organization."""

import re
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError

from apps.sandboxes.keeper.git.remotes import host_in


def clean_host(text: str) -> str:
    try:
        return host_in(text)
    except ValueError as error:
        raise ValidationError(str(error)) from None


def check_token(token: str) -> None:
    if not re.fullmatch(r"[ -~]+", token):
        raise ValidationError("A token is one line of plain ASCII.")


def check_api_url(url: str) -> None:
    if not re.fullmatch(r"https?://[^\s@?#/]+(/[^\s?#]*)?", url) or not urlsplit(url).hostname:
        raise ValidationError("Give an address such as https://git.example.com/api/v3.")
