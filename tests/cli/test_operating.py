import json
import os

import pytest

from tests.tools import query
from useagent.cli.reading import bare_key
from useagent.client.credentials import clean_url
from useagent.client.errors import UseAgentError
from useagent.journeys.stack import free_port, until

SAVED = {"USEAGENT_URL": None, "USEAGENT_API_KEY": None}


def test_status_ls_and_bulk_cancel(cli, user, stranger):
    first = user.submit("echo began; sleep 600", metadata={"batch": 1})
    queued = [user.submit("true", thread_id=first["thread_id"], metadata={"batch": n}) for n in (2, 2, 3)]
    user.wait_for_output(first, "began")
    status = json.loads(cli("status", "--json").stdout)
    assert [(each["run"]["id"], each["state"]) for each in status["sandboxes"]] == [(first["id"], "live")]
    assert len(status["queued"]) == 3 and stranger.get("/sandboxes")["results"] == []
    assert first["id"] in cli("status").stdout and "queued (thread)" in cli("ls").stdout
    assert len(json.loads(cli("ls", "--status", "Queued, running", "-n", "2", "--json").stdout)) == 2
    for too_wide in ([], ["--creator", ""], ["--status", ""], ["--all", "--status", "queued"]):
        cli("cancel", *too_wide, exits=2)
    assert cli("cancel", "--metadata", "batch=2").stdout == "Runs cancelled: 2.\n"
    assert [user.get(f"/runs/{run['id']}")["status"] for run in queued] == ["cancelled", "cancelled", "queued"]
    assert json.loads(cli("cancel", "--all", "--json").stdout) == {"cancelled": 2}
    until(lambda: first["id"] not in cli("status").stdout)


def test_keys_are_made_listed_and_revoked(cli):
    key = cli("keys", "create", "deploys", "--tool", "deploy", "--days", "7").stdout.strip()
    assert "tools:deploy" in cli("keys").stdout and key not in cli("keys", "ls", "--json").stdout
    assert "limited to tools:deploy" in cli("ls", exits=1, USEAGENT_API_KEY=key).stderr
    cli("keys", "revoke", "deploys")
    assert "revoked" in cli("ls", exits=1, USEAGENT_API_KEY=key).stderr


def test_login_keeps_other_servers_keys_and_sends_each_only_to_its_own(cli, user, tmp_path):
    env, file = SAVED | {"USEAGENT_HOME": str(tmp_path)}, tmp_path / "credentials.json"
    local = {"url": f"http://127.0.0.1:{free_port()}", "api_key": "ua_local", "local": True}
    file.write_text(json.dumps(local))
    assert "no API key" in cli("ls", exits=1, **env | {"USEAGENT_URL": user.url}).stderr
    assert "unknown, expired or revoked" in cli("login", user.url, stdin="ua_wrong", exits=1, **env).stderr
    assert "(owner of" in cli("login", user.url.removeprefix("http://") + "/", stdin=f" {user.key}\r\n", **env).stdout
    assert cli("ls", "--json", **env).stdout == "[]\n"
    assert json.loads(file.read_text())["others"] == [local] and file.stat().st_mode & 0o777 == 0o600
    file.write_text("{")
    assert "must be a JSON object" in cli("ls", exits=1, **env).stderr


@pytest.mark.parametrize(
    "typed",
    [
        "Agents.example.com",
        " https://agents.example.com/ ",
        "agents.example.com/api/v1/",
        "agents.example.com/threads/1#2",
    ],
)
def test_an_address_is_read_as_people_type_it(typed):
    assert clean_url(typed) == "https://agents.example.com"


@pytest.mark.parametrize("typed", ["", "ftp://host", "http://host:port", "http://me:secret@host", "http://[", "a..b"])
def test_what_is_no_address_is_refused(typed):
    with pytest.raises(UseAgentError, match="not a server's address"):
        clean_url(typed)


def test_each_mistake_gets_one_line(cli, user, monkeypatch):
    monkeypatch.setattr("useagent.cli.remote.PATIENCE_SECONDS", 0)
    mistakes = {
        "Is `useagent serve` running?": cli("run", "hi", exits=1, USEAGENT_URL=f"127.0.0.1:{free_port()}"),
        "not as UseAgent does": cli("ls", exits=1, USEAGENT_URL=f"{user.url}/elsewhere"),
        "engine": cli("run", "hi", "--engine", "nonesuch", exits=1),
        "not UTF-8": cli("run", "-", stdin=b"caf\xe9", exits=1),
        "not an id": cli("watch", "latest", exits=1),
        "no runs yet": cli("watch", exits=1),
        "no run or thread": cli("logs", "0" * 32, exits=1),
        "no module 'nonesuch'": cli("worker", "nonesuch", exits=1),
        "no function that is marked": cli("worker", "json", exits=1),
    }
    for cause, done in mistakes.items():
        assert cause in done.stderr and done.stderr.count("\n") == 1


def test_values_are_read_as_people_type_and_save_them(cli, user, stack):
    limits = ["--timeout", "15 min", "--max-cost", "$2.50", "--max-tokens", "1,500k"]
    limits += ["--set", 'limits={"tool_seconds": 60}']
    first = cli("run", "-", "--engine", "shell", "-d", *limits, stdin="echo é\r\n".encode("utf-16")).stdout.strip()
    [(asked,)] = query(stack, "SELECT settings -> 'limits' FROM runs_run WHERE id = %s", first)
    assert asked == {"timeout_seconds": 900, "max_cost_usd": 2.5, "max_tokens": 1_500_000, "tool_seconds": 60}
    assert "Write it like 2.50" in cli("run", "hi", "--max-cost", "1,50", exits=2).stderr
    assert cli("run", "echo reply", "--thread", first).stdout == "reply\n"
    assert [run["result"] for run in json.loads(cli("ls", "--thread", first, "--json").stdout)] == ["reply\n", "é\n"]
    assert "only the value" in cli("secrets", "set", "TOKEN", stdin="A=1\nexport TOKEN=abcdefgh\n", exits=1).stderr
    assert "is empty" in cli("environments", "set", "e", "--setup-file", os.devnull, exits=1).stderr
    cli("git-credentials", "set", "git@git.invalid:acme/app.git", stdin="token\r\n".encode("utf-16"))
    cli("git-credentials", "rm", "https://Git.invalid/")
    for group in ("secrets", "hosts", "environments", "git-credentials"):
        assert {cli(group, *way, "--json").stdout for way in ([], ["ls"], ["list"])} == {"[]\n"}


@pytest.mark.parametrize("pasted", [" k-1=\n", '"k-1="', "Bearer k-1=", "export OPENAI_API_KEY='k-1='"])
def test_a_key_is_read_without_what_was_copied_with_it(pasted):
    assert bare_key(pasted) == "k-1="
