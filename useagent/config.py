"""Where things live. Shared by the supervisor, the CLI and Django's settings, so it loads none of them."""

import base64
import hashlib
import os
import re
import secrets
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import platformdirs

#: Connections that may wait for a web process, as they do while one restarts.
BACKLOG = 4096


class SetupError(Exception):
    """Something that the operator must put right. The message is one line, with the fix."""


def home() -> Path:
    if chosen := os.environ.get("USEAGENT_HOME"):
        return Path(chosen).expanduser().resolve()
    if sys.platform == "linux" and os.geteuid() == 0:
        return Path("/var/lib/useagent")
    return platformdirs.user_data_path("useagent")


def host() -> str:
    return os.environ.get("USEAGENT_HOST", "").strip() or "127.0.0.1"


def number(name: str, default: float, *, least: float = 0, most: float = sys.maxsize) -> float:
    """A comma is refused, since `1,000` is a thousand to some and one to others."""
    given = os.environ.get(name, "").strip()
    with suppress(ValueError):
        if least <= (value := float(given or default)) <= most:
            return value
    span = f"of at least {least:g}" if most == sys.maxsize else f"from {least:g} to {most:g}"
    raise SetupError(f"{name} must be a plain number {span}, not {given!r}.")


def count(name: str, default: int, *, least: int = 0, most: int = sys.maxsize) -> int:
    if (value := number(name, default, least=least, most=most)) % 1:
        raise SetupError(f"{name} must be a whole number, not {value:g}.")
    return int(value)


def port() -> int:
    return count("USEAGENT_PORT", 8000, least=1, most=65535)


def web_processes() -> int:
    return count("USEAGENT_WEB_PROCESSES", 1, least=1, most=64)


def flag(name: str) -> bool:
    given = os.environ.get(name, "").strip().lower()
    if given not in ("", "0", "false", "no", "off", "1", "true", "yes", "on"):
        raise SetupError(f"{name} must be true or false, not {given!r}.")
    return given in ("1", "true", "yes", "on")


def size(name: str, default: str | int) -> int:
    """Bytes, from such as `512M`, `1.5 GB` or `4Gi`. Every unit is a power of 1,024, as it is to Docker."""
    given = os.environ.get(name, "").strip() or str(default)
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgtp])i?)?b?", given.lower())):
        raise SetupError(f"{name} must be a size such as 512M or 4G, not {given!r}.")
    return int(float(found[1]) * 1024 ** " kmgtp".index(found[2] or " "))


def local_url() -> str:
    """The address at which programs on this machine reach the server."""
    name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host(), host())
    return f"http://[{name}]:{port()}" if ":" in name else f"http://{name}:{port()}"


def public_url() -> str:
    return os.environ.get("USEAGENT_PUBLIC_URL", "").strip().rstrip("/") or local_url()


def keeper_url() -> str:
    """The address at which keepers reach this server."""
    # Off Linux they run in a virtual machine, which has this name for the loopback of the real one.
    nearby = local_url() if sys.platform == "linux" else local_url().replace("//127.0.0.1", "//host.docker.internal")
    return os.environ.get("USEAGENT_KEEPER_URL", "").strip().rstrip("/") or nearby


def socket_folder(of_home: Path) -> Path:
    """Embedded PostgreSQL's socket. It is outside the home because socket paths stop at 107 bytes."""
    return Path("/tmp", f"useagent-{hashlib.sha256(bytes(of_home)).hexdigest()[:16]}")


def embedded_url(of_home: Path) -> str:
    return f"postgresql://useagent@{quote(str(socket_folder(of_home)), safe='')}/postgres"


def database_url() -> str:
    return os.environ.get("DATABASE_URL", "").strip() or embedded_url(home())


def write_private(path: Path, text: str, *, replace: bool = True) -> None:
    """Write a 0600 file whole or not at all. Without `replace`, a file that exists wins."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder, Path(folder, "draft").open("w") as draft:
        os.fchmod(draft.fileno(), 0o600)
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            (os.replace if replace else os.link)(draft.name, path)


def key(name: str) -> str:
    """The key in `USEAGENT_<NAME>`, or else one that is generated once and kept in the home."""
    if given := os.environ.get(f"USEAGENT_{name.upper()}"):
        return given
    path = home() / "keys" / name
    if not path.exists():
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_private(path, base64.urlsafe_b64encode(secrets.token_bytes(48)).decode(), replace=False)
    return path.read_text()


def engines_folder() -> Path:
    return Path(os.environ.get("USEAGENT_ENGINES_DIR") or home() / "engines").resolve()


def machine() -> str:
    return os.environ.get("USEAGENT_MACHINE", "").strip() or socket.gethostname()
