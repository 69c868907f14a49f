"""A sandbox image from this machine's own files, laid out as `deploy/Dockerfile` lays out the real one."""

import importlib.util
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.environment import ROOT

PROGRAMS = "sh bwrap tar find sync cat ls seq sleep touch true env id head wc grep setsid"
PACKAGES = "aiohttp aiohappyeyeballs aiosignal attr frozenlist idna multidict propcache yarl websockets zstandard"
UNUSED = shutil.ignore_patterns("test", "site-packages", "config-*", "idlelib", "tkinter", "ensurepip", "*.opt-?.pyc")


def build(root: Path) -> Path:
    root.chmod(0o755)
    for name in ("bin", "lib", "lib64"):
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    for name in ("dev", "etc", "proc", "tmp", "engines", "thread", "usr/local/bin"):
        (root / name).mkdir(parents=True)
    library = root / "usr/local/lib" / f"python{sysconfig.get_python_version()}"
    shutil.copytree(sysconfig.get_path("stdlib"), library, ignore=UNUSED)
    packages = library / "site-packages"
    shutil.copytree(ROOT / "apps", packages / "apps", ignore=shutil.ignore_patterns("static"))
    for name in PACKAGES.split():
        shutil.copytree(Path(importlib.util.find_spec(name).origin).parent, packages / name)
    shutil.copy(importlib.util.find_spec("typing_extensions").origin, packages)
    shutil.copy(ROOT / "deploy/useagent-keeper", root / "usr/local/bin")
    shutil.copy(sys.executable, root / "usr/local/bin/python3")
    programs = [shutil.which(name, path="/usr/bin:/bin") for name in PROGRAMS.split()]
    for program in programs:
        shutil.copy(program, root / "usr/bin")
    linked = subprocess.run(["ldd", sys.executable, *programs, *library.rglob("*.so")], capture_output=True, text=True)
    for path in map(Path, set(re.findall(r"(/\S+) \(0x", linked.stdout))):
        # The loader is named by its whole path, and finds all others in /usr/lib.
        shutil.copy(path, root / (path.relative_to("/") if path.name.startswith("ld-") else "usr/lib"))
    return root
