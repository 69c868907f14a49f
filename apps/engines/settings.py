from apps.core.addresses import private_hosts
from apps.engines import providers

MODEL_PRIVATE_HOSTS = private_hosts(providers.PRIVATE_HOSTS)
