import json
import uuid

import pytest

from tests.gateway import call, errors
from tests.tools import gate, keeper_pid, kill_keeper, query, workspace
from useagent.journeys.stack import until

PRINTS = """
import os
value = os.environ['TOKEN']
say(f'whole {value}, split {value[:11]}'); say(f'{value[11:]}.')
for part in (value[:5], value[5:] + '\\n'):
    sys.stderr.write(part); sys.stderr.flush(); tool(f'use {value}', value)
print('not JSON', value, flush=True)
open('printed', 'w').close()
while not os.path.exists('go'): __import__('time').sleep(0.02)
say(value[:-1]); say(value[-1])
"""


@pytest.fixture
def token(user):
    value = f"tok-{uuid.uuid4().hex}"
    user.put("/secrets/TOKEN", value=value)
    return value


def all_that_is_stored(stack):
    tables = query(stack, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = query(stack, " UNION ALL ".join(f'SELECT string_agg(t::text, chr(10)) FROM "{n}" t' for (n,) in tables))
    return "".join(text or "" for (text,) in rows) + stack.log.read_text()


def test_a_printed_secret_is_in_no_journal_frame_event_or_log(stack, user, token):
    script = f"import os\nwhile not os.path.exists('start'): __import__('time').sleep(0.02)\n{PRINTS}"
    run = user.submit(script, engine=user.add_puppet(), secrets=["TOKEN"])
    user.event(run, "run.started")
    folder = workspace(stack, run)
    stack.kill()
    (folder / "start").touch()
    [journal] = stack.home.glob(f"keepers/*/journal/{run['id']}")
    until(lambda: "not JSON" in journal.read_text())
    on_disk = "".join(path.read_text(errors="replace") for path in journal.parents[1].rglob("*") if path.is_file())
    stack.start()
    (folder / "go").touch()
    assert user.wait(run)["result"] == "[masked]"
    user.event(run, "run.sealed")
    assert user.output(run, "message.delta") == "whole [masked], split [masked].[masked]"
    everything = on_disk + all_that_is_stored(stack)
    assert [at for at in range(len(token) - 11) if token[at : at + 12] in everything] == []


def test_a_shell_gets_the_value_and_calls_approvals_and_results_are_masked(stack, user, token):
    user.put("/secrets/OTHER", value="not asked for")
    script = 'echo "${#TOKEN} $OTHER"; useagent-tool "$TOKEN" "{\\"a\\": \\"$TOKEN\\"}"; printf "$TOKEN tok"'
    result = user.run(script, secrets=["TOKEN"])["result"]
    assert result.startswith(f"{len(token)} \n")
    assert result.endswith("[masked] tok")
    failing = "import os; ask(os.environ['TOKEN']); sys.exit(os.environ['TOKEN'])"
    run = user.submit(failing, engine=user.add_puppet(), secrets=["TOKEN"], approvals="ask")
    asked = user.event(run, "approval.requested")
    user.post(f"/approvals/{asked['approval_id']}", decision="allow")
    assert (asked["title"], user.wait(run)["failure"]["message"][-8:]) == ("[masked]", "[masked]")
    assert token not in all_that_is_stored(stack)


def test_an_old_value_stays_masked_after_a_change_a_deletion_and_a_new_keeper(stack, user, token):
    first = user.submit(f'echo "$TOKEN" > draft; mv draft kept; {gate("go")}', secrets=["TOKEN"])
    queued = user.submit("cat kept; echo ${#TOKEN}", thread_id=first["thread_id"], secrets=[])
    until((workspace(stack, first) / "kept").exists)
    kill_keeper(stack, first)
    assert user.wait(queued)["result"] == "[masked]\n0\n"
    user.put("/secrets/TOKEN", value="a-second-value")
    assert user.reply(first, 'echo "$TOKEN" >> kept; echo ${#TOKEN}', secrets=["TOKEN"])["result"] == "14\n"
    user.http.delete("/secrets/TOKEN")
    refused = user.http.post("/runs", json={"prompt": "true", "thread_id": first["thread_id"]})
    assert refused.json()["code"] == "unknown_secret"
    kill_keeper(stack, first)
    assert user.reply(first, "cat kept", secrets=[])["result"] == "[masked]\n[masked]\n"


def test_a_changed_set_restarts_the_engine_and_ends_what_had_the_old_values(user, token):
    look = "import os; say(f\"{'word' in globals()} {len(os.environ.get('TOKEN', ''))}\"); word = 1"
    first = user.run(
        f"{look}; os.system('setsid sleep 600 >/dev/null 2>&1 &')", engine=user.add_puppet(), secrets=["TOKEN"]
    )
    assert user.reply(first, look)["result"] == f"True {len(token)}"
    user.put("/secrets/TOKEN", value="a-second-value")
    assert user.reply(first, look)["result"] == "False 14"
    left = user.reply(first, "cat /proc/[0-9]*/environ 2>/dev/null | grep -ac 'TOKEN[=]'", engine="shell", secrets=[])
    assert left["result"] == "0\n"


def test_a_secret_deleted_while_the_run_is_queued_fails_it_by_name(stack, user, token):
    first = user.submit(gate("go"))
    queued = user.submit("true", thread_id=first["thread_id"], secrets=["TOKEN"])
    user.event(first, "run.started")
    user.http.delete("/secrets/TOKEN")
    (workspace(stack, first) / "go").touch()
    failure = user.wait(queued)["failure"]
    assert (failure["code"], "no secret named TOKEN" in failure["message"]) == ("setup_failed", True)
    assert user.reply(first, "echo fine", secrets=[])["result"] == "fine\n"


def test_the_sandbox_sees_no_setting_key_socket_or_other_thread(stack, user):
    other = user.run("echo private > other-threads-file")
    script = f"""
        cat /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n'; env
        ls -d '{stack.home}' /proc/{keeper_pid(stack, other)}/cwd/journal 2>/dev/null | sed 's/^/FOUND /'
        find / \\( -path /proc -o -path /usr -o -path /opt/useagent/python -o -path /opt/useagent/engines \\) -prune \\
            -o \\( -type s -o -name other-threads-file -o -name credentials.json -o -name '*_key' \\) \\
            -printf 'FOUND %p\\n' 2>/dev/null
        echo interfaces $(tail -n +3 /proc/net/dev | cut -d: -f1 | grep -c eth) sockets $(grep -c PGSQL /proc/net/unix)
    """
    seen = user.run(script)["result"]
    keys = [path.read_text() for path in (stack.home / "keys").iterdir()]
    forbidden = ["FOUND", "USEAGENT_", "DATABASE_URL", "DJANGO", str(stack.home), stack.api_key, user.key, *keys]
    assert [each for each in forbidden if each in seen] == []
    assert "HOME=/home/agent" in seen
    assert seen.endswith("interfaces 0 sockets 0\n")


def test_the_command_sets_lists_grants_and_deletes(stack, user):
    def secrets(*arguments, stdin=""):
        done = stack.cli("secrets", *arguments, stdin=stdin, USEAGENT_URL=user.url, USEAGENT_API_KEY=user.key)
        return done.stdout + done.stderr

    assert "TOKEN is set" in secrets("set", "TOKEN", stdin="\ufeffpiped-value\r\n")
    assert user.run("echo ${#TOKEN}", secrets=["TOKEN"])["result"] == "11\n"
    assert "typed-value" not in secrets("set", "TOKEN", "typed-value")
    assert "all members" in secrets("grant", "TOKEN", user.get("/me")["name"], "--all")
    assert json.loads(secrets("--json"))[0]["members"] == [user.get("/me")["name"]]
    assert "usable by owners." in secrets("revoke", "TOKEN", "--all")
    assert "deleted" in secrets("rm", "TOKEN")
    assert "No secrets yet" in secrets()


def test_a_binary_file_that_holds_a_secret_is_neither_published_nor_imported(user, token):
    packing = """
        mkdir in; echo "key=$TOKEN" > in/.env; head -c 100000 /dev/urandom | tee in/noise > raw; tar czf clean in/noise
        cat in/.env >> raw; xz -c in/.env > in/z; tar czf one in; rm in/.env; tar cjf nested in
        iconv -t utf-16 > wide.csv <<< $TOKEN; python3 -m zipfile -c book.xlsx wide.csv
    """
    sent = [call("publish_artifact", path=name) for name in ("raw", "one", "nested")]
    sent += [call("import_workpiece", path=name) for name in ("wide.csv", "book.xlsx")]
    said = errors(
        user, f"bash -e <<'END'\n{packing}\nEND", *sent, call("publish_artifact", path="clean"), secrets=["TOKEN"]
    )
    assert ["holds_secret" in line for line in said] == [True] * 5 + [False], said
    assert [each["name"] for each in user.get("/artifacts")["results"]] == ["clean"]
