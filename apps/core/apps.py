from importlib import import_module

from django import apps


class AppConfig(apps.AppConfig):
    """The base of every app's config. Import it through its module, or Django sees two configs."""

    default = False
    #: Modules of this app that register hooks, duties, outbox handlers or gateway tools when imported.
    plugs: tuple[str, ...] = ()

    def ready(self) -> None:
        for module in self.plugs:
            import_module(f"{self.name}.{module}")


class CoreConfig(AppConfig):
    default = True
    name = "apps.core"
    verbose_name = "Operations"
    plugs = ("heartbeat",)
