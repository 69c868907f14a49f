import hashlib
from functools import partial
from pathlib import Path
from typing import Any

import click

from useagent.cli.following import follow
from useagent.cli.options import count, dollars, json_or_text, pairs, seconds, thread_id, verbose_option, words
from useagent.cli.reading import read_text
from useagent.cli.remote import connect
from useagent.cli.terminal import json_option, print_json, say
from useagent.client.blocking import Client
from useagent.client.records import Json

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
LIMITS = ("timeout_seconds", "silence_seconds", "max_tool_calls", "max_tokens", "max_cost_usd")


def choice(*names: str) -> click.Choice[str]:
    return click.Choice(names, case_sensitive=False)


@click.command("run")
@click.argument("prompt")
@click.option("--engine", metavar="NAME", help="By default the thread's, or else the organization's.")
@click.option("--model", metavar="NAME")
@click.option(
    "--thread", "thread_id", metavar="ID", callback=thread_id, help="Reply in this thread, or in that of this run."
)
@click.option("--on-busy", type=choice("enqueue", "interrupt", "reject"), help="If the thread has a run going.")
@click.option("--repo", "repos", metavar="URL|FOLDER", multiple=True, help="Work on this repository.")
@click.option("--ref", help="The branch, tag or commit to start from.")
@click.option("--branch", metavar="NAME", help="Push the work to this branch.")
@click.option("--pr", is_flag=True, help="Open a pull request.")
@click.option("--upload", "uploads", type=FILE, multiple=True, help="Put a file in /workspace/uploads.")
@click.option("--secret", "secrets", metavar="NAME", multiple=True, callback=words, help="Give the run a secret.")
@click.option("--approvals", type=choice("auto", "ask", "deny"))
@click.option("-e", "--environment", metavar="NAME")
@click.option("--verify", metavar="COMMAND", help="The run fails unless this passes afterwards.")
@click.option("--slack-channel", metavar="CHANNEL", help="Post the outcome there.")
@click.option("--notify-on", metavar="LIST", help="What to post, such as failed,approval. By default, all.")
@click.option("--domain", metavar="NAME", help="Send its tool calls to the workers of this domain.")
@click.option("--stateful/--stateless", default=None, help="Whether one worker process takes all its tool calls.")
@click.option("--checkpoint", metavar="ID", help="Start a new thread from this checkpoint.")
@click.option("--metadata", metavar="NAME=VALUE", multiple=True, callback=pairs)
@click.option("--timeout", "timeout_seconds", metavar="TIME", type=seconds, help="Such as 90, 15m or 2h.")
@click.option("--silence", "silence_seconds", metavar="TIME", type=seconds)
@click.option("--max-tool-calls", type=count)
@click.option("--max-tokens", type=count, help="Such as 500,000 or 500k.")
@click.option("--max-cost", "max_cost_usd", metavar="USD", type=dollars)
@click.option("--set", "others", metavar="FIELD=JSON", multiple=True, callback=pairs, help="Any other request field.")
@click.option("--key", help="An idempotency key: the same command with it again gives the same run.")
@click.option("-d", "--detach", is_flag=True, help="Print the run's id, and do not follow it.")
@verbose_option
@json_option
def command(prompt: str, key: str | None, detach: bool, verbose: bool, as_json: bool, **given: Any) -> None:
    """Start a run and follow it. Exits with 0 only if it completed. With `-`, PROMPT is read from stdin."""
    client = connect()
    if prompt == "-":
        prompt = read_text()
    handle = client.run(prompt, key=key, **_request(client, given, repeatable=key is not None))
    if not detach:
        follow(client, handle, as_json=as_json, verbose=verbose)
    print_json(handle.run) if as_json else say(handle.id)


def _request(client: Client, given: dict[str, Any], *, repeatable: bool) -> Any:
    upload = partial(_upload, client, reuse=repeatable)
    nested = {
        "limits": {name: given.pop(name) for name in LIMITS},
        "publish": {"branch": given.pop("branch"), "pull_request": given.pop("pr") or None},
        "notify": {"slack_channel": given.pop("slack_channel"), "on": given.pop("notify_on")},
    }
    repos, ref = given.pop("repos"), given.pop("ref")
    if ref and len(repos) != 1:
        raise click.UsageError("--ref needs exactly one --repo. With several, write each as URL#REF.")
    if repos:
        from useagent.cli.checkout import repo_entry

        given["repos"] = [repo_entry(each, upload, ref=ref, say=partial(say, err=True)) for each in repos]
    given["uploads"] = [upload(path) for path in given["uploads"]]
    others = {name: json_or_text(text) for name, text in given.pop("others").items()}
    if others.keys() & {"prompt", "key"}:
        raise click.UsageError("The prompt and the key cannot be given with --set.")
    request = _set(given | {name: _set(inner) for name, inner in nested.items()})
    for name, value in others.items():  # `--set limits=...` adds to `--timeout` and its like.
        both = isinstance(value, dict) and isinstance(request.get(name), dict)
        request[name] = request[name] | value if both else value
    return request


def _set(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value not in (None, [], {})}


def _upload(client: Client, path: Path, *, reuse: bool) -> str:
    """A command that is repeated with its key must name the same uploads, so it takes the first of their kind."""
    if not path.is_file():
        raise click.ClickException(f"{path} is not an ordinary file. Save it to one first.")
    if reuse:
        with path.open("rb") as file:
            wanted = {"name": path.name, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
        if same := [
            each["id"] for each in client.pages("/uploads", sha256=wanted["sha256"]) if wanted.items() <= each.items()
        ]:
            return same[-1]
    headers = {"Content-Type": "application/octet-stream"}
    sent = client.request(
        "POST", "/uploads", params={"name": path.name}, content=path, headers=headers, repeatable=True
    )
    return sent["id"]
