from apps.core import apps


class SlackConfig(apps.AppConfig):
    default = True
    name = "apps.slack"
    plugs = ("messages", "posting", "reports", "socket_mode")
