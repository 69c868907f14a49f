import io
import threading
from contextlib import closing
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from apps.artifacts import blobs
from apps.artifacts.models import Blob
from apps.artifacts.serving import byte_range
from apps.artifacts.uploads import create_upload
from tests import factories

PAGE = b"<svg xmlns='http://www.w3.org/2000/svg'><script>alert(1)</script></svg>"


def stored(user, name, content):
    return user.http.post("/uploads", params={"name": name}, content=content).json()["url"]


def test_ranges_and_validators(user):
    url = stored(user, "a.mp4", b"0123456789")

    def get(**headers):
        got = user.http.get(url, headers={name.replace("_", "-"): value for name, value in headers.items()})
        return got.status_code, got.headers.get("Content-Range"), got.content[:10]

    assert get(Range="bytes=2-4") == (206, "bytes 2-4/10", b"234")
    assert get(Range="bytes=-3") == get(Range="bytes=7-") == get(Range="bytes=7-99") == (206, "bytes 7-9/10", b"789")
    assert get(Range="bytes=10-")[:2] == (416, "bytes */10")
    assert get(Range="bytes=0-1,4-5") == get(Range="bytes=2-4", If_Range='"old"') == (200, None, b"0123456789")
    assert get(If_None_Match=user.http.head(url).headers["ETag"])[0] == 304


@given(st.from_regex(r"bytes=\d{0,3}-\d{0,3}", fullmatch=True) | st.text(), st.integers(0, 500))
def test_a_range_never_leaves_the_file(header, size):
    assert set(byte_range(header, size) or ()) <= set(range(size))


def test_nothing_is_served_as_a_type_that_runs(user):
    def served(name):
        headers = user.http.get(stored(user, name, PAGE)).headers
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert headers["Content-Security-Policy"].startswith("sandbox; default-src 'none'")
        return headers["Content-Type"].split(";")[0], headers["Content-Disposition"].split(";")[0]

    assert {served(name) for name in ("a.html", "a.HTM", "a.xhtml", "a.js", "a.xml", "a")} == {("text/plain", "inline")}
    assert served("a.SVG") == ("image/svg+xml", "attachment")
    assert served('a"\r\nb.png') == ("image/png", "inline")


def test_the_same_bytes_are_kept_once_for_each_organization(actor):
    other = factories.OrganizationFactory().id
    ids = [
        blobs.store(owner, io.BytesIO(b"same")).id for owner in (actor.organization_id, actor.organization_id, other)
    ]
    assert ids[0] == ids[1] != ids[2]


def test_the_sweep_takes_only_old_blobs_that_nothing_names(actor):
    named = create_upload(actor, "a", io.BytesIO(b"named")).blob
    old, sent_again = (blobs.store(actor.organization_id, io.BytesIO(data)) for data in (b"old", b"again"))
    Blob.objects.update(stored_at=timezone.now() - timedelta(days=2))
    blobs.store(actor.organization_id, io.BytesIO(b"again"))
    blobs.sweep()
    assert set(Blob.objects.all()) == {named, sent_again}
    assert [blobs.storage().exists(blob.storage_name) for blob in (named, old, sent_again)] == [True, False, True]


class Bucket(BaseHTTPRequestHandler):
    """As much of S3 as small objects need."""

    protocol_version = "HTTP/1.1"

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_PUT(self):
        self.server.objects[self.path] = self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(200)

    def do_HEAD(self):
        self.answer(200 if self.path in self.server.objects else 404)

    def do_GET(self):
        self.answer(200, self.server.objects[self.path][int(self.headers.get("Range", "bytes=0-")[6:-1]) :])

    def do_DELETE(self):
        del self.server.objects[self.path]
        self.answer(204)


@pytest.fixture
def bucket(settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.objects = {}
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        options = {"bucket_name": "files", "location": "ours", "access_key": "a", "secret_key": "b", "proxies": {}}
        options["endpoint_url"] = f"http://127.0.0.1:{server.server_port}"
        settings.BLOB_STORAGE = {"BACKEND": "apps.artifacts.s3.BucketStorage", "OPTIONS": options}
        blobs.storage.cache_clear()
        with closing(blobs.storage().connection.meta.client):
            yield server.objects
        blobs.storage.cache_clear()
        server.shutdown()


def test_blobs_can_live_in_a_bucket(actor, bucket):
    blob = blobs.store(actor.organization_id, io.BytesIO(b"0123456789"))
    assert bucket == {f"/files/ours/{blob.storage_name}": b"0123456789"}
    assert (b"".join(blobs.chunks(blob)), b"".join(blobs.chunks(blob, 4, 3))) == (b"0123456789", b"456")
    Blob.objects.update(stored_at=timezone.now() - timedelta(days=2))
    blobs.sweep()
    assert bucket == {}
