"""A company's network on loopback: its authority, a package site, and a proxy that alone can resolve the site."""

import base64
import io
import json
import select
import socket
import ssl
import subprocess
import tarfile
import threading
import zipfile
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

SITE = "packages.invalid"
LOGIN = "staff:p%40ss"


class Site(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        if self.headers["Transfer-Encoding"]:
            chunks = iter(lambda: self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2], b"")
            size = sum(map(len, chunks))
        else:
            size = len(self.rfile.read(int(self.headers["Content-Length"])))
        said = f"{size} bytes for {self.headers['Host']}{self.path}\n".encode()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(said), said))

    def log_message(self, *said):
        pass


class Upstream(BaseHTTPRequestHandler):
    rbufsize = 0

    def do_CONNECT(self):
        if self._admitted():
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            self._splice(self.server.secure_port, b"")

    def do_GET(self):
        if self._admitted():
            head = f"GET /{self.path.split('/', 3)[3]} HTTP/1.1\r\nHost: {self.headers['Host']}\r\n\r\n"
            self._splice(self.server.plain_port, head.encode())

    def _admitted(self):
        self.server.asked.append(self.path)
        known = self.headers["Proxy-Authorization"] == f"Basic {base64.b64encode(b'staff:p@ss').decode()}"
        if known and "blocked" not in self.path:
            return True
        return self.send_error(403 if known else 407)

    def _splice(self, port, first):
        with socket.create_connection(("127.0.0.1", port)) as site, suppress(OSError):
            site.sendall(first)
            other = {site: self.connection, self.connection: site}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)

    def log_message(self, *said):
        pass


class Company:
    def __init__(self, folder):
        self.authority, self.files = folder / "authority.pem", folder / "site"
        _make_certificates(folder)
        _make_packages(self.files)
        site = partial(Site, directory=self.files)
        self._servers = [ThreadingHTTPServer(("127.0.0.1", 0), each) for each in (site, site, site, Upstream)]
        self.plain_port, self.unlisted_port, self.secure_port, port = (each.server_port for each in self._servers)
        *_, secure, upstream = self._servers
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(folder / "site.pem", folder / "site.key")
        secure.socket = context.wrap_socket(secure.socket, server_side=True, do_handshake_on_connect=False)
        self.asked, self.proxy = [], f"http://{LOGIN}@127.0.0.1:{port}"
        vars(upstream).update(asked=self.asked, secure_port=self.secure_port, plain_port=self.plain_port)
        for server in self._servers:
            threading.Thread(target=server.serve_forever, args=[0.02]).start()

    def close(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()


def _make_certificates(folder):
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    script = f"""
        {new} -subj /CN=Company -keyout authority.key -out authority.pem -addext keyUsage=critical,keyCertSign
        {new} -subj /CN=Site -keyout site.key -out site.pem -CA authority.pem -CAkey authority.key \\
            -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:{SITE},DNS:a.{SITE},DNS:mirror.localhost
    """
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)


def _make_packages(files):
    (files / "simple" / "plum").mkdir(parents=True)
    (files / "hello").write_text("hello\n")
    (files / "large").write_bytes(bytes(8 * 2**20))
    with zipfile.ZipFile(files / "simple/plum/plum-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("plum.py", "print('from pip')")
        wheel.writestr("plum-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: plum\nVersion: 1.0\n")
        wheel.writestr("plum-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("plum-1.0.dist-info/RECORD", "")
    about = {"name": "pear", "version": "1.0.0"}
    with tarfile.open(files / "pear.tgz", "w:gz") as package:
        for name, text in {"package.json": json.dumps(about), "index.js": "console.log('from npm')"}.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            package.addfile(entry, io.BytesIO(text.encode()))
    versions = {"1.0.0": {**about, "dist": {"tarball": f"https://{SITE}/pear.tgz"}}}
    (files / "pear").write_text(json.dumps({"name": "pear", "dist-tags": {"latest": "1.0.0"}, "versions": versions}))
    script = """
        git init -q work; cd work; echo from git > file; git add file
        git -c user.name=Test -c user.email=test@example.invalid commit -qm First
        git clone -q --bare . ../repo.git; git -C ../repo.git update-server-info
    """
    subprocess.run(["sh", "-ec", script], cwd=files, check=True)
