"""The server behind real nginx, with the configuration in `deploy/`."""

import os
import ssl
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest
import yaml

from tests.environment import ROOT
from useagent.journeys.stack import free_port, until
from useagent.journeys.user import User, read_events
from useagent.server.processes import die_with_parent

NGINX = """
    daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
    http {{ access_log off; {folders} {site} }}
"""


@pytest.fixture
def proxied(make_stack, tmp_path):
    port = free_port()
    stack = make_stack(USEAGENT_PUBLIC_URL=f"https://127.0.0.1:{port}")
    certify = "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out certificate.pem -subj /CN=test -addext"
    subprocess.run([*certify.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True, capture_output=True)
    site = (ROOT / "deploy/nginx.conf").read_text().replace("/etc/useagent/tls", str(tmp_path))
    site = site.replace("listen 443", f"listen 127.0.0.1:{port}")
    # The first replica is down.
    site = site.replace("server 127.0.0.1:8000", f"server unix:{tmp_path}/down; server 127.0.0.1:{stack.port}")
    folders = " ".join(f"{name}_temp_path {name};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    user = "user root;" if os.geteuid() == 0 else ""
    (tmp_path / "nginx.conf").write_text(user + NGINX.format(folders=folders, site=site))
    trust = ssl.create_default_context(cafile=tmp_path / "certificate.pem")
    command = ["/usr/sbin/nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    with (
        subprocess.Popen(command, preexec_fn=die_with_parent) as nginx,
        httpx.Client(base_url=f"https://127.0.0.1:{port}", verify=trust, trust_env=False, timeout=60) as browser,
    ):

        def ready():
            with suppress(httpx.TransportError):
                return browser.get("/readyz").status_code == 200

        try:
            until(ready, what="nginx")
            yield stack, browser, trust
        finally:
            nginx.kill()


@pytest.mark.journey
def test_signing_in_runs_and_streams_work_behind_a_tls_proxy(proxied):
    stack, browser, trust = proxied
    public = str(browser.base_url)
    link = stack.cli("login-link").stdout.strip()
    assert link.startswith(public)
    page = browser.get(link)
    assert "max-age" in page.headers["Strict-Transport-Security"]
    browser.post(link, headers={"Origin": public, "X-CSRFToken": browser.cookies["csrftoken"]})
    assert {cookie.name: cookie.secure for cookie in browser.cookies.jar} == {"csrftoken": True, "sessionid": True}

    as_a_page = {"Origin": public, "X-CSRFToken": browser.cookies["csrftoken"]}
    request = {"prompt": "echo through; sleep 600", "engine": "shell"}
    run = browser.post("/api/v1/runs", json=request, headers=as_a_page).json()
    assert run["url"].startswith(public)
    with browser.stream("GET", f"/api/v1/threads/{run['thread_id']}/stream?after=0") as stream:
        assert any("through" in line and "tool.output" in line for line in stream.iter_lines())
    with User(public, stack.api_key).socket(run["thread_id"], after=0, ssl=trust) as socket:
        browser.post(f"/api/v1/runs/{run['id']}/cancel", headers=as_a_page)
        read_events(socket, lambda event: event["kind"] == "run.sealed", [])
    assert browser.get(f"/api/v1/threads/{run['thread_id']}/events?limit=1").json()["next"].startswith(public)
    upload = browser.post("/api/v1/uploads", files={"file": ("large", bytes(3 * 2**20))}, headers=as_a_page)
    assert upload.json()["size"] == 3 * 2**20

    assert httpx.get(f"{stack.url}/login", trust_env=False, timeout=60).headers["Location"] == f"{public}/login"
    assert stack.cli("run", "--engine", "shell", "true").returncode == 0
    check = [sys.executable, "manage.py", "check", "--deploy", "--tag", "security", "--fail-level", "WARNING"]
    checked = subprocess.run(check, cwd=ROOT, env=stack.env, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr


def test_the_recipes_for_one_backend_say_so_and_spare_the_keepers():
    unit = (ROOT / "deploy/useagent.service").read_text()
    assert {"KillMode=process", "OOMPolicy=continue"} <= set(unit.splitlines())
    assert "REQUIRE_SINGLE_BACKEND=true" in unit
    server = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]["server"]["environment"]
    assert (server["REQUIRE_SINGLE_BACKEND"], server["USEAGENT_PROVIDER"]) == ("true", "container")
