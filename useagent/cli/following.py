"""Shows a run as it happens. The answer goes to stdout, and all about it to stderr."""

import sys
from typing import NoReturn

import click

from useagent.cli import approving
from useagent.cli.terminal import one_line, plain, print_json
from useagent.client.blocking import Client, RunHandle
from useagent.client.errors import Unreachable
from useagent.client.handles import STREAM_PATIENCE_SECONDS
from useagent.client.records import Event, Json

INTERRUPTED = 130
UNKNOWN = 3
#: A line for each kind of event that needs no more than that.
NOTES = {
    "run.reconciling": "The sandbox is not answering yet. The server is looking for it.",
    "file.changed": "Changed {path}",
    "artifact.published": "Published {name}",
    "branch.pushed": "Pushed {branch}",
    "pull_request.published": "Pull request: {url}",
    "child.started": "A subagent started.",
    "child.finished": "A subagent ended: {status}",
    "approval.resolved": "Approval: {decision} ({reason})",
    "task.stalled": "Warning: {message}",
    "warning": "Warning: {message}",
}


class _Blanks(dict[str, object]):
    def __missing__(self, key: str) -> str:
        return "?"


class Screen:
    def __init__(self, *, verbose: bool = False) -> None:
        self._verbose = verbose
        #: For stdout (False) and stderr (True), whether a line is unfinished.
        self._open = {False: False, True: False}
        self._last_note = ""
        self.shown_pull_request = False

    def show(self, event: Event) -> None:
        kind, data = event.kind, event.data
        self.shown_pull_request |= kind == "pull_request.published"
        is_the_prompt = data.get("tool_id") == "shell"
        if kind == "message.delta" or (kind == "tool.output" and is_the_prompt):
            self._write(data["text"], err=False)
        elif kind == "tool.output" or (kind == "reasoning.delta" and self._verbose):
            self._write(data["text"], err=True)
        elif kind == "approval.requested":
            self.note(approving.describe(data))
        elif not is_the_prompt and (line := _summary(kind, data)):
            self._end_line(err=False)
            self.note(line)

    def note(self, text: str) -> None:
        if not text == self._last_note == NOTES["run.reconciling"]:  # It comes again at every probe.
            self._end_line(err=True)
            if sys.stdout.isatty():
                self._end_line(err=False)
            click.secho(plain(text), err=True, fg="cyan")
        self._last_note = text

    def outage(self, away: bool) -> None:
        self.note("The server is not answering. The run goes on; waiting." if away else "The server is back.")

    def _write(self, text: str, *, err: bool) -> None:
        if shown := plain(text):
            if sys.stdout.isatty():
                self._end_line(err=not err)
            click.echo(click.style(shown, dim=True) if err else shown, nl=False, err=err)
            self._open[err], self._last_note = not shown.endswith("\n"), ""

    def _end_line(self, *, err: bool) -> None:
        if self._open[err]:
            click.echo(err=err)
            self._open[err] = False


def _summary(kind: str, data: Json) -> str | None:
    match kind, data:
        case "tool.started", {"title": title}:
            return one_line(f"> {title}")
        case "tool.finished", {"status": "failed"}:
            return one_line(f"It failed, with exit code {code}." if (code := data.get("exit_code")) else "It failed.")
        case "plan.updated", {"entries": entries}:
            marks = {"completed": "x", "in_progress": ">"}
            return "\n".join(f"[{marks.get(step['status'], ' ')}] {one_line(step['content'])}" for step in entries)
        case "task.updated", {"tool": tool, "status": status}:
            cause = f", after: {data['failure']['message']}" if data["failure"] else ""
            return one_line(f"Task {tool}: {status}{cause}")
    return one_line(NOTES[kind].format_map(_Blanks(data))) if kind in NOTES else None


def follow(client: Client, handle: RunHandle, *, as_json: bool, verbose: bool, after: int = 0) -> NoReturn:
    """Exits with 0 only if the run completed."""
    screen = Screen(verbose=verbose)
    again = f"Follow it with `useagent watch {handle.id}`, or end it with `useagent cancel {handle.id}`."
    screen.note(f"Run {handle.id} in thread {handle.thread_id}\n{handle.run.url}")
    if handle.run.status == "queued":
        behind = handle.run.waiting_on == "thread"
        screen.note("Waiting for the thread's earlier runs..." if behind else "Waiting for a sandbox...")
    try:
        for event in handle.events(after, on_outage=screen.outage):
            if as_json:
                print_json(event)
            else:
                screen.show(event)
            if event.kind == "approval.requested" and not as_json:
                _offer(client, screen, event.data["approval_id"])
            if event.kind == "run.finished":
                break
        run = handle.wait(STREAM_PATIENCE_SECONDS, raise_on_stall=False)
    except KeyboardInterrupt:
        screen.note(f"\nThe run goes on. {again}")
        sys.exit(INTERRUPTED)
    except (Unreachable, TimeoutError) as error:
        screen.note(f"{one_line(error)} {again}")
        sys.exit(UNKNOWN)
    if run.pull_request_url and not screen.shown_pull_request:
        screen.note(one_line(f"Pull request: {run.pull_request_url}"))
    cause = f" ({run.failure['code']}): {run.failure['message']}" if run.failure else "."
    screen.note(one_line(f"Run {run.status}{cause}"))
    sys.exit(0 if run.status == "completed" else 1)


def _offer(client: Client, screen: Screen, approval_id: str) -> None:
    if sys.stdin.isatty() and sys.stderr.isatty():
        approving.ask(client, approval_id)
    else:
        screen.note(f"Answer with: useagent approve {approval_id} [--deny]")
