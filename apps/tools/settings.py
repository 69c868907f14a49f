import environ

env = environ.Env()

#: How long a task may go without a worker before it is flagged. 0 turns the flagging off.
STALL_SECONDS = env.float("USEAGENT_STALL_SECONDS", 30)
MONITOR_SECONDS = max(0.05, env.float("USEAGENT_MONITOR_SECONDS", 1))
MAX_QUEUED_TASKS = env.int("USEAGENT_MAX_QUEUED_TASKS", 100_000)
