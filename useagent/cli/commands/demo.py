import tempfile
import time
from pathlib import Path

import click

from useagent.cli.following import Screen
from useagent.client.blocking import Client

STEPS = 12
SCRIPT = f'echo x >> starts; for n in $(seq {STEPS}); do echo "step $n of {STEPS}"; sleep 0.4; done'
KILL_AT = "step 3 "
DOWN_SECONDS = 1


@click.command("demo")
def command() -> None:
    """Start a run in a throwaway server, kill the server under it, and show the run finish. It needs no key."""
    from useagent.journeys.stack import Stack

    screen, output, killed = Screen(), "", False
    screen.note("Starting a server with a database of its own...")
    with tempfile.TemporaryDirectory(prefix="useagent-demo-") as home:
        stack = Stack(Path(home))
        try:
            client = Client(stack.start().url, stack.api_key)
            screen.note(f"Running in a sandbox: {SCRIPT}")
            handle = client.run(SCRIPT, engine="shell")
            for event in handle.events():
                screen.show(event)
                output += event.data["text"] if event.kind == "tool.output" else ""
                if KILL_AT in output and not killed:
                    killed = True
                    stack.kill()
                    screen.note("SIGKILL: the server is dead. The sandbox goes on, and its keeper journals the output.")
                    time.sleep(DOWN_SECONDS)
                    screen.note("Starting the server again...")
                    stack.start()
            if failure := handle.wait().failure:
                raise RuntimeError(f"The run failed: {failure['message']}")
            starts = client.run("cat starts", thread_id=handle.thread_id).wait().result
        except RuntimeError as error:
            raise click.ClickException(str(error).strip()) from None
        finally:
            stack.close()
    if (output, starts) != ("".join(f"step {n} of {STEPS}\n" for n in range(1, STEPS + 1)), "x\n"):
        raise click.ClickException(f"The run's record is wrong: it printed {output!r} and started {starts!r}.")
    screen.note(f"The run completed. It was executed once, and all {STEPS} lines came once, in order.")
