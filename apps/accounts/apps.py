from apps.core import apps


class AccountsConfig(apps.AppConfig):
    default = True
    name = "apps.accounts"
    plugs = ("watch",)
