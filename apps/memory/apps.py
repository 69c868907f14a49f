from apps.core import apps


class MemoryConfig(apps.AppConfig):
    default = True
    name = "apps.memory"
    plugs = ("prompting", "tools")
