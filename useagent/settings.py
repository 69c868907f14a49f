"""Django's settings. Operators set environment variables; docs/settings.md lists them."""

import os
import pkgutil
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from psycopg.conninfo import conninfo_to_dict

import apps
from useagent import config

django_stubs_ext.monkeypatch()
env = environ.Env()
PACKAGE = Path(__file__).parent

HOME = config.home()
ENGINES_DIR = config.engines_folder()
PUBLIC_URL = config.public_url()
LOCAL_URL = config.local_url()
SECRET_KEY = config.key("secret_key")
ENCRYPTION_KEYS = config.key("encryption_key").split(",")

# A real engine takes about 0.5 GB, and its builds and tests need as much again.
_gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2**30
MAX_SANDBOXES = config.count("USEAGENT_MAX_SANDBOXES", max(1, _gigabytes - 1))
MAX_QUEUED = config.count("USEAGENT_MAX_QUEUED", 100_000)
RECOVERY_DEADLINE = config.number("USEAGENT_RECOVERY_DEADLINE", 300)
IDLE_SECONDS = config.number("USEAGENT_IDLE_SECONDS", 600)
SLICE_SECONDS = config.number("USEAGENT_SLICE_SECONDS", 10)
MAX_REQUEST_BYTES = config.size("USEAGENT_MAX_REQUEST_BYTES", 2**20)
MAX_UPLOAD_BYTES = config.size("USEAGENT_MAX_UPLOAD_BYTES", 256 * 2**20)
MAX_JSON_DEPTH = config.count("USEAGENT_MAX_JSON_DEPTH", 64, least=8, most=256)
RUN_LIMITS = {
    name: (config.size if name.endswith("_bytes") else config.number)(f"USEAGENT_{name.upper()}", default)
    for name, default in {
        "timeout_seconds": 6 * 3600,
        "silence_seconds": 15 * 60,
        "tool_seconds": 30 * 60,
        "approval_seconds": 3600,
        "max_tool_calls": 10_000,
        "max_tokens": 20_000_000,
        "max_cost_usd": 20,
        "max_output_bytes": 256 * 2**20,
        "max_frame_bytes": 16 * 2**20,
    }.items()
}

DEBUG = False
_public = urlsplit(PUBLIC_URL)
_names = {"localhost", "127.0.0.1", "::1", _public.hostname or "", urlsplit(LOCAL_URL).hostname or ""}
_names.add(urlsplit(config.keeper_url()).hostname or "")
ALLOWED_HOSTS = [f"[{name}]" if ":" in name else name for name in _names]
ALLOWED_HOSTS += env.list("USEAGENT_ALLOWED_HOSTS", default=[])
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_public.netloc}"]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
DATA_UPLOAD_MAX_MEMORY_SIZE = MAX_REQUEST_BYTES

PRODUCT_APPS = [f"apps.{found.name}" for found in pkgutil.iter_modules(apps.__path__)]
INSTALLED_APPS = [
    *PRODUCT_APPS,
    "unfold.apps.BasicAppConfig",
    "useagent.admin_config.AdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.postgres",
    "django.contrib.staticfiles",
    "axes",
    "django_filters",
    "django_linear_migrations",
    "django_q",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "pgtrigger",
    "rest_framework",
]
FIRST_PARTY_APPS = [name for name in PRODUCT_APPS if find_spec(f"{name}.migrations")]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "apps.timeline.policy.ContentSecurityPolicy",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "useagent.urls"
ASGI_APPLICATION = "useagent.asgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # The first is where a wheel has them, the second where a checkout has them.
        "DIRS": [PACKAGE / "templates", PACKAGE.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "apps.accounts.navigation.navigation",
            ]
        },
    }
]
STATIC_URL = "/static/"
SERVESTATIC_USE_FINDERS = True
SERVESTATIC_USE_STATIC_ROOT = False
MEDIA_ROOT = HOME / "files"

# Read by libpq's own parser, so that the supervisor and Django can never mean different databases.
_database = conninfo_to_dict(config.database_url())
_database["options"] = f"{_database.get('options', '')} -c jit=off"
DATABASES: dict[str, dict[str, Any]] = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": _database.pop("dbname", _database.get("user")),
        "OPTIONS": {"prepare_threshold": 2, "connect_timeout": 5, **_database},
        "CONN_HEALTH_CHECKS": True,
    }
}
if os.environ.get("USEAGENT_PROCESS") == "web":
    _size = config.count("USEAGENT_POOL_SIZE", 10, least=2)
    DATABASES["default"]["OPTIONS"]["pool"] = {"min_size": 2, "max_size": _size, "timeout": 10}
else:
    # A pool would be shared across the cluster's forks.
    DATABASES["default"]["CONN_MAX_AGE"] = None
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "apps.accounts.backends.MemberBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "/login"
LOGIN_REDIRECT_URL = "/"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = 0.25
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_LOCKOUT_TEMPLATE = "accounts/locked.html"
AXES_RESET_ON_SUCCESS = True
AXES_ENABLE_ADMIN = False
AXES_VERBOSE = False

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "apps.accounts.authentication.KeyAuthentication",
        "apps.accounts.authentication.CookieAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["apps.accounts.authentication.HasRole"],
    "DEFAULT_PARSER_CLASSES": ["apps.core.rest.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "apps.core.rest.Negotiation",
    "DEFAULT_PAGINATION_CLASS": "apps.core.rest.Pagination",
    "DEFAULT_FILTER_BACKENDS": ["apps.core.filters.Backend"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "apps.core.problems.handle_exception",
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "UseAgent",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {"StatusEnum": "apps.runs.models.Status"},
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

Q_CLUSTER = {
    "name": "useagent",
    "broker_class": "apps.core.broker.DutyBroker",
    "workers": config.count("USEAGENT_CLUSTER_WORKERS", 4, least=1),
    "timeout": 120,
    "retry": 150,
    "ack_failures": True,
    "save_limit": -1,
    "catch_up": False,
    "scheduler": False,
    "recycle": 100_000,
    "log_level": "WARNING",
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"()": "apps.operations.logs.formatter", "name": env.str("USEAGENT_LOG_FORMAT", "text")}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "root": {"handlers": ["stderr"], "level": env.str("USEAGENT_LOG_LEVEL", "WARNING").upper()},
    "filters": {"host": {"()": "apps.operations.logs.UnknownHost"}},
    "loggers": {
        "django.request": {"level": "ERROR"},
        "django.security.DisallowedHost": {"filters": ["host"]},
        "psycopg.pool": {"level": "ERROR"},
    },
}

# An app keeps the settings that only it needs in its own `settings.py`.
for _app in PRODUCT_APPS:
    if find_spec(f"{_app}.settings"):
        _own = vars(import_module(f"{_app}.settings"))
        globals().update({name: value for name, value in _own.items() if name.isupper()})
