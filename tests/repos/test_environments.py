from tests.gateway import answers, call
from tests.repos.tools import completed, diff, failure, files_in, warnings

STAMP = "mkdir -p deps ~/.cache; cat /proc/sys/kernel/random/uuid | tee deps/stamp > ~/.cache/stamp\r\necho installed"


def test_set_up_runs_once_and_is_cached_until_its_script_or_lock_files_change(user, repo):
    user.post("/environments", name="py", setup=STAMP)

    def stamp(then="true", **repo_options):
        run = user.run(
            f"cmp deps/stamp ~/.cache/stamp && cat deps/stamp && {then}",
            repos=[{"url": repo.url, **repo_options}],
            environment="py",
        )
        assert (diff(user, completed(run)), warnings(user, run)) == (b"", [])
        return run["result"], run

    first, run = stamp("echo spoiled | tee deps/stamp > ~/.cache/stamp")
    assert "installed" in user.output(run)
    assert completed(user.reply(run, "cat deps/stamp; git status --short"))["result"] == "spoiled\n"
    repo.commit({"a.txt": "later\n"})
    second, run = stamp("grep -q later a.txt")
    assert second == first and "installed" not in user.output(run)
    seen = [first]
    repo.commit({"b.txt": "other\n"}, branch="other")
    seen.append(stamp(ref="other")[0])
    repo.commit({"api/requirements.txt": "six\n"})
    seen.append(stamp()[0])
    user.http.patch("/environments/py", json={"setup": f"{STAMP}; true"})
    seen.append(stamp()[0])
    user.http.delete("/environments/py/cache")
    assert len({*seen, stamp()[0]}) == 5


def test_a_failed_set_up_runs_no_turn_and_can_be_put_right(user, repo):
    user.post("/environments", name="py", setup="touch half; echo no such package; false\necho unreached")
    run = user.run("touch ran", repos=[repo.url], environment="py")
    assert "status 1" in failure(run, "setup_failed")
    assert "no such package" in user.output(run) and "unreached" not in user.output(run)
    user.http.patch("/environments/py", json={"setup": "[[ ! -e ran && ! -e half && -e fix ]]"})
    repo.commit({"fix": "pushed since"})
    again = completed(user.reply(run, "touch ran"))
    assert (files_in(diff(user, again)), warnings(user, again)) == (["ran"], [])


def test_a_set_up_that_edits_the_repository_is_neither_cached_nor_published(user, repo):
    user.post("/environments", name="py", setup="echo local >> b.txt")
    run = completed(user.run("echo 1 >> a.txt", repos=[repo.url], environment="py", publish={"branch": "useagent/x"}))
    assert warnings(user, run) == ["setup_not_cached"]
    assert files_in(diff(user, run)) == [repo.git("diff", "--name-only", "main", "useagent/x")] == ["a.txt"]


def test_variables_and_a_read_only_host_folder_from_the_command_line(stack, user, host_tools, tmp_path):
    (host_tools / "greet").write_text("#!/bin/sh\necho hello $WHO\n")
    (host_tools / "greet").chmod(0o755)
    (tmp_path / "setup.sh").write_text("#!/bin/sh\r\ngreet > made\r\n", encoding="utf-16")
    options = ("--var", f"PATH={host_tools}:$PATH", "--var", "WHO=$you", "--folder", str(host_tools))
    for given in (options, ("--setup-file", str(tmp_path / "setup.sh"))):
        assert stack.cli("environments", "set", "tools", *given, USEAGENT_API_KEY=user.key).returncode == 0
    run = completed(user.run(f"cat made; greet; ! touch {host_tools}/new 2>/dev/null", environment="tools"))
    assert run["result"] == "hello $you\n" * 2


def test_only_set_up_has_its_secrets_and_the_public_network(user):
    user.put("/secrets/REGISTRY", value="registry-password")
    reach = 'curl -s http://packages.invalid/; echo "<$REGISTRY>"'
    user.post("/environments", name="py", secrets=["REGISTRY"], setup=f"{reach}; setsid sleep 600 >/dev/null 2>&1 &")
    run = user.run(f"{reach}; cat /proc/[0-9]*/environ 2>/dev/null | grep -ac 'REGISTRY[=]'", environment="py")
    assert "not on the allow-list" in run["result"] and run["result"].endswith("<>\n0\n")
    of_set_up = user.output(run).removesuffix(run["result"])
    assert "packages.invalid" in of_set_up and "allow-list" not in of_set_up and of_set_up.endswith("<[masked]>\n")


def test_set_up_after_an_agent_gets_no_secret_and_fills_no_cache(user):
    user.put("/secrets/REGISTRY", value="registry-password")
    user.post("/environments", name="py", secrets=["REGISTRY"], setup='echo "${#REGISTRY}" > length')
    late = completed(user.reply(user.run("touch ~/.profile"), "cat length", environment="py"))
    assert (late["result"], warnings(user, late)) == ("0\n", ["setup_restricted"])
    assert completed(user.run("cat length", environment="py"))["result"] == "17\n"


def test_a_set_up_that_was_cancelled_starts_again_from_nothing(user, repo):
    user.post("/environments", name="py", setup="touch ~/half; echo going; sleep 600")
    run = user.submit("true", repos=[repo.url], environment="py")
    user.wait_for_output(run, "going")
    user.post(f"/runs/{run['id']}/cancel")
    user.http.patch("/environments/py", json={"setup": "test ! -e ~/half"})
    again = completed(user.reply(run, "git fetch -q; echo work > kept"))
    assert warnings(user, again) == [] and completed(user.reply(run, "cat kept"))["result"] == "work\n"


def test_a_subagent_keeps_its_parents_files_and_gets_the_cached_set_up(user, repo, pulls):
    user.post("/environments", name="py", setup=STAMP)
    of_child = "cmp deps/stamp ~/.cache/stamp && cat draft && git fetch -q && echo 2 > other"
    prompt = f"echo 1 > draft; {call('spawn_children', prompts=[of_child])}; {call('wait_for_children')}"
    run = completed(user.run(prompt, repos=[repo.url], environment="py", publish=True))
    assert [child["result"] for child in answers(run)[1]["children"]] == ["1\n"]
    [child] = user.get(f"/runs/{run['id']}/children")["results"]
    assert (files_in(diff(user, child)), warnings(user, child), len(pulls)) == (["other"], [], 1)
