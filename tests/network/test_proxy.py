"""Real programs in a real sandbox. Every host here is on loopback, or known only to the company's proxy."""

import shlex
import time

import pytest

from tests import environment
from tests.network.company import SITE, Company
from tests.tools import gate, owner_of, workspace
from useagent.journeys.stack import Stack, until

FETCH = f"curl -sS https://{SITE}/hello"


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    made = Company(tmp_path_factory.mktemp("company"))
    yield made
    made.close()


@pytest.fixture(scope="module")
def stack(company, new_database):
    proxies = {"HTTP_PROXY": company.proxy, "HTTPS_PROXY": company.proxy, "NO_PROXY": "localhost,127.0.0.1"}
    listed = f"127.0.0.1:{company.plain_port}, mirror.localhost:{company.secure_port}"
    settings = {"SSL_CERT_FILE": company.authority, "USEAGENT_SANDBOX_PRIVATE_HOSTS": listed}
    settings |= proxies | {name.lower(): value for name, value in proxies.items()}
    with Stack(environment.new_folder("company"), DATABASE_URL=new_database(), **settings) as started:
        yield started
    logs = [started.log, *started.home.glob("keepers/*/log")]
    assert [log.read_text() for log in logs if "Traceback" in log.read_text()] == []


@pytest.fixture
def user(stack, company):
    company.asked.clear()
    return owner_of(stack).in_new_organization()


def warnings(user, run):
    return [(event["data"]["code"], event["data"]["host"]) for event in user.events(run, "warning")]


def test_a_refusal_names_the_host_and_the_step_that_allows_it_for_the_thread(stack, company, user):
    run = user.submit(f"{FETCH}; curl -s http://{SITE}/hello; {gate('go')}; {FETCH}")
    user.wait_for_output(run, "not on the allow-list")
    assert (warnings(user, run), company.asked) == ([("host_not_allowed", SITE)], [])
    step = shlex.split(user.event(run, "warning")["message"].partition("useagent ")[2])
    assert "allowed in this thread" in stack.cli(*step, USEAGENT_URL=user.url, USEAGENT_API_KEY=user.key).stdout
    (workspace(stack, run) / "go").touch()
    assert user.wait(run)["result"].endswith("hello\n")
    assert "403" in user.run(FETCH)["result"]


def test_pip_npm_curl_and_git_find_the_proxy_and_the_companys_authority(company, user):
    user.post("/allowed-hosts", host=SITE)
    run = user.run(f"""
        set -e; {FETCH}; curl -sS http://{SITE}/hello
        pip3 install -q --disable-pip-version-check --target . --index-url https://{SITE}/simple plum; python3 plum.py
        npm install --fetch-retries 0 --no-audit --no-update-notifier --registry https://{SITE} pear >/dev/null
        node node_modules/pear
        git clone -q https://{SITE}/repo.git; cat repo/file
        env | grep -c staff || true
    """)
    assert run["result"] == "hello\nhello\nfrom pip\nfrom npm\nfrom git\n0\n", run["result"]
    assert set(company.asked) == {f"{SITE}:443", f"http://{SITE}/hello"}


def test_private_addresses_are_refused_even_when_all_public_hosts_are_open(company, user):
    user.post("/allowed-hosts", host="*")
    hosts = ["127.0.0.1", "other.localhost", "[::ffff:127.0.0.1]"]
    tries = "".join(f"curl -s --noproxy '' http://{host}:{company.unlisted_port}/hello; " for host in hosts)
    run = user.run(f"{tries} curl -s localhost:{company.unlisted_port}/hello; {FETCH}")
    assert (run["result"].count("USEAGENT_SANDBOX_PRIVATE_HOSTS"), run["result"].count("hello")) == (3, 1)
    assert [code for code, _ in warnings(user, run)] == ["host_private"] * 3


def test_hosts_that_the_operator_lists_are_reached_directly_with_bodies_intact(company, user):
    plain, proxied = f"127.0.0.1:{company.plain_port}", "curl -sS --noproxy ''"
    run = user.run(f"""
        curl -sS {plain}/hello
        {proxied} https://mirror.localhost:{company.secure_port}/large | wc -c
        {proxied} {plain}/large -o large {plain}/hello
        {proxied} --data-binary @large -H 'Host: elsewhere' '{plain}/?a=1'
        {proxied} -X POST -T - {plain}/chunked < large
    """)
    size = 8 * 2**20
    assert run["result"] == f"hello\n{size}\nhello\n{size} bytes for {plain}/?a=1\n{size} bytes for {plain}/chunked\n"
    assert company.asked == []


