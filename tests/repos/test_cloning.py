import base64
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.sandboxes.keeper.git.access import Access, Push
from apps.sandboxes.keeper.git.remotes import Remote
from tests.repos.tools import completed, diff, failure, files_in, with_submodule
from useagent.journeys.forge import Forge
from useagent.journeys.loopback import Reply


def files_with(stack, text):
    """Journals and keepers' folders are deleted meanwhile, which grep passes over."""
    return subprocess.run(["grep", "-rlF", text, "workspaces", "keepers"], cwd=stack.home, capture_output=True).stdout


def test_the_agent_can_commit_and_fetch_but_never_has_the_token(stack, user, forge, repo):
    first = completed(
        user.run("cat a.txt; git commit -qm mine --allow-empty; git branch --show-current", repos=[repo.url])
    )
    assert first["result"] == "one\nmain\n"
    repo.commit({"c.txt": "new\n"})
    looked = completed(user.reply(first, "git fetch -q && git show origin/main:c.txt; env; git config -l"))
    assert looked["result"].startswith("new\n")
    for form in (forge.token, base64.b64encode(f"x-access-token:{forge.token}".encode()).decode()):
        assert form not in looked["result"] and not files_with(stack, form)
    assert files_with(stack, repo.url)


def test_the_relay_serves_no_other_repository_and_takes_no_push(user, forge, repo, team):
    forge.create(f"{team}/app-secrets", {"key": "k"})
    other = f"http://127.0.0.1:7411/git/http/{forge.host}/{team}/app-secrets.git"
    run = user.run(f"git ls-remote {other}; git push origin HEAD:refs/heads/useagent/x", repos=[repo.url])
    assert "is not one of this thread's repositories" in run["result"] and "cannot push" in run["result"]
    assert not [path for _, path, _ in forge.requests if "secrets" in path or "receive-pack" in path]


def test_each_kind_of_ref_and_several_repositories(user, repo):
    old = repo.git("rev-parse", "main")
    repo.git("tag", "v1", repo.commit({"a.txt": "tagged\n"}))
    repo.git("update-ref", "refs/pull/7/head", repo.commit({"a.txt": "proposed\n"}, branch="gone"))
    repo.git("branch", "-D", "gone")
    for number in range(30):  # With so many to ask for, git compresses its request.
        repo.git("branch", f"b{number}", repo.git("commit-tree", "-m", str(number), "main^{tree}"))
    repo.commit({"a.txt": "branched\n"}, branch="feature/x")
    repos = [{"url": repo.url, "ref": ref} for ref in (old[:9], "v1", "pull/7/head", "feature/x")]
    run = completed(user.run("cat app/a.txt app-?/a.txt; echo more >> app-2/b.txt", repos=repos))
    assert run["result"] == "one\ntagged\nproposed\nbranched\n"
    assert files_in(diff(user, run)) == ["app-2/b.txt"]


def test_a_submodule_of_the_same_owner_is_cloned_with_the_token(user, forge, repo, team):
    with_submodule(forge, repo, f"{team}/lib", "../lib.git")
    run = completed(user.run("cat lib/lib.txt; git -C lib fetch -q; echo more >> lib/lib.txt", repos=[repo.url]))
    assert (run["result"], files_in(diff(user, run))) == ("lib\n", ["lib/lib.txt"])


def test_a_submodule_of_another_owner_gets_no_token(user, forge, repo, team):
    inner = with_submodule(forge, repo, f"other-{team}/lib")
    run = user.run("cat lib/lib.txt", repos=[repo.url])
    assert "no token applies" in failure(run, "repo_error")
    (inner.folder / "public").touch()
    assert completed(user.reply(run, "cat lib/lib.txt"))["result"] == "lib\n"
    assert {had_token for _, path, had_token in forge.requests if path.startswith("/other")} == {False}


@pytest.mark.parametrize("url", ["git@git.invalid:acme/lib.git", "ssh://git@git.invalid:22/acme/lib.git"])
def test_a_submodule_with_an_ssh_address_goes_to_the_relay(user, forge, repo, team, url):
    with_submodule(forge, repo, f"{team}/lib", url)
    assert "git.invalid cannot be reached" in failure(user.run("true", repos=[repo.url]), "repo_error")


