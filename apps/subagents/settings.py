from useagent import config

MAX_CHILD_DEPTH = config.count("USEAGENT_MAX_CHILD_DEPTH", 3)
MAX_CHILDREN = config.count("USEAGENT_MAX_CHILDREN", 50)
MAX_DESCENDANTS = config.count("USEAGENT_MAX_DESCENDANTS", 200)
