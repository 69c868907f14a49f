import environ

from apps.core.addresses import private_hosts

_env = environ.Env()

#: Folders of this machine that environments may show, read-only, in their sandboxes.
HOST_FOLDERS = [path.strip() for path in _env.list("USEAGENT_HOST_FOLDERS", default=[]) if path.strip()]
GIT_PRIVATE_HOSTS = private_hosts("USEAGENT_GIT_PRIVATE_HOSTS")
