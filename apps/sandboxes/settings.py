"""Where sandboxes run. docs/providers.md describes each setting."""

import shlex
import sys

import environ

from useagent import config

env = environ.Env()

PROVIDER = env.str("USEAGENT_PROVIDER", "").strip().lower() or (
    "bubblewrap" if sys.platform == "linux" else "container"
)
MIN_FREE_BYTES = config.size("USEAGENT_MIN_FREE", "1Gi")
KEEPER_URL = config.keeper_url()

SANDBOX_IMAGE = env.str("USEAGENT_SANDBOX_IMAGE", "useagent").strip()
ALLOWED_IMAGES = env.str("USEAGENT_ALLOWED_IMAGES", "").replace(",", " ").split()
SANDBOX_ENGINES = env.str("USEAGENT_SANDBOX_ENGINES", "").strip()
SANDBOX_MEMORY = config.size("USEAGENT_SANDBOX_MEMORY", "4Gi")
SANDBOX_DISK = config.size("USEAGENT_SANDBOX_DISK", "20Gi")
SANDBOX_CPUS = config.number("USEAGENT_SANDBOX_CPUS", 2)
SANDBOX_PROCESSES = config.count("USEAGENT_SANDBOX_PROCESSES", 2048)
CONTAINER_RUNTIME = shlex.split(env.str("USEAGENT_CONTAINER_RUNTIME", "docker"))
CONTAINER_NETWORK = env.str("USEAGENT_CONTAINER_NETWORK", "host" if sys.platform == "linux" else "bridge").strip()
KUBERNETES_NAMESPACE = env.str("USEAGENT_KUBERNETES_NAMESPACE", "useagent-sandboxes").strip()
KUBERNETES_STORAGE_CLASS = env.str("USEAGENT_KUBERNETES_STORAGE_CLASS", "").strip()
KUBERNETES_PATIENCE = config.number("USEAGENT_KUBERNETES_PATIENCE", 120)
