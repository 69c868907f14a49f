from apps.core import apps


class WebhooksConfig(apps.AppConfig):
    default = True
    name = "apps.webhooks"
    plugs = ("announce",)
