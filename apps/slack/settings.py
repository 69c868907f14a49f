import environ

SLACK_API_URL = environ.Env().str("USEAGENT_SLACK_API_URL", "https://slack.com/api").strip().rstrip("/") + "/"
