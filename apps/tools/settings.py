from useagent import config

#: How long a task may go without a worker before it is flagged. 0 turns the flagging off.
STALL_SECONDS = config.number("USEAGENT_STALL_SECONDS", 30)
MONITOR_SECONDS = max(0.05, config.number("USEAGENT_MONITOR_SECONDS", 1))
MAX_QUEUED_TASKS = config.count("USEAGENT_MAX_QUEUED_TASKS", 100_000)
