"""The django-q2 cluster, as the supervisor runs it."""

import gc
import os
import uuid
from multiprocessing import Event

import django

from useagent.server.processes import die_with_parent

if __name__ == "__main__":
    # Left alone, django-q2's workers would outlive a killed parent and keep working.
    os.register_at_fork(after_in_child=die_with_parent)
    gc.disable()
    django.setup()

    from django_q.cluster import Sentinel

    # A dead worker may have held the queue's lock or a duty. A new cluster is sure to be whole, and a new worker not.
    Sentinel.reincarnate = lambda self, process: os._exit(1)
    # The collector would otherwise write to every imported object, and each fork would get its own copy.
    gc.freeze()
    gc.enable()
    # `Cluster` would only add a process that waits for this one. SIGTERM ends it at once: duties are transactions
    # that are found again from the tables, so there is nothing to finish first.
    Sentinel(Event(), Event(), uuid.uuid4())
