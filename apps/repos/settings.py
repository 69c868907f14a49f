import environ

_env = environ.Env()

#: Folders of this machine that environments may show, read-only, in their sandboxes.
HOST_FOLDERS = [path.strip() for path in _env.list("USEAGENT_HOST_FOLDERS", default=[]) if path.strip()]
