import shutil
from collections.abc import Iterator

from django.conf import settings

from apps.core.checkup import Finding
from apps.sandboxes.keeper.desktop.display import PROGRAMS

#: Of the host's programs, a sandbox sees only these.
SEEN = "/usr/local/bin:/usr/bin:/bin"


def checks(path: str = SEEN) -> Iterator[Finding]:
    if settings.PROVIDER != "bubblewrap":
        yield Finding("ok", "desktop", f"Not checked. To use it, the sandboxes' image needs {', '.join(PROGRAMS)}.")
    elif missing := [name for name in PROGRAMS if not shutil.which(name, path=path)]:
        fix = f"Run: sudo apt-get install {' '.join(missing).lower()}"
        yield Finding("warn", "desktop", f"Sandboxes on this host lack {', '.join(missing)}. {fix}")
    else:
        yield Finding("ok", "desktop", f"{', '.join(PROGRAMS)} are installed.")
