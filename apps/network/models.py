from django.db import models
from django.db.models import Q

from apps.accounts.models import Owned
from apps.events.models import Thread


class AllowedHost(Owned):
    host = models.CharField(
        max_length=300,
        help_text="Such as example.com, example.com:8443 or *.example.com. A lone * is every public host.",
    )
    thread = models.ForeignKey(
        Thread, models.CASCADE, null=True, related_name="+", db_constraint=False, help_text="If not for all threads."
    )
    creator = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["organization", "host"], condition=Q(thread=None), name="host_once"),
            models.UniqueConstraint(fields=["thread", "host"], name="host_once_per_thread"),
        ]

    def __str__(self) -> str:
        return self.host
