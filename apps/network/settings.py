from apps.core.addresses import private_hosts

SANDBOX_PRIVATE_HOSTS = private_hosts("USEAGENT_SANDBOX_PRIVATE_HOSTS")
