import html

import pytest

from tests.tools import query, workspace
from useagent.journeys.stack import until

LINES = [f"{number:04} <!channel> {'x' * 33}" for number in range(1000)]
PROGRAM = """say("".join(f"{n:04} <!channel> {'x' * 33}\\n" for n in range(1000)))"""


def hurry(stack):
    """Let the leases of what was just killed run out now."""
    query(stack, "UPDATE core_outboxrow SET next_try_at = now() WHERE leased")
    query(stack, "UPDATE slack_post SET unsure_until = now() WHERE unsure_until IS NOT NULL")


def drained(stack):
    return until(lambda: not query(stack, "SELECT 1 FROM core_outboxrow WHERE NOT dead"), 120)


@pytest.mark.journey
def test_a_long_answer_arrives_whole_once_and_in_order_through_a_429_and_a_restart(stack, user, team):
    user.post("/slack/channels", channel_id=team.channels["general"], engine=user.add_puppet())
    team.faults["chat.postMessage"].extend([None, None, 2])
    asked = team.mention(PROGRAM)
    until(lambda: len(team.posts(asked)) > 4)
    stack.restart()
    team.wait_for(asked, "0999")
    drained(stack)
    assert len(user.get("/runs")["results"][0]["result"]) == 50_000
    assert [line for part in team.posts(asked)[1:] for line in html.unescape(part["text"]).split("\n")] == LINES


@pytest.mark.parametrize(
    "point",
    [
        "slack.after_post",
        *(
            pytest.param(f"slack.{name}", marks=[pytest.mark.journey, pytest.mark.thorough])
            for name in (
                *("heard_before_commit", "heard_after_commit", "after_download", "report_before_commit"),
                *("before_post", "after_update", "after_record"),
            )
        ),
    ],
)
def test_a_sigkill_at_any_step_loses_and_doubles_nothing(stack, user, team, point):
    drained(stack)  # Or another test's last post would meet the crash.
    armed = stack.arm(point)
    prompt = "cat uploads/word >> count; until [ -e go ]; do sleep 0.02; done; cat count"
    asked = team.mention(prompt, files=[team.file("word", b"plum\n")])
    if point == "slack.after_update":
        team.wait_for(asked, "Open")
        release(stack, user)
    until(lambda: not armed.exists())
    stack.kill()
    hurry(stack)
    stack.start()
    release(stack, user)
    team.wait_for(asked, "plum")
    drained(stack)
    status, answer = team.posts(asked)
    assert ("Completed" in status["text"], answer["text"]) == (True, "```\nplum\n```")
    assert len(user.get("/runs")["results"]) == 1


def release(stack, user):
    folder = workspace(stack, until(lambda: user.get("/runs")["results"])[0])
    until(folder.exists)
    (folder / "go").touch()


@pytest.mark.journey
def test_a_reply_to_a_notice_that_a_sigkill_left_unrecorded_still_continues_the_thread(stack, user, team):
    drained(stack)
    armed = stack.arm("slack.after_post")
    run = user.run("echo plum > word", notify={"slack_channel": "#builds"})
    until(lambda: not armed.exists())
    [root] = team.posts()
    team.say("cat word", under=root)
    team.wait_for(root, "plum\n")
    assert {each["thread_id"] for each in user.get("/runs")["results"]} == {run["thread_id"]}
    assert team.posts() == [root]


@pytest.mark.journey
def test_socket_mode_acknowledges_only_what_has_committed(stack, slack, user):
    team = slack.team().install(user, socket_mode=True)
    until(lambda: team.sockets)
    asked = team.write("<@UB0T> echo ran &gt;&gt; count; cat count")
    stack.arm("slack.heard_before_commit")
    assert not team.offer(team.events(asked)[0])
    team.deliver(team.events(asked)[0])
    assert team.wait_for(asked, "ran")["text"] == "```\nran\n```"
