"""Shell commands as tool calls. The `shell` engine runs its whole prompt as one."""

import asyncio
from collections.abc import Sequence

from apps.core import kinds
from apps.core.text import clip
from apps.sandboxes.keeper.outcome import Failure
from apps.sandboxes.keeper.recorder import SHELL_TOOL
from apps.sandboxes.keeper.turn import Turn

ARGUMENT_BYTES = 100_000  # Linux refuses one argument of over 128 KiB.
FROM_STDIN = 'script=$(cat); exec </dev/null; eval "$script"'


async def run_script(turn: Turn, tool_id: str, title: str, script: str, env: dict[str, str]) -> int:
    """Run a script with `sh`, and show it in the timeline with its output. Returns its exit code."""
    code = script.encode()
    if len(code) < ARGUMENT_BYTES:
        return await run_shown(turn, tool_id, title, ["sh", "-c", "--", script], env)
    return await run_shown(turn, tool_id, title, ["sh", "-c", FROM_STDIN], env, stdin=code)


async def run_shown(
    turn: Turn, tool_id: str, title: str, argv: Sequence[str], env: dict[str, str], *, stdin: bytes = b""
) -> int:
    process = await turn.keeper.box.spawn(argv, env, merge=True)
    try:
        turn.limits.tool_opened(tool_id)
        started = {"tool_id": tool_id, "title": clip(title, 1000), "kind": "execute"}
        turn.record({"type": "event", "kind": kinds.TOOL_STARTED, "data": started})
        await process.stdin.write(stdin)
        process.stdin.close()
        async for text in process.stdout.text():
            turn.event(kinds.TOOL_OUTPUT, tool_id=tool_id, text=text)
            await turn.recorder.room()
        code = await process.wait()
    except asyncio.CancelledError:
        process.close()
        raise
    process.stdout.discard_the_rest()
    turn.limits.tool_closed(tool_id)
    if not turn.stopping:
        turn.event(kinds.TOOL_FINISHED, tool_id=tool_id, status="failed" if code else "completed", exit_code=code)
    return code


class Shell:
    def serves(self, turn: Turn) -> bool:
        return turn.prompt["engine"]["protocol"] == "shell"

    async def prompt(self, turn: Turn) -> None:
        # The whole run is one tool call, so limits that were asked for the run apply to it.
        asked = turn.prompt["asked_limits"]
        turn.limits.tools_may_be_silent = "silence_seconds" not in asked
        if "timeout_seconds" in asked and "tool_seconds" not in asked:
            turn.limits.values["tool_seconds"] = asked["timeout_seconds"] + 1
        script = turn.prompt["text"]
        if not await turn.permit({"toolCallId": SHELL_TOOL, "title": clip(script, 1000), "kind": "execute"}):
            raise Failure("exit_status", "The command was denied, so it did not run.")
        if code := await run_script(turn, SHELL_TOOL, script, script, turn.env):
            raise Failure("exit_status", f"The command exited with status {code}.")

    async def ask_to_stop(self) -> bool:
        return False

    def close(self) -> None:
        """Nothing of it runs between turns."""
