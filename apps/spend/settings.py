from useagent import config

MAX_DAILY_USD = config.number("USEAGENT_MAX_DAILY_USD", 200)
MAX_DAILY_TOKENS = config.count("USEAGENT_MAX_DAILY_TOKENS", 200_000_000)
