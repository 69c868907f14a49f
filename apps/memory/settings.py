import environ

MAX_MEMORIES = environ.Env().int("USEAGENT_MAX_MEMORIES", 250_000)
