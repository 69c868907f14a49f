"""A repository's address, however it was typed."""

import re
from contextlib import suppress
from typing import NamedTuple, Self

_URL = re.compile(r"(?P<scheme>[a-z+]+)://(?:(?P<user>[^/]*)@)?(?P<host>[^/@]*)(?P<path>/.*)?", re.I)
_SCP = re.compile(r"[\w.-]+@(?P<host>[^/:@]+):(?P<path>.*)")
_BARE = re.compile(r"(?P<host>[a-z0-9-]+(?:\.[a-z0-9-]+)*\.[a-z]{2,})[/:](?P<path>[^/]+/.+)", re.I)
_HOST = re.compile(r"(?P<name>[a-z0-9][a-z0-9._-]*|\[[0-9a-f:]+\])(?::(?P<port>[0-9]{1,5}))?")
# Of the escapes, only those of a space and of non-ASCII text: no server can read them as a dot or a slash.
_SEGMENT = re.compile(r"(?:[A-Za-z0-9_.~+@=,-]|%20|%[89a-fA-F][0-9a-fA-F])+")
_DEFAULT_PORTS = {"https": 443, "http": 80}
EXPECTED = "Give an address such as https://github.com/acme/app or git@github.com:acme/app.git."


class Remote(NamedTuple):
    scheme: str
    #: With its port, unless that is the scheme's own.
    host: str
    path: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """An SSH address becomes its HTTPS form. Raises `ValueError`, with the cause."""
        text, scheme = text.strip(), "https"
        if not (found := _URL.fullmatch(text) or _SCP.fullmatch(text) or _BARE.fullmatch(text)):
            raise ValueError(f"A path on the server cannot be cloned. {EXPECTED} For a checkout, use --repo PATH.")
        parts, host = found.groupdict(), found["host"]
        if ":" in (parts.get("user") or ""):
            raise ValueError("An address may not hold a password. Store it with `useagent git-credentials set HOST`.")
        if (given := parts.get("scheme", scheme).lower()) in ("ssh", "git+ssh"):
            host = re.sub(r":[0-9]+$", "", host)
        elif (scheme := given) not in _DEFAULT_PORTS:
            raise ValueError(f"{scheme}:// addresses cannot be cloned. {EXPECTED}")
        segments = [segment for segment in (found["path"] or "").split("/") if segment]
        if not segments or not all(_SEGMENT.fullmatch(each) and each.strip(".") for each in segments):
            raise ValueError(f"This is not the path of a repository. {EXPECTED}")
        return cls(scheme, read_host(host, scheme), "/".join(segments))

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.host}/{self.path}"

    @property
    def project(self) -> str:
        return self.path.removesuffix(".git")

    @property
    def name(self) -> str:
        return self.project.rpartition("/")[2]

    @property
    def identity(self) -> str:
        """The same with and without `.git`."""
        return f"{self.scheme}://{self.host}/{self.project}"

    @property
    def owner(self) -> str:
        return self.identity.rpartition("/")[0]


def read_host(text: str, scheme: str = "https") -> str:
    found = _HOST.fullmatch(text.lower())
    if not found or not 0 < (port := int(found["port"] or _DEFAULT_PORTS[scheme])) < 65536:
        raise ValueError("This is not a host name, such as github.com or git.example.com:8443.")
    return found["name"] if port == _DEFAULT_PORTS[scheme] else f"{found['name']}:{port}"


def host_in(text: str) -> str:
    """The host of whatever was pasted: a name, a site's address or a repository's. Raises `ValueError`."""
    with suppress(ValueError):
        return Remote.parse(text).host
    scheme, _, host = text.strip().rstrip("/").lower().rpartition("://")
    return read_host(host, "http" if scheme == "http" else "https")
