"""Settings for production. docs/operations.md describes each."""

from pathlib import Path

import environ

from useagent import config

env = environ.Env()

MEDIA_ROOT = Path(env.str("USEAGENT_FILES", "").strip() or config.home() / "files").expanduser().resolve()
MAX_CHECKPOINT_BYTES = config.size("USEAGENT_MAX_CHECKPOINT", "20G")
SECRET_KEY_FALLBACKS = env.list("USEAGENT_OLD_SECRET_KEYS", default=[])

if config.public_url().lower().startswith("https://"):
    # The server speaks no TLS itself, so an https address means that a proxy stands in front of it.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = config.public_url().split("/")[2]
    # Keepers, probes and programs on the same network come without the proxy, and bring no cookie.
    SECURE_REDIRECT_EXEMPT = [r"^(api|conductor|keeper)/", r"^(healthz|readyz|metrics)$"]
    SECURE_HSTS_SECONDS = config.count("USEAGENT_HSTS_SECONDS", 180 * 86400)
    # These two ask for HSTS on subdomains and in browsers' lists, which only the domain's owner can decide.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
