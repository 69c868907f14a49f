from apps.core import apps


class DesktopConfig(apps.AppConfig):
    default = True
    name = "apps.desktop"
    plugs = ("tools",)
