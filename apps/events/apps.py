from apps.core import apps


class EventsConfig(apps.AppConfig):
    default = True
    name = "apps.events"
    verbose_name = "Threads"
    plugs = ("feeds",)
