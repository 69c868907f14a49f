import logging
import sys
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from useagent.client.tools import Tool


@click.command("worker")
@click.argument("modules", metavar="MODULE...", nargs=-1, required=True)
@click.option("--domain", metavar="NAME", help="Take only the tasks of this domain.")
@click.option("--concurrency", type=click.IntRange(1, 1000), default=8, show_default=True, help="For each tool.")
@click.option("--id", metavar="NAME", help="The worker's name. A process that reuses one takes over its pinned runs.")
@click.option("--drain-seconds", type=click.FloatRange(0), default=300, show_default=True, help="After SIGTERM.")
def command(modules: tuple[str, ...], **options: Any) -> None:
    """Serve each @tool in MODULE, which is a name such as team.tools or the path of a file."""
    from useagent.client.worker import Worker

    worker = Worker(dict.fromkeys(tool for module in modules for tool in _tools_in(module)), **options)
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("useagent.worker").setLevel(logging.INFO)
    worker.run()


def _tools_in(name: str) -> list["Tool[..., Any]"]:
    from useagent.client.tools import Tool

    path = Path(name)
    is_file = path.suffix == ".py"
    if is_file and not path.is_file():
        raise click.ClickException(f"There is no file {name}.")
    sys.path[:0] = [str(path.resolve().parent), str(Path.cwd())] if is_file else [str(Path.cwd())]
    dotted = path.stem if is_file else name.strip("./").replace("/", ".")
    try:
        module = import_module(dotted or "?")
    except ModuleNotFoundError as error:
        if not f"{dotted or '?'}.".startswith(f"{error.name}."):
            raise  # One of the module's own imports, for which the traceback helps.
        raise click.ClickException(f"There is no module {name!r} here or on the Python path.") from None
    if is_file and Path(module.__file__ or "").resolve() != path.resolve():
        raise click.ClickException(f"Python already has a module named {dotted}. Rename {name}.")
    if not (tools := [each for each in vars(module).values() if isinstance(each, Tool)]):
        raise click.ClickException(f"{name} has no function that is marked with @tool.")
    return tools
