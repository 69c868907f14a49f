from apps.core.addresses import private_hosts
from useagent import config

WEBHOOK_PRIVATE_HOSTS = private_hosts("USEAGENT_WEBHOOK_PRIVATE_HOSTS")
WEBHOOK_TIMEOUT_SECONDS = config.number("USEAGENT_WEBHOOK_TIMEOUT_SECONDS", 15, least=0.1)
