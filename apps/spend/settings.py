import environ

_env = environ.Env()

MAX_DAILY_USD = _env.float("USEAGENT_MAX_DAILY_USD", 200)
MAX_DAILY_TOKENS = _env.int("USEAGENT_MAX_DAILY_TOKENS", 200_000_000)
