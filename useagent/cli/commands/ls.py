from itertools import islice
from typing import Any

import click

from useagent.cli.options import filter_query, run_filters
from useagent.cli.remote import connect
from useagent.cli.terminal import age, json_option, print_json, print_table
from useagent.client.records import Json


@click.command("ls")
@run_filters
@click.option("-n", "--limit", type=click.IntRange(1, 1_000_000), default=20, show_default=True)
@json_option
def command(limit: int, as_json: bool, **filters: Any) -> None:
    """List runs, newest first."""
    runs = islice(connect().pages("/runs", limit=limit, **filter_query(**filters)), limit)
    if as_json:
        return print_json(list(runs))
    rows = ([r["id"], _state(r), age(r["created_at"]), r["engine"], r["creator"], r["prompt"][:200]] for r in runs)
    print_table(["run", "status", "age", "engine", "creator", "prompt"], rows, empty="No runs.")


def _state(run: Json) -> str:
    detail = run["waiting_on"] or (run["failure"] or {}).get("code")
    return f"{run['status']} ({detail})" if detail else run["status"]
