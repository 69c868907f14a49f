import hashlib
import ssl
import subprocess

import pytest

from tests.repos.tools import completed, diff, failure, files_in, warnings, with_submodule
from tests.tools import gate, owner_of, workspace
from useagent.journeys.forge import Forge, git
from useagent.journeys.loopback import Reply

BRANCH = "useagent/work"
PUBLISH = {"branch": BRANCH, "pull_request": True}


def test_a_thread_has_one_draft_pull_request_which_credits_the_requester(user, repo, pulls):
    repo.commit({".gitattributes": "*.bat text eol=crlf\n", "run.bat": "one\n"}, branch="develop")
    prompt = "printf 'two\\r\\n' >> run.bat; rm b.txt\nprintf '@everyone ``` Fixes #1'"
    first = completed(user.run(prompt, repos=[{"url": repo.url, "ref": "develop"}], verify="echo fine", publish=True))
    [pull] = pulls
    branch = pull["head"]["ref"]
    assert branch.startswith("useagent/") and (pull["base"]["ref"], pull["draft"]) == ("develop", True)
    assert first["pull_request_url"] == pull["html_url"] == user.event(first, "pull_request.published")["url"]
    assert "````text\n@everyone ``` Fixes #1\n````" in pull["body"] and first["creator"] in pull["body"]
    assert repo.git("log", "--format=%an: %s", f"develop..{branch}") == f"{first['creator']}: {prompt.splitlines()[0]}"
    assert repo.git("diff", "--name-status", "develop", branch) == "D\tb.txt\nM\trun.bat"
    assert repo.git("show", f"{branch}:run.bat") == "one\ntwo"
    pull["body"] = "A person's words."
    second = completed(user.reply(first, "head -c 3000000 /dev/urandom > large; git add -A; git commit -qm mine"))
    assert (len(pulls), second["pull_request_url"]) == (1, pull["html_url"])
    assert pull["body"].startswith("A person's words.") and pull["body"].count(second["id"]) == 1
    third = completed(user.reply(first, "true"))
    assert repo.git("rev-list", "--count", f"develop..{branch}") == "2" and third["id"] not in pull["body"]


def test_an_empty_diff_or_a_failed_check_publishes_nothing(user, repo, pulls):
    run = completed(user.run("true", repos=[repo.url], publish=PUBLISH, verify="touch report\r\ngrep one a.txt\r\n"))
    broken = user.reply(run, "echo other > a.txt")
    assert "status 1" in failure(broken, "verify_failed")
    assert files_in(diff(user, broken)) == ["a.txt"]
    assert (repo.branches(), pulls, broken["pull_request_url"]) == (["main"], [], None)
    completed(user.reply(run, "echo one >> a.txt"))
    assert (repo.git("diff", "--name-only", "main", BRANCH), len(pulls)) == ("a.txt", 1)


def test_a_reply_can_take_a_file_out_by_ignoring_it(user, repo):
    run = completed(user.run("echo junk > junk", repos=[repo.url], publish=PUBLISH))
    completed(user.reply(run, "printf 'junk\\n*.txt\\n' >> .gitignore; git rm -q --cached b.txt"))
    assert repo.git("ls-tree", "--name-only", BRANCH).split() == [".gitignore", "a.txt"]


def test_verify_needs_no_repository_and_stops_at_its_first_failing_line(user):
    failure(user.run("true", verify="false\ntrue"), "verify_failed")


def test_a_persons_commits_are_kept_and_brought_in(user, forge, repo):
    run = completed(user.run("echo agent >> a.txt", repos=[repo.url], publish=PUBLISH))
    theirs = [repo.commit({"b.txt": "person\n", "forced.log": "ignored, but theirs"}, branch=BRANCH)]

    def commit_in_the_middle_of_the_push(method, path):
        if method == "POST" and path.endswith("receive-pack") and len(theirs) == 1:
            theirs.append(repo.commit({"late.txt": "late\n"}, branch=BRANCH))

    forge.intercept = commit_in_the_middle_of_the_push
    reply = completed(user.reply(run, "cat b.txt; echo again >> a.txt"))
    assert (reply["result"], files_in(diff(user, reply))) == ("person\n", ["a.txt"])
    assert repo.git("rev-list", "-3", BRANCH).split()[1:] == theirs[::-1]
    assert completed(user.reply(run, "cat late.txt; echo last >> a.txt"))["result"] == "late\n"
    shown = [repo.git("show", f"{BRANCH}:{name}.txt") for name in ("a", "b", "late")]
    assert shown == ["one\nagent\nagain\nlast", "person", "late"]
    assert repo.git("show", f"{BRANCH}:forced.log") == "ignored, but theirs"