def test_bad_requests_and_unreachable_hosts_get_a_cause(company, user):
    user.post("/allowed-hosts", host=f"*.{SITE}")
    two = "".join(f"GET http://{host}/hello HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n" for host in (f"a.{SITE}", "b.invalid"))
    run = user.run(f"""
        curl -s $HTTP_PROXY/path; curl -s https://blocked.{SITE}
        for said in 'nonsense\\r\\n\\r\\n' '{two}'; do
            bash -c 'exec 3<>/dev/tcp/127.0.0.1/7412; printf "$0" >&3; cat <&3' "$said" | grep ^HTTP
        done
    """)
    assert "This is a proxy" in run["result"]
    assert [line[9:12] for line in run["result"].splitlines()[1:]] == ["400", "200"]
    assert user.event(run, "warning")["message"].endswith("the upstream proxy answered 403.")
    assert company.asked == [f"blocked.{SITE}:443", f"http://a.{SITE}/hello"]


def test_taking_a_host_off_the_list_ends_its_connections_and_holds_in_the_next_turn(user):
    rule = user.post("/allowed-hosts", host=SITE)
    hold = (
        f'exec 3<>/dev/tcp/127.0.0.1/7412; printf "CONNECT {SITE}:443 HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n" >&3; cat <&3'
    )
    run = user.submit(f"bash -c '{hold}'; echo ended")
    user.wait_for_output(run, "200")
    user.http.delete(f"/allowed-hosts/{rule['id']}")
    assert user.wait(run)["result"].endswith("ended\n")
    rule = user.post("/allowed-hosts", host=SITE)
    assert user.reply(run, FETCH)["result"] == "hello\n"
    user.http.delete(f"/allowed-hosts/{rule['id']}")
    assert "403" in user.reply(run, FETCH)["result"]


def test_a_slow_backend_is_waited_for_before_an_earlier_turns_list_is_used(stack, user):
    rule = user.post("/allowed-hosts", host=SITE)
    first = user.run(FETCH)
    user.http.delete(f"/allowed-hosts/{rule['id']}")
    run = user.submit(f"echo ready; {gate('go')}; {FETCH}", thread_id=first["thread_id"])
    user.wait_for_output(run, "ready")
    folder, [web] = workspace(stack, run), stack.children("web")
    web.suspend()
    (folder / "go").touch()
    time.sleep(3.5)  # Longer than the keeper takes to call the backend away.
    web.resume()
    assert (first["result"], "403" in user.wait(run)["result"]) == ("hello\n", True)


def test_knocking_at_a_refused_host_is_no_sign_of_life(user):
    knocking = f"while true; do curl -s http://{SITE} >/dev/null; sleep 0.2; done"
    assert user.run(knocking, limits={"silence_seconds": 2, "timeout_seconds": 30})["failure"]["code"] == "stalled"


def test_a_set_up_script_reaches_every_public_host_and_the_agent_does_not(user):
    user.post("/environments", name="tools", setup=f"{FETCH} > fetched")
    run = user.run(f"cat fetched; {FETCH}", environment="tools")
    assert (run["result"][:6], warnings(user, run)) == ("hello\n", [("host_not_allowed", SITE)])


def test_nothing_gets_out_between_runs(stack, user):
    user.post("/allowed-hosts", host=SITE)
    run = user.run(f"{FETCH}; ({gate('go')}; curl -s http://{SITE}/hello > draft; mv draft said) >/dev/null 2>&1 &")
    (workspace(stack, run) / "go").touch()
    until((workspace(stack, run) / "said").exists)
    assert "only during a run" in (workspace(stack, run) / "said").read_text()


def test_the_rules_hold_while_the_backend_is_away(stack, user):
    user.post("/allowed-hosts", host=SITE)
    later = f"echo ready; {gate('go')}; touch trying; {FETCH}; curl -s http://other.invalid; touch done"
    knows, never_asked = user.submit(f"{FETCH}; {later}"), user.submit(later)
    folders = [workspace(stack, run) for run in (knows, never_asked)]
    for run in (knows, never_asked):
        user.wait_for_output(run, "ready")
    stack.kill()
    for folder in folders:
        (folder / "go").touch()
    until(lambda: (folders[0] / "done").exists() and (folders[1] / "trying").exists())
    stack.start()
    for run in (knows, never_asked):
        assert "ready\nhello\nother.invalid is not on the allow-list" in user.wait(run)["result"]
        assert warnings(user, run) == [("host_not_allowed", "other.invalid")]


def test_the_command_lists_and_removes(stack, user):
    def hosts(*arguments):
        done = stack.cli("hosts", *arguments, USEAGENT_URL=user.url, USEAGENT_API_KEY=user.key)
        return done.stdout + done.stderr

    assert hosts("allow", "A.invalid,https://b.invalid/simple/", "--all-public").count("allowed in every thread") == 3
    assert hosts("rm", "a.INVALID", "--all-public").count("off the list") == 2
    assert hosts().split()[4:6] == ["b.invalid", "all"]
