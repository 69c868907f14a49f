import sys
from collections.abc import Iterator

import click

from apps.core.checkup import Finding
from useagent.cli.local import django_database
from useagent.cli.remote import connect
from useagent.cli.terminal import json_option, one_line, print_json, say
from useagent.client.errors import UseAgentError
from useagent.config import SetupError


@click.command("doctor")
@json_option
def command(as_json: bool) -> None:
    """Say what is ready, what is not, and which limits are enforced. Run it on the server."""
    findings = [_server(), *_from_apps()]
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        width = max(len(finding.subject) for finding in findings)
        for finding in findings:
            say(f"{finding.status:4}  {one_line(finding.subject):{width}}  {one_line(finding.detail)}")
    sys.exit(any(finding.status == "fail" for finding in findings))


def _server() -> Finding:
    try:
        me = connect().request("GET", "/me")
    except (UseAgentError, SetupError) as error:
        return Finding("warn", "server", str(error))
    return Finding("ok", "server", f"It answers. You are {me['name']}, {me['role']} of {me['organization']}.")


def _from_apps() -> Iterator[Finding]:
    """Each app's `doctor.py` goes as far as it can without the database, whose absence is told once."""
    with django_database():
        from useagent.modules import app_modules

    unreachable = None
    for module in app_modules("doctor"):
        try:
            with django_database():
                yield from module.checks()
        except SetupError as error:
            unreachable = Finding("warn", "database", f"Some checks were left out. {error}")
    if unreachable:
        yield unreachable
