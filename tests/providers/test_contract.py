"""What every provider must do."""

import pytest

from tests.providers.podman import IMAGES
from tests.storage.looking import save, warnings
from tests.tools import query
from useagent.journeys.stack import until

IMAGED = [pytest.param(name, marks=pytest.mark.journey) for name in ("container", "kubernetes")]
every_provider = pytest.mark.parametrize("site", ["bubblewrap", *IMAGED], indirect=True)
with_images = pytest.mark.parametrize("site", IMAGED, indirect=True)
PEEK = """
    id -u; env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; echo
    find / -path /proc -prune -o -path /usr -prune -o -path /opt -prune -o -name journal -print -o -name notes -print
    echo interfaces $(grep -o '^ *[a-z0-9]*:' /proc/net/dev | grep -v -e tunl -e sit0); grep CapEff /proc/self/status
"""


@every_provider
def test_the_sandbox_has_no_credentials_journal_network_or_powers(site):
    run = site.user.run(PEEK)
    seen = run["result"]
    assert not run["failure"]
    assert seen.startswith("1000\n")
    assert seen.endswith("\ninterfaces lo:\nCapEff:\t0000000000000000\n")
    assert not [word for word in ("USEAGENT_KEEPER", '"token"', "DATABASE_URL", "/journal", "/notes") if word in seen]


@every_provider
def test_an_engine_lives_between_turns_and_through_a_backend_sigkill(site):
    user = site.user.in_new_organization()
    run = user.submit("import time; word = 'plum'; say('a'); time.sleep(1); say('b')", engine=user.add_puppet())
    user.wait_for_output(run, "a", "message.delta")
    site.stack.restart()
    assert user.wait(run)["result"] == "ab"
    assert user.reply(run, "say(word)")["result"] == "plum"


@every_provider
def test_a_cancel_kills_all_that_ran_and_keeps_the_workspace(site):
    run = site.begin("""setsid sh -c 'trap "" TERM; while :; do echo >> beats; sleep 0.02; done' & sleep 600""")
    site.user.post(f"/runs/{run['id']}/cancel")
    assert site.user.wait(run)["status"] == "cancelled"
    still = 'touch beats; size=$(wc -c < beats); sleep 0.2; [ "$size" = "$(wc -c < beats)" ] && cat marks'
    assert site.user.reply(run, still)["result"] == "ran\n"


@every_provider
def test_a_killed_keeper_fails_its_run_by_name_and_it_never_runs_again(site):
    run = site.begin()
    site.runtime.kill(site.ids(run)[0])
    assert (site.user.wait(run)["failure"]["code"], site.user.output(run)) == ("sandbox_lost", "begun\n")
    assert "dead" in [event["data"]["keeper"] for event in site.user.events(run, "run.reconciling")]
    assert site.user.reply(run, "cat marks")["result"] == "ran\n"


@every_provider
def test_the_journal_of_a_keeper_that_died_unheard_is_adopted(site):
    run = site.begin("until [ -e go ]; do sleep 0.02; done; echo ended")
    sandbox, workspace = site.ids(run)
    folder = site.runtime.folder(workspace)
    site.stack.kill()
    (folder / "workspace/go").touch()
    journal = next(each for each in (folder, site.stack.home) if (each / f"keepers/{sandbox}/journal").exists())
    until(lambda: b'"seal"' in (journal / f"keepers/{sandbox}/journal/{run['id']}").read_bytes())
    site.runtime.kill(sandbox)
    site.stack.start()
    assert site.user.wait(run)["result"] == "begun\nended\n"
    assert site.user.event(run, "run.sealed") == {"complete": True}


@every_provider
def test_a_thread_is_paused_resumed_after_a_lost_disk_and_deleted_without_a_trace(site):
    user, first = site.user, site.user.run("echo kept > file; echo too > ~/file")
    old_sandbox, old_workspace = site.ids(first)
    assert save(user, first, "pause")["failure"] == ""
    assert user.reply(first, "cat file ~/file; touch unsaved")["result"] == "kept\ntoo\n"
    sandbox, workspace = site.ids(first)
    site.runtime.kill(sandbox)
    site.runtime.lose(workspace)
    after = user.reply(first, "ls")
    if after["failure"]:  # It was sent to the dead keeper, whose journal went with the disk.
        assert after["failure"]["code"] == "sandbox_lost"
        after = user.reply(first, "ls")
    assert (after["result"], warnings(user, after)[0]["code"]) == ("file\n", "workspace_lost")
    used = [old_sandbox, old_workspace, sandbox, *site.ids(first)]
    assert user.http.delete(f"/threads/{first['thread_id']}").status_code == 204
    # The rows go last. Podman fails to list its volumes while one is being removed.
    until(lambda: not query(site.stack, "SELECT 1 FROM sandboxes_workspace WHERE thread_id = %s", first["thread_id"]))
    until(lambda: not any(map(site.runtime.names().__contains__, used)))


@with_images
def test_an_environment_chooses_among_the_allowed_images(site):
    asked = {name: site.user.submit("echo here", environment=site.environment(name)) for name in (IMAGES[1], "other")}
    assert site.user.wait(asked[IMAGES[1]])["result"] == "here\n"
    assert site.runtime.image_of(site.ids(asked[IMAGES[1]])[0]) == IMAGES[1]
    assert "USEAGENT_ALLOWED_IMAGES" in site.user.wait(asked["other"])["failure"]["message"]
    assert site.runtime.image_of(site.ids(asked["other"])[0]) == IMAGES[0]


def test_bubblewrap_says_that_it_has_no_images(bubblewrap):
    failure = bubblewrap.user.run("true", environment=bubblewrap.environment(IMAGES[1]))["failure"]
    assert failure["code"] == "sandbox_unavailable"
    assert "USEAGENT_PROVIDER" in failure["message"]