def test_the_base_branch_that_an_agent_merges_is_no_part_of_the_pull_request(user, repo):
    run = completed(user.run("echo agent >> a.txt", repos=[repo.url], publish=PUBLISH))
    repo.commit({"b.txt": "main has moved\n"})
    completed(user.reply(run, "git commit -qam mine && git pull -q --rebase"))
    assert (
        repo.git("diff", "--name-only", f"main...{BRANCH}")
        == repo.git("diff", "--name-only", "main", BRANCH)
        == "a.txt"
    )


@pytest.mark.journey
@pytest.mark.thorough
def test_a_conflict_with_a_person_fails_by_name_and_a_reply_resolves_it(stack, user, repo):
    run = completed(user.run("echo first > a.txt", repos=[repo.url], publish=PUBLISH))
    reply = user.submit(f"echo agent > a.txt; echo ready; {gate('go.log')}", thread_id=run["thread_id"])
    user.wait_for_output(reply, "ready")
    theirs = repo.commit({"a.txt": "person\n"}, branch=BRANCH)
    (workspace(stack, run) / "go.log").touch()
    assert "conflict with this change: a.txt" in failure(user.wait(reply), "publish_failed")
    marked = user.reply(run, "cat a.txt")
    assert "conflict markers: a.txt" in failure(marked, "publish_failed")
    assert "agent\n=======\nperson" in marked["result"] and repo.git("rev-parse", BRANCH) == theirs
    completed(user.reply(run, "echo both > a.txt"))
    assert (repo.git("rev-parse", f"{BRANCH}^"), repo.git("show", f"{BRANCH}:a.txt")) == (theirs, "both")


def test_a_rejected_push_keeps_the_work(user, repo, pulls):
    hook = repo.folder / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho Branches are frozen. >&2\nexit 1\n")
    hook.chmod(0o755)
    run = user.run("echo new > c.txt", repos=[repo.url], publish={"branch": BRANCH})
    assert "Branches are frozen." in failure(run, "publish_failed")
    assert files_in(diff(user, run)) == ["c.txt"]
    hook.unlink()
    completed(user.reply(run, "true"))
    assert (repo.git("show", f"{BRANCH}:c.txt"), pulls) == ("new", [])


@pytest.mark.journey
@pytest.mark.thorough
def test_a_keeper_that_dies_after_its_push_does_not_push_twice(stack, user, repo, pulls):
    stack.arm("publish.after_push")
    run = user.run("echo more >> a.txt", repos=[repo.url], publish=PUBLISH)
    failure(run, "sandbox_lost")
    completed(user.reply(run, "true"))
    assert (repo.git("rev-list", "--count", f"main..{BRANCH}"), len(pulls)) == ("1", 1)


@pytest.mark.journey
@pytest.mark.thorough
def test_a_lost_answer_and_a_rate_limit_still_give_one_pull_request(user, forge, repo, pulls, team):
    forge.github.without_drafts.add(f"{team}/app")
    limited = [Reply(403, {"message": "You have exceeded a secondary rate limit."}, (("Retry-After", "1"),))]

    def trouble(method, path):
        if "/api/" in path and limited:
            return limited.pop()
        if (
            "/api/" in path
            and method == "POST"
            and len([each for each in forge.requests if each[:2] == (method, path)]) == 2
        ):
            body = f'{{"title": "t", "head": "{BRANCH}", "base": "main"}}'
            forge.github.answer(method, path.removeprefix("/api/v3"), body, allowed=True)
            return Reply(502, {"message": "Server Error"})

    forge.intercept = trouble
    run = completed(user.run("echo more >> a.txt", repos=[repo.url], publish=PUBLISH))
    assert [pull["html_url"] for pull in pulls] == [run["pull_request_url"]]


def test_a_refusal_or_a_closed_pull_request_is_named(user, forge, repo, pulls):
    refusal = Reply(403, {"message": "Resource not accessible by personal access token"})
    forge.intercept = lambda method, path: refusal if "/api/" in path else None
    run = user.run("echo more >> a.txt", repos=[repo.url], publish=PUBLISH)
    assert "Resource not accessible" in failure(run, "publish_failed")
    forge.intercept = lambda method, path: None
    assert completed(user.reply(run, "true"))["pull_request_url"]
    pulls[0]["state"] = "closed"
    assert "is closed" in failure(user.reply(run, "echo again >> a.txt"), "publish_failed")
    assert len(pulls) == 1


def test_a_submodule_may_move_but_its_files_are_not_pushed(user, forge, repo, team):
    newer = with_submodule(forge, repo, f"{team}/lib").commit({"lib.txt": "newer\n"})
    run = user.run("echo edit >> lib/lib.txt", repos=[repo.url], publish=PUBLISH)
    assert "submodule lib" in failure(run, "publish_failed")
    completed(user.reply(run, "git -C lib checkout -qf origin/main"))
    assert repo.git("rev-parse", f"{BRANCH}:lib") == newer


