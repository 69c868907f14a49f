from apps.core import apps


class StorageConfig(apps.AppConfig):
    default = True
    name = "apps.storage"
    plugs = ("checkpoints", "deletion", "floor", "resuming", "retention")
