from apps.core import apps


class ReposConfig(apps.AppConfig):
    default = True
    name = "apps.repos"
    verbose_name = "Repositories"
    plugs = ("requests", "prompts", "diffs", "environments", "pull_requests")
