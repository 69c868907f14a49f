import shutil

from apps.sandboxes.keeper.desktop.display import PROGRAMS

#: Of the host's programs, a sandbox sees only these.
SEEN = "/usr/local/bin:/usr/bin:/bin"


def missing(path: str = SEEN) -> list[str]:
    """The Debian packages that the desktop needs and this host lacks."""
    return [name.lower() for name in PROGRAMS if not shutil.which(name, path=path)]
