import click

from apps.engines.catalog import PACKAGED
from useagent import config
from useagent.cli.listing import listing_group
from useagent.cli.terminal import say
from useagent.client.records import Json


@listing_group(
    "/engines", ["engine", "version", "model", "state"], help="Show which engines are ready, or install one."
)
def command(each: Json) -> list[object]:
    return [
        each["name"],
        each["version"],
        each["model"],
        each["problem"] or "ready" + ", the default" * each["default"],
    ]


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
