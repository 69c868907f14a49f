import click

from apps.engines.catalog import PACKAGED
from useagent import config
from useagent.cli.remote import connect
from useagent.cli.terminal import json_option, print_json, print_table, say


@click.group("engines", invoke_without_command=True)
@json_option
@click.pass_context
def command(context: click.Context, as_json: bool) -> None:
    """List the engines, or install one."""
    if not context.invoked_subcommand:
        context.invoke(list_engines, as_json=as_json)


@command.command("list")
@json_option
def list_engines(as_json: bool) -> None:
    """Show which engines are ready, and what the others lack."""
    engines = connect().request("GET", "/engines")["results"]
    if as_json:
        return print_json(engines)
    rows = [
        (each["name"], each["version"], each["model"], each["problem"] or "ready" + ", the default" * each["default"])
        for each in engines
    ]
    print_table(("engine", "version", "model", "state"), rows)


@command.command("install")
@click.argument("names", nargs=-1, required=True, type=click.Choice([*PACKAGED, "all"], case_sensitive=False))
def install_engines(names: tuple[str, ...]) -> None:
    """Install engines at their pinned versions. Run it on the server, which need not be restarted."""
    for name in PACKAGED if "all" in names else names:
        install_here(name)


def install_here(name: str) -> None:
    from apps.engines.install import install

    engine, folder = PACKAGED[name], config.engines_folder()
    if not engine.installed(folder):
        say(f"Installing {name} {engine.version} in {folder} ...", err=True)
        install(engine, folder)
    say(f"{name} {engine.version} is installed.")
