import asyncio
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import aiohttp
import httpx
import pytest

from apps.core import addresses, guarded_aiohttp
from apps.core.addresses import Guard, PrivateAddress
from apps.core.guarded_httpx import GuardedTransport
from useagent.config import SetupError

PRIVATE = """
    127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.192 224.0.0.1 255.255.255.255
    :: ::1 fe80::1 fd00::1 fec0::1 ff0e::1 ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a00:1 2002:7f00:1:: 2001::1
"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(302 if "?" in self.path else 200)
        self.send_header("Location", self.path.partition("?")[2])
        self.end_headers()
        self.wfile.write(self.headers["Host"].encode())


@pytest.fixture
def ports():
    servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
    for server in servers:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
    yield [server.server_port for server in servers]
    for server in servers:
        server.shutdown()
        server.server_close()


def test_only_public_addresses_are_public():
    assert [address for address in PRIVATE.split() if addresses.is_public(address)] == []
    assert all(map(addresses.is_public, ["11.0.0.1", "2600::1", "::ffff:11.0.0.1", "64:ff9b::b00:1"]))


def test_the_setting_is_read_as_people_type_it(monkeypatch):
    monkeypatch.setenv("LIST", " Git.Example.:8443, https://mirror.example/simple;[0::1]:80\n")
    assert addresses.private_hosts("LIST") == ["git.example:8443", "mirror.example:443", "[::1]:80"]
    monkeypatch.setenv("LIST", "git.example")
    with pytest.raises(SetupError, match=r"LIST: 'git\.example' needs a port"):
        addresses.private_hosts("LIST")


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST.", "a.localhost", "2130706433", "0x7f.1", "[::1]"])
def test_every_spelling_of_loopback_is_refused_by_name(host):
    with pytest.raises(PrivateAddress, match="LIST"):
        Guard(["127.0.0.1:81"], "LIST").resolve(host, 80)


def test_only_the_public_answers_for_a_name_are_kept(monkeypatch):
    answers = [(0, 0, 0, "", (address, 80)) for address in ("10.0.0.1", "11.0.0.1")]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *asked, **options: answers)
    assert Guard([], "LIST").resolve("mixed.example", 80) == ["11.0.0.1"]
    assert Guard(["mixed.example:80"], "LIST").resolve("mixed.example", 80) == ["10.0.0.1", "11.0.0.1"]


def test_httpx_reaches_a_listed_host_and_no_other_even_by_redirect(ports):
    listed, other = (f"localhost:{port}" for port in ports)
    with httpx.Client(transport=GuardedTransport(Guard([listed], "LIST")), follow_redirects=True) as client:
        assert client.get(f"http://{listed}/").text == listed
        with pytest.raises(PrivateAddress):
            client.get(f"http://{listed}/?http://{other}/")


def test_aiohttp_reaches_a_listed_host_and_no_other_even_by_redirect(ports):
    listed, other = f"localhost:{ports[0]}", f"127.0.0.1:{ports[1]}"
    guard = Guard([listed], "LIST")

    async def fetch(url):
        async with await guarded_aiohttp.session(guard, url) as session, session.get(url) as response:
            return await response.text()

    assert asyncio.run(fetch(f"http://{listed}/")) == listed
    with pytest.raises(PrivateAddress):
        asyncio.run(fetch(f"http://{other}/"))
    with pytest.raises(aiohttp.ClientConnectorError) as refused:
        asyncio.run(fetch(f"http://{listed}/?http://{other}/"))
    assert isinstance(refused.value.os_error, PrivateAddress)
