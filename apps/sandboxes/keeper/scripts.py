"""Scripts that people write, such as `setup` and `verify`."""

import re

from apps.sandboxes.keeper.shell import run_shown
from apps.sandboxes.keeper.turn import Turn

# People write `source` and `[[`, and expect the first failing line to end the script.
_LAUNCH = """
    script=$(mktemp) && cat > "$script" && chmod +x "$script" || exit
    exec < /dev/null
    [ "$(head -c 2 "$script")" = '#!' ] && exec "$script"
    exec "$(command -v bash || echo sh)" -e "$script"
"""


async def run_written_script(turn: Turn, tool_id: str, title: str, script: str, env: dict[str, str]) -> int:
    """Run it in the workspace, and show it in the timeline. Returns its exit code."""
    # Browsers and Windows editors end lines with CR LF, and a shell takes the CR for part of the command.
    text = re.sub(r"\r\n?", "\n", script.removeprefix("\ufeff")).lstrip()
    return await run_shown(turn, tool_id, title, ["/bin/sh", "-c", _LAUNCH], env, stdin=text.encode())
