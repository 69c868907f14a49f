"""Points every program at the keeper's proxy. The proxy itself is loaded only when something connects to it."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any

from apps.engines import inside
from apps.sandboxes.keeper.features import Feature
from apps.sandboxes.keeper.outcome import Outcome
from apps.sandboxes.keeper.turn import Turn

PORT = 7412
PROXY_ENV = {
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), f"http://127.0.0.1:{PORT}"),
    **dict.fromkeys(("NO_PROXY", "no_proxy"), "localhost,127.0.0.1,::1"),
    "NODE_USE_ENV_PROXY": "1",
}
SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")
OWN_BUNDLE = f"{inside.ROOT}/certificates.pem"
#: pip, requests and Node each carry their own list of authorities, and would not see the company's.
BUNDLE_VARIABLES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT"),
    *("NODE_EXTRA_CA_CERTS", "npm_config_cafile", "CARGO_HTTP_CAINFO"),
)


class Network(Feature):
    ORDER = 10
    #: The allow-list, as last heard.
    rules: frozenset[str] | None = None
    is_open = False
    config: dict[str, Any] = {}
    _proxy: Any = None

    def configure(self, turn: Turn, config: dict[str, Any]) -> None:
        if not self.config:
            self._listen(config["private"])
        self.config = config
        turn.env |= PROXY_ENV
        if self._bundle:
            source, target = self._bundle
            turn.env = dict.fromkeys(BUNDLE_VARIABLES, target) | turn.env
            turn.mounts += [(source, target, False)] if source != target else []

    def obey(self, turn: Turn, instruction: dict[str, Any]) -> None:
        self.rules = frozenset(instruction["rules"])
        self._review()

    async def finish(self, turn: Turn, outcome: Outcome) -> None:
        self._review()

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Inside the block the sandbox reaches every public host. Connections that needed that end with it."""
        self.is_open = True
        try:
            yield
        finally:
            self.is_open = False
            self._review()

    def _listen(self, private: list[str]) -> None:
        # No program asks a proxy for localhost, so a listed port of this machine appears on the sandbox's own.
        for host, _, port in (entry.rpartition(":") for entry in private):
            if host in ("localhost", "127.0.0.1") and int(port) != inside.DESK_PORT:
                self.keeper.box.serve(int(port), partial(self._greet, target=(host, int(port))))
        self.keeper.box.serve(PORT, self._greet)

    def _greet(self, connection: socket.socket, target: tuple[str, int] | None = None) -> None:
        if not self._proxy:
            self._proxy = import_module("apps.sandboxes.keeper.proxy").Proxy(self)
        self._proxy.accept(connection, target)

    def _review(self) -> None:
        if self._proxy:
            self._proxy.review()

    @cached_property
    def _bundle(self) -> tuple[str, str] | None:
        """The system's authorities and those in `SSL_CERT_FILE`: where they are, and where the sandbox sees them."""
        system = next(filter(os.path.isfile, SYSTEM_BUNDLES), None)
        given = os.environ.get("SSL_CERT_FILE")
        if not given or given == system:
            return (system, system) if system else None
        both = Path(self.keeper.config.folder, "certificates.pem")
        both.write_bytes(b"\n".join(Path(path).read_bytes() for path in (system, given) if path))
        return str(both), OWN_BUNDLE


FEATURE = Network
