from useagent import config

SCHEDULE_MAX_FAILURES = config.count("USEAGENT_SCHEDULE_MAX_FAILURES", 5, least=1)
SCHEDULE_MAX_WAITING = config.count("USEAGENT_SCHEDULE_MAX_WAITING", 10, least=1)
