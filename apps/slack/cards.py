"""What our messages say. Every piece of a user's or an agent's text goes through `mrkdwn`."""

from typing import Any

from apps.approvals.decide import WHY
from apps.approvals.models import Approval, Decision, Reason
from apps.core.text import headline
from apps.runs.models import Run, Status, WaitingOn
from apps.slack import mrkdwn
from apps.slack.mrkdwn import escape, link

MAX_PARTS = 40
SECTION = 2900  # Slack takes 3,000.
Message = dict[str, Any]
STATES = {
    Status.QUEUED: ":hourglass_flowing_sand: Queued",
    Status.RUNNING: ":gear: Working",
    Status.COMPLETED: ":white_check_mark: Completed",
    Status.FAILED: ":x: Failed",
    Status.CANCELLED: ":no_entry_sign: Stopped",
}


def _card(sections: list[str], *buttons: dict[str, Any]) -> Message:
    # Without `verbatim`, Slack would turn a bare @here into a ping.
    blocks = [{"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}} for text in sections]
    actions = [{"type": "actions", "elements": list(buttons)}] if buttons else []
    return {"text": sections[0], "blocks": [*blocks, *actions]}


def _button(label: str, action: str, value: object, **style: str) -> dict[str, Any]:
    text = {"type": "plain_text", "text": label}
    return {"type": "button", "text": text, "action_id": action, "value": str(value), **style}


def _quoted(text: str) -> tuple[str, bool]:
    """As much as one section holds, and whether that is all."""
    first, *rest = mrkdwn.split([mrkdwn.code(text[: 2 * SECTION])], SECTION) or ["(empty)"]
    return first, not rest and len(text) <= 2 * SECTION


def status(run: Run, *, titled: bool) -> Message:
    state = STATES[Status(run.status)]
    if not run.ended and run.cancel_requested_at:
        state = ":hourglass_flowing_sand: Stopping"
    elif run.waiting_on == WaitingOn.APPROVAL:
        state = ":raised_hand: Waiting for approval"
    facts = [state]
    if run.finished_at and run.started_at:
        minutes, seconds = divmod(round((run.finished_at - run.started_at).total_seconds()), 60)
        facts.append(f"{minutes} min {seconds} s" if minutes else f"{seconds} s")
    if run.ended and (cost := run.usage.get("cost_usd")):
        facts.append(f"${cost:,.2f}" if cost >= 0.01 else "under $0.01")
    if run.pull_request_url:
        facts.append(link(run.pull_request_url, "Pull request"))
    line = " · ".join([*facts, link(run.url, "Open")])
    title = headline(run.prompt, 120)
    sections = [f"*{escape(title)}*\n{line}" if titled else line]
    if run.failure:
        sections.append(_quoted(f"{run.failure['code']}: {run.failure['message']}")[0])
    stoppable = not run.ended and not run.cancel_requested_at
    return _card(sections, *([_button("Stop", "stop", run.id, style="danger")] if stoppable else []))


def approval(asked: Approval, run: Run) -> Message:
    if not asked.decision:
        heading = ":raised_hand: Approval needed"
    elif asked.decision == Decision.ALLOW:
        heading = f":white_check_mark: Allowed by {escape(asked.decided_by or '')}"
    else:
        heading = (
            f":no_entry_sign: {WHY.get(Reason(str(asked.reason))) or f'Denied by {escape(str(asked.decided_by))}'}"
        )
    text, whole = _quoted(asked.detail if asked.title in asked.detail else f"{asked.title}\n{asked.detail}")
    sections = [heading, text]
    if not whole:
        sections.append(f"This is only the start. {link(run.url, 'Read all of it')} before you answer.")
    buttons = [_button("Allow", "allow", asked.id, style="primary"), _button("Deny", "deny", asked.id)]
    return _card(sections, *([] if asked.decision else buttons))


def answer(run: Run) -> list[str]:
    most = MAX_PARTS * mrkdwn.LIMIT
    text = (run.result or "")[:most]
    parts = mrkdwn.split([mrkdwn.code(text)] if run.settings["engine"] == "shell" else mrkdwn.convert(text))
    if len(parts) > MAX_PARTS or len(text) == most:
        return [*parts[:MAX_PARTS], f"The answer goes on. {link(run.url, 'Read all of it')}."]
    return parts
