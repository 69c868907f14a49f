import os
import shutil
import signal

import pytest

from tests.tools import gate, keeper_pid, kill_keeper, owner_of, query, sandbox_id, workspace
from useagent.journeys.stack import until

COUNT_TO_20 = f"echo ran >> marks; seq 5; {gate('go')}; seq 6 20; touch done"
NUMBERS = "".join(f"{number}\n" for number in range(1, 21))


@pytest.mark.parametrize("ends", ["after the restart", "before the restart", "and its keeper dies"])
def test_a_run_keeps_its_output_and_result_through_a_backend_sigkill(stack, user, ends):
    run = user.submit(COUNT_TO_20)
    user.wait_for_output(run, "5\n")
    folder, keeper = workspace(stack, run), keeper_pid(stack, run)
    stack.kill()
    if ends != "after the restart":
        (folder / "go").touch()
        [journal] = stack.home.glob(f"keepers/*/journal/{run['id']}")
        until(lambda: b'"type":"seal"' in journal.read_bytes())
    if ends == "and its keeper dies":
        os.kill(keeper, signal.SIGKILL)
    stack.start()
    (folder / "go").touch()
    ended = user.wait(run)
    assert (ended["status"], ended["result"], user.output(run)) == ("completed", NUMBERS, NUMBERS)
    assert user.event(run, "run.sealed") == {"complete": True}
    assert user.reply(run, "cat marks")["result"] == "ran\n"


@pytest.mark.journey
def test_a_lost_sandbox_fails_its_run_and_frees_its_place(make_stack):
    stack = make_stack(USEAGENT_MAX_SANDBOXES=1)
    user = owner_of(stack)
    first = user.submit("echo begun; sleep 600")
    user.wait_for_output(first, "begun")
    second = user.submit("echo ran >> marks; cat marks")
    assert second["waiting_on"] == "capacity"
    stack.kill()
    kill_keeper(stack, first)
    stack.start()
    assert user.wait(first)["failure"]["code"] == "sandbox_lost"
    assert user.output(first) == "begun\n"
    assert user.event(first, "run.sealed") == {"complete": False}
    assert user.wait(second)["result"] == "ran\n"


def test_a_keeper_whose_folder_has_gone_is_lost_and_never_run_again(stack, user):
    run = user.submit("echo ran >> marks; echo begun; sleep 600")
    user.wait_for_output(run, "begun")
    shutil.rmtree(stack.home / "keepers" / sandbox_id(stack, run))
    assert user.wait(run)["failure"]["code"] == "sandbox_lost"
    assert user.reply(run, "cat marks")["result"] == "ran\n"


@pytest.mark.journey
def test_runs_recover_while_postgresql_restarts(make_stack):
    stack = make_stack(DATABASE_URL="", USEAGENT_MAX_SANDBOXES=20)
    user = owner_of(stack)
    runs = [
        user.submit(f"echo ran >> marks; echo begun; {gate('go').replace('0.02', '0.3')}; cat marks") for _ in range(20)
    ]
    for run in runs:
        user.wait_for_output(run, "begun")
    folders = [workspace(stack, run) for run in runs]
    stack.kill()
    for folder in folders[::2]:
        (folder / "go").touch()
    stack.start()
    stack.children("postgres")[0].send_signal(signal.SIGQUIT)
    for folder in folders[1::2]:
        (folder / "go").touch()
    assert [user.wait(run)["result"] for run in runs] == ["begun\nran\n"] * 20
    assert all(user.event(run, "run.sealed")["complete"] for run in runs)


@pytest.mark.journey
def test_a_frozen_keeper_shows_heartbeats_and_fails_at_the_deadline(make_stack):
    stack = make_stack(USEAGENT_RECOVERY_DEADLINE=62)
    user = owner_of(stack)
    run = user.submit("echo begun; sleep 600")
    user.wait_for_output(run, "begun")
    os.kill(keeper_pid(stack, run), signal.SIGSTOP)
    assert user.event(run, "run.reconciling")["keeper"] == "alive"
    # The minute is skipped here. A deadline of seconds would also cut off a keeper that is slow to start.
    query(stack, "UPDATE sandboxes_sandbox SET unanswered_since = unanswered_since - interval '1 minute'")
    assert user.wait(run)["failure"]["code"] == "recovery_deadline"
    assert user.reply(run, "echo again")["result"] == "again\n"


@pytest.mark.journey
def test_a_sandbox_whose_death_cannot_be_confirmed_loses_its_workspace_and_is_refused(make_stack):
    stack = make_stack(USEAGENT_RECOVERY_DEADLINE=61)
    user = owner_of(stack)
    run = user.submit("touch old; echo begun; sleep 600")
    user.wait_for_output(run, "begun")
    keeper = keeper_pid(stack, run)
    os.kill(keeper, signal.SIGSTOP)
    overdue = "unanswered_since = now() - interval '61s', last_probe_at = now(), next_probe_at = now() - interval '9s'"
    query(stack, f"UPDATE sandboxes_sandbox SET machine = 'far', link_id = NULL, {overdue}")
    assert user.wait(run)["failure"]["code"] == "recovery_deadline"
    assert user.event(run, "warning")["code"] == "workspace_abandoned"
    os.kill(keeper, signal.SIGCONT)
    until(lambda: keeper not in stack.keepers().values())
    assert user.reply(run, "ls; echo listed")["result"] == "listed\n"


@pytest.mark.parametrize(
    ("point", "status", "marks"),
    [
        ("keeper.before_started", "completed", "ran\n"),
        ("keeper.after_started", "failed", ""),
        ("keeper.before_seal", "failed", "ran\n"),
        ("keeper.after_seal", "completed", "ran\n"),
    ],
)
def test_a_keeper_that_dies_never_has_its_run_executed_twice(stack, user, point, status, marks):
    armed = stack.arm(point)
    run = user.run("echo ran >> marks")
    assert not armed.exists()
    assert run["status"] == status
    assert (user.reply(run, "touch marks; cat marks")["result"] or "") == marks


def test_a_reply_sent_to_a_keeper_that_has_just_died_runs_once(stack, user):
    first = user.run("true")
    kill_keeper(stack, first)
    assert user.reply(first, "echo ran >> marks; cat marks")["result"] == "ran\n"
