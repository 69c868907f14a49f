from apps.core import apps


class RunsConfig(apps.AppConfig):
    default = True
    name = "apps.runs"
    plugs = ("canonicalize", "transcripts")
