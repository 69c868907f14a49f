from apps.core import apps


class OperationsConfig(apps.AppConfig):
    default = True
    name = "apps.operations"
    plugs = ("run_log",)
