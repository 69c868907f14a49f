from apps.core import apps


class SchedulesConfig(apps.AppConfig):
    default = True
    name = "apps.schedules"
    plugs = ("duties",)