def test_a_wrong_address_ref_or_token_is_named_and_can_be_put_right(user, forge, repo, team):
    run = user.run("true", repos=[f"{forge.url}/{team}/typo.git"])
    assert "Repository not found" in failure(run, "repo_error")
    assert user.http.get(f"/runs/{run['id']}/diff").json()["code"] == "no_diff"
    for ref, cause in (("mian", "couldn't find remote ref mian"), ("1" * 40, "not our ref")):
        assert cause in failure(user.reply(run, "true", repos=[{"url": repo.url, "ref": ref}]), "repo_error")
    user.post("/git-credentials", host=forge.host, token="not-the-token")
    message = failure(user.reply(run, "true", repos=[repo.url]), "repo_error")
    assert "refused the stored token" in message and ":7411" not in message
    forge.connect(user)
    assert completed(user.reply(run, "ls -A"))["result"].split() == [".git", ".gitignore", "a.txt", "b.txt"]
    again = user.http.post("/runs", json={"prompt": "true", "thread_id": run["thread_id"], "repos": []})
    assert "keeps the repositories" in again.json()["detail"]


def test_another_organization_does_not_get_the_token(stranger, forge, repo):
    assert "no token applies" in failure(stranger.run("true", repos=[repo.url]), "repo_error")


def test_a_private_host_that_is_not_listed_is_never_dialled(user, forge, repo, team):
    with Forge() as unlisted:
        hidden = unlisted.create("acme/app", {"a": "a"}, public=True)
        run = user.run("true", repos=[hidden.url])
        assert "USEAGENT_GIT_PRIVATE_HOSTS" in failure(run, "repo_error")
        forge.intercept = lambda method, path: Reply(302, b"", (("Location", f"{hidden.url}/info/refs"),))
        assert f"redirects to {hidden.url}" in failure(user.reply(run, "true", repos=[repo.url]), "repo_error")
        assert not unlisted.requests


def test_a_renamed_repository_is_followed(user, forge, repo, team):
    moved = Reply(301, b"", (("Location", f"{repo.url}/info/refs?service=git-upload-pack"),))
    forge.intercept = lambda method, path: moved if path.startswith(f"/{team}/old/info") else None
    assert completed(user.run("cat a.txt", repos=[f"{forge.url}/{team}/old"]))["result"] == "one\n"


def test_a_repository_joins_a_workspace_that_has_other_files(user, repo):
    run = user.run("echo mine > a.txt; echo notes > notes.txt")
    assert "already has a.txt" in failure(user.reply(run, "true", repos=[repo.url]), "repo_error")
    completed(user.reply(run, "mv a.txt mine.txt", repos=[]))
    assert completed(user.reply(run, "cat a.txt mine.txt", repos=[repo.url]))["result"] == "one\nmine\n"


def test_a_workspace_that_is_already_a_checkout_is_adopted(user, forge, repo):
    run = completed(user.run("git init -q; echo kept > kept.txt"))
    run = completed(user.reply(run, "ls; echo new > new.txt", repos=[repo.url]))
    assert (run["result"], files_in(diff(user, run)), forge.requests) == ("kept.txt\n", ["new.txt"], [])


@pytest.mark.parametrize(("url", "sent"), [("https://git.example/a/b", "t"), ("http://git.example/a/b", None)])
def test_a_token_does_not_travel_in_the_clear(url, sent):
    remote = Remote.parse(url)
    assert Access([remote], {"git.example": "t"}, []).authorization(remote) == sent


PUSH = Push("https://git.invalid/acme/app", "1" * 40, "2" * 40, "refs/heads/useagent/x")
COMMANDS = [PUSH, PUSH._replace(ref="refs/heads/main"), PUSH._replace(new="0" * 40), PUSH._replace(old="3" * 40)]


@given(st.lists(st.sampled_from(COMMANDS), max_size=3), st.integers(0, 30), st.booleans())
def test_only_the_expected_update_is_let_through(commands, cut, shallow):
    lines = ["shallow " + "4" * 40 + "\n"] * shallow + [" ".join(each[1:]) + "\0 report-status" for each in commands]
    body = "".join(f"{len(line) + 4:04x}{line}" for line in lines).encode() + b"0000"
    access = Access([], {}, [])
    access.push = PUSH
    assert access.permits(body[: len(body) - cut] if cut < len(body) else b"") == (not cut and set(commands) <= {PUSH})
