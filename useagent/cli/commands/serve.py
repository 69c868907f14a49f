import sys

import click


@click.command("serve")
def command() -> None:
    """Run the server: the database, the web process and the background workers."""
    from useagent.server.start import serve

    sys.exit(serve())
