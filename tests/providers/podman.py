"""Rootless Podman with storage of its own, and the test image."""

import os
import pwd
import shlex
import shutil
import signal
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.environment import ROOT

IMAGES = ("localhost/useagent:test", "localhost/team/tools:1")


class Podman:
    def __init__(self, folder):
        self.command = ["env", "--chdir=/", f"HOME={folder}", f"XDG_RUNTIME_DIR={folder}", f"TMPDIR={folder}", "podman"]
        self.command += [
            "--runtime=runc",
            "--storage-driver=overlay",
            "--cgroup-manager=cgroupfs",
            "--events-backend=file",
        ]
        if os.geteuid() == 0:
            # As root it would make cgroups on this machine.
            user = pwd.getpwnam("useagent-podman")
            os.chown(folder, user.pw_uid, user.pw_gid)
            self.command[:0] = ["setpriv", f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
        self.settings = {
            "USEAGENT_PROVIDER": "container",
            "USEAGENT_CONTAINER_RUNTIME": shlex.join(self.command),
            "USEAGENT_SANDBOX_ENGINES": "engines",
            # Podman's user may not be able to read the checkout.
            "USEAGENT_CONTAINER_SECCOMP": shutil.copy(ROOT / "apps/sandboxes/providers/seccomp.json", folder),
        }

    def __call__(self, *arguments, **options):
        return subprocess.check_output([*self.command, *arguments], text=True, **options)

    def load(self, root):
        def owned(member):
            member.uid = member.gid = 1000 if member.name == "./thread" else 0
            member.uname = member.gname = ""
            return member

        with tempfile.TemporaryFile() as file:
            with tarfile.open(fileobj=file, mode="w") as archive:
                archive.add(root, ".", filter=owned)
            file.seek(0)
            self("import", "--quiet", "--change=ENV=PATH=/usr/local/bin:/usr/bin", "-", IMAGES[0], stdin=file)
        self("tag", *IMAGES)

    def kill(self, sandbox_id):
        self("kill", f"useagent-{sandbox_id}-0")

    def lose(self, workspace_id):
        self("volume", "rm", "--force", f"useagent-{workspace_id}")

    def folder(self, workspace_id):
        return Path(self("volume", "inspect", "--format={{.Mountpoint}}", f"useagent-{workspace_id}").strip())

    def names(self):
        return self("ps", "--all", "--format={{.Names}}") + self("volume", "ls", "--quiet")

    def image_of(self, sandbox_id):
        return self("inspect", "--format={{.ImageName}}", f"useagent-{sandbox_id}-0").strip()


@contextmanager
def podman(root):
    with tempfile.TemporaryDirectory(prefix="podman-") as folder:
        made = Podman(folder)
        try:
            made.load(root)
            yield made
        finally:
            made("rm", "--all", "--force", "--time=0")
            # Its files belong to subordinate ids, and one process of its own holds their namespace.
            made("unshare", "sh", "-c", 'umount "$0"/overlay; rm -rf "$0"', f"{folder}/.local/share/containers/storage")
            os.kill(int(Path(folder, "libpod/tmp/pause.pid").read_text()), signal.SIGKILL)
