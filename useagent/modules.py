from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from django.conf import settings


def app_modules(name: str) -> list[ModuleType]:
    """The module of this name from each app that has one."""
    return [import_module(f"{app}.{name}") for app in settings.PRODUCT_APPS if find_spec(f"{app}.{name}")]
