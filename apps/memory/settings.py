from useagent import config

MAX_MEMORIES = config.count("USEAGENT_MAX_MEMORIES", 250_000)
