import asyncio
import ssl

import pytest

from tests.network.company import SITE, Company
from useagent import AsyncClient, Client, UseAgentError


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    made = Company(tmp_path_factory.mktemp("company"))
    (made.files / "api/v1").mkdir(parents=True)
    (made.files / "api/v1/me").write_text("me")
    yield made
    made.close()


@pytest.fixture(autouse=True)
def behind_it(company, monkeypatch):
    for name, value in {"http_proxy": company.proxy, "https_proxy": company.proxy, "no_proxy": ""}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("SSL_CERT_FILE", str(company.authority))
    # aiohttp reads that variable as it is imported.
    monkeypatch.setattr("aiohttp.connector._SSL_CONTEXT_VERIFIED", ssl.create_default_context())
    company.asked.clear()


def blocking(url):
    with Client(url, "key", patience=0) as client:
        return client.request("GET", "/me")


def awaited(url):
    async def ask():
        async with AsyncClient(url, "key", patience=0) as client:
            return await client.request("GET", "/me")

    return asyncio.run(ask())


@pytest.mark.parametrize("get", [blocking, awaited])
def test_a_remote_server_is_reached_through_the_proxy_and_a_local_one_directly(company, get):
    assert [get(url) for url in (f"https://{SITE}", f"http://{SITE}", f"127.0.0.1:{company.plain_port}")] == [b"me"] * 3
    assert company.asked == [f"{SITE}:443", f"http://{SITE}/api/v1/me"]


@pytest.mark.parametrize("get", [blocking, awaited])
@pytest.mark.parametrize(("change", "cause"), [(("staff", "guest"), "proxy 127.*407"), (("http", "socks5"), "http://")])
def test_trouble_with_the_proxy_is_named_without_its_password(company, monkeypatch, get, change, cause):
    monkeypatch.setenv("https_proxy", company.proxy.replace(*change))
    with pytest.raises(UseAgentError, match=cause) as raised:
        get(f"https://{SITE}")
    assert "%40ss" not in str(raised.value)
