"""A group of commands about one kind of thing. Alone, or with `ls`, it lists them."""

from collections.abc import Callable, Sequence

import click

from useagent.cli.remote import connect
from useagent.cli.terminal import json_option, print_json, print_table
from useagent.client.records import Json


def listing_group(
    path: str, headings: Sequence[str], *, help: str, empty: str = ""
) -> Callable[[Callable[[Json], Sequence[object]]], click.Group]:
    """Decorates a function that gives an item's row."""

    def make(row: Callable[[Json], Sequence[object]]) -> click.Group:
        @click.group(invoke_without_command=True, help=help)
        @json_option
        @click.pass_context
        def group(context: click.Context, as_json: bool) -> None:
            if not context.invoked_subcommand:
                context.invoke(ls, as_json=as_json)

        @group.command(help="List them.")
        @json_option
        def ls(as_json: bool) -> None:
            items = list(connect().pages(path))
            print_json(items) if as_json else print_table(headings, map(row, items), empty=empty)

        group.add_command(click.Command("list", callback=ls.callback, params=ls.params, hidden=True))
        return group

    return make
