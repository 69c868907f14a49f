from apps.core import apps


class ArtifactsConfig(apps.AppConfig):
    default = True
    name = "apps.artifacts"
    verbose_name = "Files"
    plugs = ("blobs", "tools", "uploads")
