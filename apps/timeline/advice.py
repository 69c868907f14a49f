"""What a page says about a run that failed or waits: a heading, and what to do."""

FAILURES = {
    "engine_error": ("The engine reported an error", "Retry. If it happens again, try another model or engine."),
    "engine_exited": ("The engine quit", "Retry: the workspace is kept. `useagent doctor` checks the engine."),
    "exit_status": ("The command failed", "Read its output above, then reply with a corrected command."),
    "model_auth": ("The model provider refused the key", "An owner can set a new key with `useagent connect`."),
    "model_rate_limited": ("The model provider is rate limiting", "Wait a minute and retry, or choose another model."),
    "model_unavailable": ("The model is unavailable", "Check the model's name and the provider's status, then retry."),
    "repo_error": ("The repository could not be read", "Check its address, the ref and the access token."),
    "sandbox_unavailable": ("No sandbox would start", "An operator can find the cause with `useagent doctor`."),
    "sandbox_lost": ("The sandbox was lost", "Reply to go on from the files as they are, or retry."),
    "recovery_deadline": ("The sandbox stopped answering", "Check what the run had already done, then retry."),
    "timed_out": ("The run ran out of time", "Reply to go on, or split the task into smaller ones."),
    "stalled": ("The engine went silent", "Reply to go on. The workspace is kept."),
    "budget_exceeded": ("The run reached its budget", "Reply to go on, or ask an operator to raise the limit."),
    "output_limit": ("The run wrote too much output", "Send large output to a file, then reply to go on."),
    "setup_failed": ("The environment's set-up failed", "Read its output above, correct the script, then retry."),
    "verify_failed": ("The checks did not pass", "Reply and ask for the failures above to be fixed."),
    "publish_failed": ("The changes were not published", "They are kept. Check the token's write access, then retry."),
    "restored": ("The server was restored from a backup", "Check what the run had already done, then retry."),
}

WAITS = {
    "thread": "Queued behind the current run",
    "capacity": "Waiting for a sandbox",
    "disk": "Waiting for free disk space",
    "approval": "Waiting for approval",
    "tool": "Waiting for a tool worker",
    "children": "Waiting for subagents",
    "reconcile": "Reconnecting to the sandbox",
}
