from apps.core import apps


class ToolsConfig(apps.AppConfig):
    default = True
    name = "apps.tools"
    verbose_name = "Worker tools"
    plugs = ("conductor", "fast", "monitor", "offer")
