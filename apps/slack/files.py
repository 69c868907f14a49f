"""Copies a file that was shared in Slack to an upload."""

import tempfile
from typing import IO, Any
from urllib.parse import urlsplit

from django.conf import settings

from apps.accounts.actors import Actor
from apps.accounts.encryption import decrypt
from apps.artifacts.uploads import create_upload
from apps.core.problems import Problem
from apps.slack import client
from apps.slack.models import Workspace


def unusable(name: str, cause: str) -> Problem:
    return Problem(400, "bad_file", f"Nothing was started, because {name} could not be read. {cause}")


def upload(workspace: Workspace, actor: Actor, file_id: str) -> str:
    """The upload's id. Raises a `Problem` if trying again cannot help."""
    try:
        file = client.call(workspace, "files.info", file=file_id)["file"]
    except client.Refused as refusal:
        raise unusable("a file", str(refusal)) from None
    name, url = file.get("name") or file_id, urlsplit(file.get("url_private_download", ""))
    api = urlsplit(settings.SLACK_API_URL)
    # The request carries the bot's token, so it goes only to Slack.
    if url.scheme != api.scheme or url.netloc not in (api.netloc, f"files.{api.netloc}"):
        raise unusable(name, "It is not stored in Slack. Upload the file itself.")
    if file["size"] > settings.MAX_UPLOAD_BYTES:
        raise unusable(name, f"It is larger than the limit of {settings.MAX_UPLOAD_BYTES:,} bytes.")
    with tempfile.TemporaryFile() as copy:
        _download(workspace, file, name, copy)
        copy.seek(0)
        return str(create_upload(actor, name, copy).id)


def _download(workspace: Workspace, file: dict[str, Any], name: str, copy: IO[bytes]) -> None:
    import httpx  # Slow to import, and needed only here.

    headers = {"Authorization": f"Bearer {decrypt(workspace.encrypted_bot_token)}"}
    try:
        with httpx.stream("GET", file["url_private_download"], headers=headers, timeout=30) as response:
            for chunk in response.iter_bytes():
                if copy.tell() > settings.MAX_UPLOAD_BYTES:
                    break
                copy.write(chunk)
    except httpx.RequestError as error:
        raise client.Unclear(f"The download failed: {error!r}") from None
    if response.is_server_error or response.status_code == 429:
        raise client.Unclear(f"Slack answered the download with status {response.status_code}.")
    # To an app that may not read the file, Slack sends its sign-in page, with status 200.
    sign_in = "text/html" in response.headers.get("Content-Type", "") and copy.tell() != file["size"]
    if response.status_code != 200 or sign_in:
        raise unusable(name, "Slack did not send it. The app needs the files:read scope.")
