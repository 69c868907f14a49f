from apps.core import apps


class SpendConfig(apps.AppConfig):
    default = True
    name = "apps.spend"
    plugs = ("budget", "relay")
