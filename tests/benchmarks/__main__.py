"""`make bench`, or `make bench ONLY="core peer_accepts"` for some."""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path

for name in sys.argv[1:] or [found.name for found in pkgutil.iter_modules([str(Path(__file__).parent)])]:
    if not name.startswith("_") and hasattr(module := import_module(f"{__package__}.{name}"), "measure"):
        print(f"\n{name}", flush=True)
        for figure in module.measure():
            digits = 0 if figure.value >= 100 else 1 if figure.value >= 10 else 2
            print(f"  {figure.name:<72}{figure.value:>12,.{digits}f} {figure.unit:<9} {figure.target}", flush=True)
