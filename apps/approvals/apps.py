from apps.core import apps


class ApprovalsConfig(apps.AppConfig):
    default = True
    name = "apps.approvals"
    plugs = ("asking", "expiry")
