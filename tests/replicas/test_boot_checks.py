import os
import subprocess
from contextlib import contextmanager

import pytest
from psycopg.conninfo import conninfo_to_dict

from apps.core.models import Installation
from apps.storage import checks
from tests import environment
from useagent import config
from useagent.config import SetupError
from useagent.journeys.stack import Stack, free_port, until


def test_a_key_is_changed_by_giving_the_old_one_after_it(db, settings):
    Installation.objects.create(id=1, oldest_code=1)
    for keys in (["old"], ["old", "new"], ["new", " old"], ["old", "new"], ["new", "old"], ["new"]):
        settings.ENCRYPTION_KEYS = keys
        checks.check_keys()
    settings.ENCRYPTION_KEYS = ["old"]
    with pytest.raises(SetupError, match="USEAGENT_ENCRYPTION_KEY"):
        checks.check_keys()


@pytest.mark.parametrize("given", ["1536M", "1536m", "1.5G", " 1.5 GB ", "1.5Gi", "1.5GiB", "1610612736"])
def test_a_size_is_read_as_people_write_it(monkeypatch, given):
    monkeypatch.setenv("SIZE", given)
    assert config.size("SIZE", "0") == 1536 * 2**20


@pytest.mark.parametrize("given", ["1,5G", "-1", "much", "1GG"])
def test_what_is_no_size_is_named(monkeypatch, given):
    monkeypatch.setenv("SIZE", given)
    with pytest.raises(SetupError, match="SIZE must be a size"):
        config.size("SIZE", "0")


@contextmanager
def pgbouncer(database_url, mode):
    """The URL of a real pooler in front of this database."""
    target, port = conninfo_to_dict(database_url), free_port()
    lines = [
        *("[databases]", f"pooled = host={target['host']} dbname={target['dbname']} user={target['user']}"),
        *("[pgbouncer]", "listen_addr = 127.0.0.1", f"listen_port = {port}", "unix_socket_dir =", "auth_type = any"),
        *(f"pool_mode = {mode}", "ignore_startup_parameters = options"),
    ]
    settings = os.open("/dev/shm", os.O_TMPFILE | os.O_RDWR)
    os.fchmod(settings, 0o644)  # The pooler may be another user.
    os.write(settings, "\n".join(lines).encode())
    owner = os.stat(target["host"]).st_uid  # noqa: PTH116
    command = ["/usr/sbin/pgbouncer", f"/dev/fd/{settings}"]
    with subprocess.Popen(command, pass_fds=[settings], user=owner, stderr=subprocess.PIPE, text=True) as pooler:
        try:
            until(lambda: "process up" in pooler.stderr.readline())
            yield f"postgresql://useagent@127.0.0.1:{port}/pooled"
        finally:
            pooler.kill()
            os.close(settings)


def test_a_pooler_in_transaction_mode_is_refused_with_the_fix(new_database):
    with pgbouncer(new_database(), "transaction") as url:
        refused = Stack(environment.new_folder("pooled"), DATABASE_URL=url).cli("serve")
    assert refused.returncode == 1
    assert "a pooler in session mode" in refused.stderr
