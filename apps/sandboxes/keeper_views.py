"""The base of the views under `/keeper/runs/<uuid:run_id>/`, through which keepers move files."""

from typing import Any

from rest_framework.request import Request
from rest_framework.views import APIView

from apps.accounts.tokens import digest
from apps.core.asgi import UPLOAD_PATHS, bearer
from apps.core.problems import Problem
from apps.runs.models import Run, Status
from apps.sandboxes.models import STANDING, Sandbox

UPLOAD_PATHS.append("/keeper/runs/")


class KeeperView(APIView):
    """A generation's token is good only for the run that it has in flight, which is `self.run`."""

    authentication_classes = permission_classes = ()
    schema = None
    run: Run

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        token = bearer(request.headers.get("Authorization")) or ""
        generation = Sandbox.objects.filter(digest=digest(token), state__in=STANDING).values("id")
        run = Run.objects.filter(id=kwargs["run_id"], status=Status.RUNNING, sandbox_id__in=generation).first()
        if not run:
            raise Problem(401, "authentication_failed", "This token has no such run in flight.")
        self.run = run
