import environ

from apps.core.addresses import private_hosts

WEBHOOK_PRIVATE_HOSTS = private_hosts("USEAGENT_WEBHOOK_PRIVATE_HOSTS")
WEBHOOK_TIMEOUT_SECONDS = environ.Env().float("USEAGENT_WEBHOOK_TIMEOUT_SECONDS", 15)
