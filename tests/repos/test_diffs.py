import subprocess

import pytest

from tests.repos.tools import apply, completed, contents, diff, failure, files_in, warnings
from tests.tools import gate, kill_keeper, workspace

AWKWARD = r"""
    set -e
    printf 'no newline' > a.txt; rm b.txt; mkdir b.txt; echo inner > b.txt/inner
    printf '\0\1\377' > binary; printf 'caf\351\n' > latin1; printf 'x\r\ny\r\n' > crlf.txt; : > empty
    printf 'three\r\n' >> run.bat; chmod +x tool; ln -s /etc/passwd link; mv moved "mo ved é"
    rm -r folder; ln -s b.txt folder; echo odd > "$(printf 'new\nline\377')"
    echo more >> tracked.log; echo forced > forced.log; git add -f forced.log
    git init -q nested; echo deep > nested/file
"""


@pytest.mark.parametrize("then", ["", "git add a.txt binary; git commit -qm mine", "rm -rf .git forced.log"])
def test_a_diff_reproduces_the_change_byte_for_byte(stack, user, repo, tmp_path, then):
    attributes = "* text=auto\n*.bat text eol=crlf\n"
    files = {"run.bat": "one\ntwo\n", "tool": "x\n", "moved": "m\n", "folder/file": "f\n", "tracked.log": "t\n"}
    repo.commit({".gitattributes": attributes, **files})
    run = completed(user.run(AWKWARD + then, repos=[repo.url]))
    mine = repo.clone(tmp_path / "mine")
    printed = subprocess.run(
        [*stack.command, "diff", run["id"]], env=stack.env | {"USEAGENT_API_KEY": user.key}, capture_output=True
    )
    assert printed.stdout == diff(user, run)
    apply(mine, printed.stdout)
    assert contents(mine) == contents(workspace(stack, run))


def test_each_run_has_its_own_diff_though_the_next_is_waiting(stack, user, stranger, repo, tmp_path):
    first = user.submit(f"{gate('go.log')}; echo 1 >> a.txt; echo x > ignored.log", repos=[repo.url])
    prompts = ("echo 2 >> a.txt; git commit -qam two; rm *.log", "true", "echo 3 > c.txt; exit 1")
    runs = [first, *(user.submit(each, thread_id=first["thread_id"]) for each in prompts)]
    user.event(first, "tool.started", lambda data: data["tool_id"] == "shell")
    assert user.http.get(f"/runs/{first['id']}/diff").status_code == 409
    (workspace(stack, first) / "go.log").touch()
    failure(user.wait(runs[-1]), "exit_status")
    patches = [diff(user, run) for run in runs]
    assert list(map(files_in, patches)) == [["a.txt"], ["a.txt"], [], ["c.txt"]]
    assert user.event(first, "diff.captured") == {"files": 1, "additions": 1, "deletions": 0, "bytes": len(patches[0])}
    stepwise, at_once = repo.clone(tmp_path / "stepwise"), repo.clone(tmp_path / "at once")
    for patch in filter(None, patches):
        apply(stepwise, patch)
    apply(at_once, stack.cli("diff", "--thread", first["id"], USEAGENT_API_KEY=user.key).stdout.encode())
    assert contents(stepwise) == contents(at_once) == contents(workspace(stack, first))
    for path in (f"/runs/{first['id']}/diff", f"/threads/{first['thread_id']}/diff"):
        assert stranger.http.get(path).json()["code"] == "not_found"


@pytest.mark.journey
def test_work_outlasts_a_cancel_and_a_lost_sandbox(stack, user, repo):
    run = user.submit("echo 1 > cancelled; echo ready; sleep 600", repos=[repo.url])
    user.wait_for_output(run, "ready")
    user.post(f"/runs/{run['id']}/cancel")
    assert (user.wait(run)["status"], files_in(diff(user, run))) == ("cancelled", ["cancelled"])
    lost = user.submit("echo 2 > lost; echo ready; sleep 600", thread_id=run["thread_id"])
    user.wait_for_output(lost, "ready")
    kill_keeper(stack, lost)
    failure(user.wait(lost), "sandbox_lost")
    assert files_in(diff(user, user.reply(run, "true"))) == ["lost"]


def test_attachments_and_what_verify_makes_are_not_changes(user, repo):
    repo.commit({"uploads/ours.txt": "ours\n"})
    one, two = (user.http.post("/uploads", params={"name": name}, content=b"x").json()["id"] for name in ("a b", "[c]"))
    run = completed(user.run("echo 1 > new", repos=[repo.url], uploads=[one], verify="echo ok >> report.xml"))
    completed(user.reply(run, "test -e uploads/?c? && git add -A && git commit -qm all", uploads=[two]))
    assert files_in(diff(user, run, thread=True)) == ["new"]


def test_a_diff_that_cannot_be_captured_says_so(user, repo):
    run = completed(user.run("rm -rf ~/.useagent/snapshots.git; echo 1 > new", repos=[repo.url]))
    assert warnings(user, run) == ["diff_failed"]
    assert user.http.get(f"/runs/{run['id']}/diff").status_code == 404


def test_a_file_with_a_secret_is_left_out_by_name_and_the_rest_applies(stack, user, repo, tmp_path):
    value = "first\nsecond-line"
    user.put("/secrets/KEY", value=value)
    repo.commit({name: f"{value}\n" + "x\n" * lines for name, lines in (("far", 9), ("near", 1), ("gone", 0))})
    script = 'echo "$KEY" | tee .env | gzip > packed; echo 1 | tee -a a.txt far near; rm gone'
    run = completed(user.run(script, repos=[repo.url], secrets=["KEY"]))
    assert warnings(user, run) == ["secret_in_diff"]
    printed = stack.cli("diff", run["id"], USEAGENT_API_KEY=user.key)
    assert (printed.returncode, printed.stderr.endswith("a secret: .env, gone, near, packed\n")) == (1, True)
    assert files_in(printed.stdout.encode()) == ["a.txt", "far"] and "second-line" not in printed.stdout
    apply(mine := repo.clone(tmp_path / "mine"), printed.stdout.encode())
    assert (mine / "far").read_bytes() == (workspace(stack, run) / "far").read_bytes()
