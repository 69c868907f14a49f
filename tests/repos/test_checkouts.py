import tarfile

import click
import pytest

from tests.repos.tools import apply, completed, contents, diff, failure
from tests.tools import workspace
from useagent.cli.checkout import pack, repo_entry
from useagent.journeys.forge import git, write_files


@pytest.fixture
def mine(tmp_path):
    git(tmp_path, "init", "--quiet", "my project")
    return tmp_path / "my project"


def test_a_checkout_goes_with_its_changes_and_comes_back_as_a_pull_request(stack, user, repo, pulls, tmp_path):
    mine = repo.clone(tmp_path / "my project")
    git(mine, "remote", "set-url", "origin", repo.url.replace("://", "://me:hunter2@"))
    git(mine, "commit", "--quiet", "--allow-empty", "--message", "Not pushed yet")
    write_files(mine, {"a.txt": "edited\n", "src/new.py": "new\n", "debug.log": "hunter2", ".netrc": "hunter2"})
    (mine / "b.txt").unlink()
    prompt = "git status --short; echo agent >> a.txt; ! grep -r hunter2 ."
    command = ("run", prompt, "--engine", "shell", "--repo", str(mine / "src"), "--pr", "--key", "once", "--detach")
    first, again = (stack.cli(*command, USEAGENT_API_KEY=user.key) for _ in range(2))
    assert "untracked files:\n  src/new.py\n" in first.stderr and again.stdout == first.stdout
    run = completed(user.wait({"id": first.stdout.strip()}))
    assert run["result"] == " M a.txt\n D b.txt\n?? src/\n"
    apply(mine, diff(user, run))
    assert contents(mine).items() - contents(workspace(stack, run)).items() == {
        (name, (b"hunter2", False)) for name in ("debug.log", ".netrc")
    }
    branch = pulls[0]["head"]["ref"]
    assert repo.git("diff", "--name-status", "main", branch) == "M\ta.txt\nD\tb.txt\nA\tsrc/new.py"
    assert repo.git("log", "-1", "--format=%s", f"{branch}^") == "Not pushed yet"


def test_a_checkout_with_no_commit_and_a_nested_repository(stack, user, mine):
    git(mine, "init", "--quiet", "inner")
    write_files(mine, {"a": "a\n", "inner/b": "b\n"})
    done = stack.cli(
        "run",
        "cat a inner/b; echo c >> inner/b",
        "--engine",
        "shell",
        "--repo",
        str(mine),
        "-d",
        USEAGENT_API_KEY=user.key,
    )
    run = completed(user.wait({"id": done.stdout.strip()}))
    apply(mine, diff(user, run))
    assert (run["result"], (mine / "inner/b").read_text()) == ("a\nb\n", "b\nc\n")


def test_an_upload_that_is_no_checkout_is_a_repo_error(user, stranger):
    repos = [{"upload": user.http.post("/uploads", params={"name": "x"}, content=b"text").json()["id"]}]
    assert "not a checkout" in failure(user.run("true", repos=repos), "repo_error")
    assert stranger.http.post("/runs", json={"prompt": "true", "engine": "shell", "repos": repos}).status_code == 400


def test_links_are_packed_as_links_and_never_followed(mine, tmp_path):
    write_files(tmp_path, {"outside/key": "private", "my project/folder/key": "tracked"})
    git(mine, "add", "--all")
    (mine / "folder").rename(tmp_path / "aside")
    (mine / "folder").symlink_to(tmp_path / "outside")
    pack(mine, tmp_path / "packed")
    with tarfile.open(tmp_path / "packed") as tar:
        assert [(each.name, each.issym()) for each in tar if not each.name.startswith(".git")] == [("folder", True)]


def test_what_cannot_be_sent_is_named(tmp_path):
    for value, cause in ((tmp_path, "not a git repository"), (tmp_path / "typo", "neither a folder nor")):
        with pytest.raises(click.ClickException, match=cause):
            repo_entry(str(value), str, say=print)
    assert repo_entry("git@host:a/b.git#v1", str, say=print) == {"url": "git@host:a/b.git", "ref": "v1"}
