from apps.core import apps


class ReleasesConfig(apps.AppConfig):
    default = True
    name = "apps.releases"
    plugs = ("records",)
