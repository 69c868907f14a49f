from apps.core import apps


class SandboxesConfig(apps.AppConfig):
    default = True
    name = "apps.sandboxes"
    plugs = ("capacity", "gateway", "link", "reconcile", "sweep")
