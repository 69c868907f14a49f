from apps.core import apps


class CommandsConfig(apps.AppConfig):
    default = True
    name = "apps.commands"
    plugs = ("dispatch", "fast")
