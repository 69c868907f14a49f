from apps.core import apps


class SubagentsConfig(apps.AppConfig):
    default = True
    name = "apps.subagents"
    plugs = ("cascade", "join", "spawn", "tools")
