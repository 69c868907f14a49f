"""Each replica reports itself, and so learns of the others that its keepers can move to."""

import shutil
import socket
from datetime import timedelta
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from apps.core.background import in_database, service
from apps.core.batch import wake
from apps.core.wakeups import hub
from apps.sandboxes.models import Replica
from apps.sandboxes.providers import provider

REPORT_SECONDS = 5
PRESENT = timedelta(seconds=4 * REPORT_SECONDS)
REMEMBERED = timedelta(days=7)
LOCAL_NAMES = ("127.0.0.1", "::1", "localhost", "host.docker.internal")

_known: list[Replica] = []


def has_space() -> bool:
    return shutil.disk_usage(settings.HOME).free >= settings.MIN_FREE_BYTES


def present(within: timedelta = PRESENT) -> QuerySet[Replica]:
    return Replica.objects.filter(seen_at__gt=Now() - within)


def peers(machine: str) -> list[str]:
    """Where a keeper on this machine can reach a replica. Another host's loopback would be the wrong server."""
    hosts = {each.host for each in _known if each.machine == machine}
    reachable = (each for each in _known if each.host in hosts or urlsplit(each.url).hostname not in LOCAL_NAMES)
    return sorted({each.url for each in reachable if vars(each)["present"]})


def report() -> None:
    facts = {"host": socket.gethostname(), "has_space": has_space(), "seen_at": Now()}
    ours = Replica(machine=provider().machine, url=settings.KEEPER_URL, **facts)
    Replica.objects.bulk_create([ours], update_conflicts=True, unique_fields=["machine", "url"], update_fields=[*facts])
    _known[:] = Replica.objects.annotate(present=Q(seen_at__gt=Now() - PRESENT))


def arrive() -> None:
    """At boot. The others are told at once, so that their keepers need not wait to learn of this one."""
    Replica.objects.filter(seen_at__lt=Now() - REMEMBERED).delete()
    report()
    wake("replicas")


@service
async def keep_reporting() -> None:
    with hub.alarm("replicas") as alarm:
        while True:
            await in_database(report)
            await alarm.wait(REPORT_SECONDS)
