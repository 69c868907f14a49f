"""A pytest plugin that starts one PostgreSQL for each test process, before Django reads its settings."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path

from useagent.server.postgres import Postgres

ROOT = Path(__file__).parent.parent
# The space is there on purpose.
HOME = Path(tempfile.mkdtemp(prefix="useagent tests "))

for name in [name for name in os.environ if name.startswith("USEAGENT_")]:
    if name not in ("USEAGENT_ENGINES_DIR", "USEAGENT_POSTGRES_BIN"):
        del os.environ[name]
os.environ.setdefault("USEAGENT_ENGINES_DIR", str(ROOT / ".cache" / "engines"))

postgres = Postgres(HOME)
postgres.start()
atexit.register(shutil.rmtree, HOME, ignore_errors=True)
atexit.register(postgres.stop)
os.environ.update(USEAGENT_HOME=str(HOME), DATABASE_URL=postgres.url, DJANGO_SETTINGS_MODULE="useagent.settings")


def new_folder(name):
    """Never the same twice: a worker that takes over another's tests sets a module's fixtures up again."""
    return Path(tempfile.mkdtemp(prefix=f"{name} ", dir=HOME))
