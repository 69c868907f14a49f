"""Which images a run may name. An image holds the keeper, which is trusted, so the operator lists them."""

from fnmatch import fnmatchcase

from django.conf import settings

from apps.runs.models import Run


def image_problem(run: Run) -> str | None:
    image = run.settings.get("image")
    if not image:
        return None
    if settings.PROVIDER == "bubblewrap":
        return f"The image {image!r} needs USEAGENT_PROVIDER to be container or kubernetes."
    if not any(fnmatchcase(image, pattern) for pattern in (settings.SANDBOX_IMAGE, *settings.ALLOWED_IMAGES)):
        return f"The image {image!r} is not in the operator's USEAGENT_ALLOWED_IMAGES."
    return None


def allowed_image(run: Run) -> str:
    """Empty for the default image. A run that names a forbidden one gets that, and fails before it is prompted."""
    return "" if image_problem(run) else run.settings.get("image") or ""
