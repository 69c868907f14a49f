"""A sandbox image from this machine's own files, laid out as `deploy/Dockerfile` lays out the real one."""

import re
import shutil
import subprocess
import sys
import sysconfig
from functools import partial
from pathlib import Path

from tests.environment import ROOT

PROGRAMS = "sh bwrap tar find sync cat ls seq sleep touch true env id head wc grep setsid"
#: Prints what a keeper can import, so that the image need not hold all of the server's packages.
IMPORTS = """
import importlib, pkgutil, sys, uvloop, websockets.asyncio.client, apps.sandboxes.keeper as keeper
for found in pkgutil.walk_packages(keeper.__path__, keeper.__name__ + "."):
    if not found.name.endswith("__main__"):
        importlib.import_module(found.name)
print(*{getattr(module, "__file__", None) for module in sys.modules.values()}, sep="\\n")
"""
UNUSED = shutil.ignore_patterns(
    *("test", "site-packages", "config-*", "idlelib", "*tkinter*", "turtle*", "ensurepip", "lib2to3", "distutils"),
    *("pydoc*", "unittest", "_test*", "_codecs_*", "_cffi*", "*.opt-?.pyc", "*.c", "static", "migrations"),
)


def build(root: Path) -> Path:
    root.chmod(0o755)
    for name in ("bin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    for name in ("dev", "etc", "proc", "tmp", "engines", "thread", "usr/local/bin"):
        (root / name).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    library = root / "usr/local/lib" / f"python{sysconfig.get_python_version()}"
    shutil.copytree(sysconfig.get_path("stdlib"), library, ignore=UNUSED)
    packages = library / "site-packages"
    shutil.copytree(ROOT / "apps", packages / "apps", ignore=UNUSED)
    installed = Path(sysconfig.get_path("platlib"))
    used = map(Path, subprocess.check_output([sys.executable, "-c", IMPORTS], cwd=ROOT, text=True).splitlines())
    for name in {path.relative_to(installed).parts[0] for path in used if installed in path.parents}:
        copy = partial(shutil.copytree, ignore=UNUSED) if (installed / name).is_dir() else shutil.copy
        copy(installed / name, packages / name)
    shutil.copy(ROOT / "deploy/useagent-keeper", root / "usr/local/bin")
    shutil.copy(sys.executable, root / "usr/local/bin/python3")
    programs = [shutil.which(name, path="/usr/bin:/bin") for name in PROGRAMS.split()]
    for program in programs:
        shutil.copy(program, root / "usr/bin")
    linked = subprocess.run(["ldd", sys.executable, *programs, *library.rglob("*.so")], capture_output=True, text=True)
    for path in map(Path, set(re.findall(r"(/\S+) \(0x", linked.stdout))):
        # The loader is named by its whole path, and finds all others in /usr/lib.
        shutil.copy(path, root / (path.relative_to("/") if path.name.startswith("ld-") else "usr/lib"))
    subprocess.run(["strip", "--strip-debug", *library.rglob("*.so"), *root.glob("usr/lib/libpython*")], check=True)
    return root
