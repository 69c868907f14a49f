from apps.core import apps


class VaultConfig(apps.AppConfig):
    default = True
    name = "apps.vault"
    verbose_name = "Secrets"
    plugs = ("giving",)
