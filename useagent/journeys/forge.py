"""A git host on loopback: the real `git http-backend` behind a token, and GitHub's API for pull requests."""

import base64
import os
import secrets
import ssl
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from useagent.journeys.github import GitHub
from useagent.journeys.loopback import Loopback, Reply, Request
from useagent.journeys.user import User

Files = dict[str, str | bytes]
GIT_ENV = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{who}_NAME": "A Person" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "person@example.com" for who in ("AUTHOR", "COMMITTER")},
}


def git(folder: Path, *arguments: str | Path, stdin: bytes = b"") -> str:
    done = subprocess.run(["git", "-C", folder, *arguments], env=GIT_ENV, input=stdin, capture_output=True)
    if done.returncode:
        raise AssertionError(f"git {arguments}: {done.stderr.decode(errors='replace')}")
    return done.stdout.decode(errors="replace").strip()


def write_files(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


class Repository(NamedTuple):
    url: str
    folder: Path

    def git(self, *arguments: str) -> str:
        return git(self.folder, *arguments)

    def branches(self) -> list[str]:
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def clone(self, into: Path, branch: str = "main") -> Path:
        git(self.folder, "clone", "--quiet", "--branch", branch, self.folder, into)
        return into

    def commit(self, files: Files, *, branch: str = "main", submodules: dict[str, str] | None = None) -> str:
        """As a person would. A new branch starts from `main`. `submodules` has the commit for each path."""
        with tempfile.TemporaryDirectory() as scratch:
            work, there = Path(scratch), self.branches()
            self.clone(work, branch if branch in there else "main") if there else git(work, "init", "--quiet")
            write_files(work, files)
            git(work, "add", "--force", "--", *(files if len(files) < 100 else ["."]))
            for path, commit in (submodules or {}).items():
                git(work, "update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
            git(work, "-c", "gc.auto=0", "commit", "--quiet", "--message", "A person's commit")
            git(work, "push", "--quiet", self.folder, f"HEAD:refs/heads/{branch}")
        return self.git("rev-parse", branch)


class Forge(Loopback):
    """The server needs `USEAGENT_GIT_PRIVATE_HOSTS=forge.host` to reach it."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        super().__init__()
        self._scratch = tempfile.TemporaryDirectory(prefix="forge-")
        self.root = Path(self._scratch.name)
        if tls:
            self.socket, self.url = tls.wrap_socket(self.socket, server_side=True), f"https://{self.host}"
        self.token = f"forge_{secrets.token_hex(16)}"
        self.github = GitHub(self.url, self._git_in)
        #: Each request's method, path and whether it had a credential.
        self.requests: list[tuple[str, str, bool]] = []
        #: Sees each request's method and path first, and may answer it.
        self.intercept: Callable[[str, str], Reply | None] = lambda method, path: None

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        self._scratch.cleanup()

    def connect(self, user: User) -> None:
        user.post("/git-credentials", host=self.host, token=self.token)

    def create(self, name: str, files: Files, *, public: bool = False) -> Repository:
        """`name` is `owner/project`."""
        made = Repository(f"{self.url}/{name}.git", self.root / f"{name}.git")
        git(self.root, "init", "--quiet", "--bare", "--initial-branch=main", made.folder)
        if public:
            (made.folder / "public").touch()
        if files:
            made.commit(files)
        return made

    def answer(self, request: Request) -> Reply:
        method, target, headers, body = request
        given = headers.get("Authorization", "")
        self.requests.append((method, target, bool(given)))
        if answer := self.intercept(method, target):
            return answer
        if target.startswith("/api/v3/"):
            allowed = given == f"Bearer {self.token}"
            return self.github.answer(method, target.removeprefix("/api/v3"), body, allowed=allowed)
        known = given.startswith("Basic ") and base64.b64decode(given[6:]).decode().partition(":")[2] == self.token
        public = self.root.joinpath(*target.split("/")[1:3], "public").exists() and "receive-pack" not in target
        if not known and (given or not public):
            return Reply(401, b"Bad token.\n", (("WWW-Authenticate", 'Basic realm="git"'),))
        return self._backend(request)

    def _backend(self, request: Request) -> Reply:
        method, target, headers, body = request
        path, _, query = target.partition("?")
        cgi = {"GIT_PROJECT_ROOT": str(self.root), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "token"}
        cgi |= {"REQUEST_METHOD": method, "PATH_INFO": path, "QUERY_STRING": query, "CONTENT_LENGTH": str(len(body))}
        cgi |= {"CONTENT_TYPE": headers.get("Content-Type", ""), "GIT_PROTOCOL": headers.get("Git-Protocol", "")}
        done = subprocess.run(["git", "http-backend"], env=GIT_ENV | cgi, input=body, capture_output=True)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        said = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return Reply(int(said.pop("Status", "200")[:3]), content, tuple(said.items()))

    def _git_in(self, name: str, *arguments: str) -> str | None:
        with suppress(AssertionError):
            return git(self.root / f"{name}.git", *arguments)
        return None
