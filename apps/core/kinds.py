"""The kinds of event that the core writes. docs/api.md describes their data."""

RUN_ACCEPTED = "run.accepted"
RUN_STARTED = "run.started"
RUN_RECONCILING = "run.reconciling"
RUN_FINISHED = "run.finished"
RUN_SEALED = "run.sealed"
MESSAGE_DELTA = "message.delta"
REASONING_DELTA = "reasoning.delta"
TOOL_STARTED = "tool.started"
TOOL_OUTPUT = "tool.output"
TOOL_FINISHED = "tool.finished"
PLAN_UPDATED = "plan.updated"
FILE_CHANGED = "file.changed"
USAGE_UPDATED = "usage.updated"
SCREEN_UPDATED = "screen.updated"
WARNING = "warning"

#: Kinds whose `text` continues that of the one before.
STREAMED = frozenset({MESSAGE_DELTA, REASONING_DELTA, TOOL_OUTPUT})
#: Kinds that replace the one before.
SUPERSEDING = frozenset({RUN_RECONCILING, PLAN_UPDATED, USAGE_UPDATED, SCREEN_UPDATED})
#: Kinds that say only what the run's own fields say.
LIFECYCLE = frozenset({RUN_ACCEPTED, RUN_STARTED, RUN_FINISHED, RUN_SEALED})
