from django.db import Error as DatabaseError
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path

from apps.core.problems import as_problem


def healthz(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"status": "alive"})


def readyz(request: HttpRequest) -> HttpResponse:
    """A process serves only after boot, so all that is left to ask is whether the database answers."""
    try:
        connection.cursor().execute("SELECT 1")
    except DatabaseError as error:
        return as_problem(error).response()
    return JsonResponse({"status": "ready"})


urlpatterns = [path("healthz", healthz), path("readyz", readyz)]
