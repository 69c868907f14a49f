from apps.core import apps


class WorkpiecesConfig(apps.AppConfig):
    default = True
    name = "apps.workpieces"
    plugs = ("tools",)
