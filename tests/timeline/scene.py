"""An organization at work, for the sweep and the README's picture. The agent is scripted, and all else is real."""

from pathlib import Path

from apps.engines import inside
from useagent.journeys import puppet

FIX = "Webhook retries hammer a receiver that is down. Add backoff, and cover it with a test."
SHIP = "Looks good. Deploy it to staging."
SCRIPTS = {
    FIX: r"""
def step(title, kind, content, code=None):
    update("tool_call", toolCallId=title, title=title, kind=kind, status="in_progress")
    result = {"metadata": {"exit": code}}
    update("tool_call_update", toolCallId=title, status="completed", content=[content], rawOutput=result)

def text(value):
    return {"type": "content", "content": {"type": "text", "text": value}}

update("agent_thought_chunk", content={"type": "text", "text": "The delay is constant, so it never eases off."})
old = "def delay(attempt: int) -> float:\n    return BASE_SECONDS\n"
new = "def delay(attempt: int) -> float:\n    return min(BASE_SECONDS * 2**attempt, MAX_SECONDS)\n"
step("Edit the retry delay", "edit", {"type": "diff", "path": "webhooks/retry.py", "oldText": old, "newText": new})
step("pytest tests/test_retry.py", "execute", text("tests/test_retry.py \x1b[32m....\n\x1b[1m4 passed\x1b[0m\n"), 0)
say("Retries now **double each time**, up to `MAX_SECONDS`. ")
say("A new test covers the first delay, the growth and the cap.")
""",
    SHIP: r"""
steps = {"Build the image": "completed", "Deploy to staging": "in_progress"}
update("plan", entries=[{"content": step, "status": status} for step, status in steps.items()])
say("Deployed." if ask("./deploy.sh staging") else "I left staging as it was.")
""",
}


def add_scripted_engine(user):
    """The puppet, which looks each prompt up in `SCRIPTS` and runs what it finds."""
    lookup = f"import builtins\nexec = lambda prompt, names: builtins.exec({SCRIPTS!r}[prompt], names)\n"
    command = [f"{inside.PYTHON}/bin/python3", "-ISc", lookup + Path(puppet.__file__).read_text()]
    user.post("/engines", name="scripted", command=command, env={"LD_LIBRARY_PATH": f"{inside.PYTHON}/lib"})
    return "scripted"


def play(user):
    """Returns a run that failed, and one that waits for an approval."""
    user.run("uname -sm")
    failed = user.run(r"printf 'lint \033[32mok\033[0m\ntypes \033[1;31m2 errors\033[0m\n'; exit 2")
    first = user.run(FIX, engine=add_scripted_engine(user))
    waiting = user.submit(SHIP, thread_id=first["thread_id"], approvals="ask")
    user.event(waiting, "approval.requested")
    return failed, waiting
