from apps.core import apps


class NetworkConfig(apps.AppConfig):
    default = True
    name = "apps.network"
    plugs = ("rules",)