@pytest.mark.journey
def test_of_several_repositories_each_that_changed_is_published(user, forge, repo, pulls, team):
    docs = forge.create(f"{team}/docs", {"index.md": "docs\n"})
    run = completed(user.run("echo 2 >> docs/index.md; touch stray", repos=[repo.url, docs.url], publish=PUBLISH))
    assert (repo.branches(), warnings(user, run)) == (["main"], ["not_published"])
    docs.commit({"theirs.md": "person\n"}, branch=BRANCH)
    reply = completed(user.reply(run, "cat docs/theirs.md >> app/a.txt; echo 3 >> docs/index.md"))
    assert [repo.git("show", f"{BRANCH}:a.txt"), docs.git("show", f"{BRANCH}:index.md")] == [
        "one\nperson",
        "docs\n2\n3",
    ]
    opened = [pull["html_url"] for pull in (*pulls, *forge.github.pulls[f"{team}/docs"])]
    assert [event["data"]["url"] for event in user.events(reply, "pull_request.published")] == opened
    assert (run["pull_request_url"], reply["pull_request_url"]) == (opened[1], opened[0])
    twice = user.http.post("/runs", json={"prompt": ".", "engine": "shell", "repos": [repo.url] * 2, "publish": True})
    assert "named twice" in twice.json()["detail"]


@pytest.mark.journey
def test_lfs_files_are_named_and_never_pushed_in_place_of_their_pointers(stack, user, repo, tmp_path):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{hashlib.sha256(b'real').hexdigest()}\nsize 4\n"
    repo.commit({".gitattributes": "*.bin filter=lfs -text\n", "big one.bin": pointer})
    run = user.run("echo new > 'big one.bin'", repos=[repo.url], publish=PUBLISH)
    assert "big one.bin" in user.event(run, "warning", lambda data: data["code"] == "lfs_not_fetched")["message"]
    assert "LFS files cannot be pushed" in failure(run, "publish_failed") and repo.branches() == ["main"]

    mine = repo.clone(tmp_path / "mine")
    (mine / "big one.bin").write_text("real")
    git(mine, "remote", "set-url", "origin", repo.url)
    options = ("--engine", "shell", "--repo", str(mine), "--branch", BRANCH)
    done = stack.cli("run", "cat big*.bin >> a.txt", *options, USEAGENT_API_KEY=user.key)
    assert (done.returncode, "LFS" in done.stderr) == (0, False), done.stderr
    assert repo.git("diff", "--name-only", "main", BRANCH) == "a.txt"


def test_a_secret_is_never_pushed(user, repo, pulls):
    user.put("/secrets/KEY", value="a-secret-value")
    run = user.run('echo "key=$KEY" > .env', repos=[repo.url], publish=PUBLISH, secrets=["KEY"])
    assert "value of a secret" in failure(run, "publish_failed") and repo.branches() == ["main"]
    packed = user.reply(run, 'tar czf all.tgz .env; echo key= > .env; touch "$KEY"')
    assert "is in [masked], all.tgz," in failure(packed, "publish_failed") and repo.branches() == ["main"]
    completed(user.reply(run, 'rm all.tgz "$KEY"; echo "$KEY"'))
    assert "[masked]" in pulls[0]["body"] and "a-secret-value" not in pulls[0]["body"]


def _tls(folder, name):
    certificate, key = folder / f"{name}.pem", folder / f"{name}.key"
    command = "openssl req -x509 -nodes -newkey rsa:2048 -addext subjectAltName=IP:127.0.0.1 -subj"
    subprocess.run(
        [*command.split(), f"/CN={name}", "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


@pytest.mark.journey
@pytest.mark.thorough
def test_over_https_the_token_goes_only_to_a_host_with_a_trusted_certificate(make_stack, tmp_path):
    with Forge(_tls(tmp_path, "known")) as known, Forge(_tls(tmp_path, "unknown")) as unknown:
        hosts = f"{known.host},{unknown.host}"
        user = owner_of(
            make_stack(USEAGENT_GIT_PRIVATE_HOSTS=hosts, SSL_CERT_FILE=tmp_path / "known.pem", no_proxy="*")
        )
        runs = []
        for forge in (known, unknown):
            forge.connect(user)
            runs.append(user.run("echo 2 >> a", repos=[forge.create("acme/app", {"a": "1\n"}).url], publish=True))
        assert completed(runs[0])["pull_request_url"] == f"{known.url}/acme/app/pull/1"
        assert "certificate verify failed" in failure(runs[1], "repo_error") and not unknown.requests
