import json
from concurrent.futures import ThreadPoolExecutor

from tests.tools import gate, query, workspace
from useagent.journeys.slack import GENERAL, MEMBER, buttons, shown
from useagent.journeys.slack_api import BOT
from useagent.journeys.stack import until


def runs(user):
    return user.get("/runs")["results"][::-1]


def test_a_mention_its_twin_and_their_retries_give_one_run_and_one_reply(user, team):
    asked = team.write(f"<@{BOT}> echo ran &gt;&gt; count; cat count")
    with ThreadPoolExecutor(6) as senders:
        list(senders.map(team.deliver, team.events(asked) * 3))
    [run] = runs(user)
    team.wait_for(asked, "ran")
    for own in team.posts(asked):
        team.deliver(*team.events(own))
    team.say("echo $(wc -l &lt; count) line", under=asked)
    team.wait_for(asked, "1 line")
    status, answer, second_status, _ = team.posts(asked)
    assert (answer["text"], buttons(status)) == ("```\nran\n```", {})
    assert "Completed" in status["text"]
    assert run["url"] in status["text"]
    assert "Completed" in second_status["text"]
    assert [each["thread_id"] for each in runs(user)] == [run["thread_id"]] * 2


def test_socket_mode_carries_events_and_buttons_and_reconnects_when_told(stack, slack, user):
    team = slack.team().install(user, socket_mode=True)
    asked = team.mention(gate("go"))
    status = team.wait_for(asked, "Working")
    [first] = team.sockets
    first.send(json.dumps({"type": "disconnect", "reason": "refresh_requested"}))
    until(lambda: team.sockets and first not in team.sockets)
    team.press(status, "Stop")
    assert team.wait_for(asked, "Stopped") is status
    assert [run["status"] for run in runs(user)] == ["cancelled"]
    assert (team.posts(asked), buttons(status), team.violations) == ([status], {}, [])
    user.http.delete("/slack")
    until(lambda: not team.sockets)


def test_only_a_linked_user_may_stop_or_approve(user, team):
    user.post("/slack/channels", channel_id=GENERAL, engine="shell", options={"approvals": "ask"})
    asked = team.mention("echo '@here <!here>' $((6 * 7))")
    card = dict(team.wait_for(asked, "Approval needed"))
    team.press(card, "Allow", user="U2OTHER")
    team.press(team.wait_for(asked, "Waiting for approval"), "Stop", user="U2OTHER")
    until(lambda: [note["user"] for note in team.notes][:2] == ["U2OTHER"] * 2)
    assert (runs(user)[0]["waiting_on"], runs(user)[0]["cancel_requested_at"]) == ("approval", None)
    team.press(card, "Allow")
    team.press(card, "Deny")
    team.wait_for(asked, "&gt; 42")
    assert buttons(team.wait_for(asked, "Allowed by")) == {}
    assert "already decided" in until(lambda: [note for note in team.notes if note["user"] == MEMBER])[0]["text"]


def test_files_become_uploads_and_a_reply_does_not_overtake_them(stack, user, team):
    team.faults["files.info"].append(1)
    asked = team.mention("cat uploads/*", files=[team.file("notes ü.txt", b"from a file")])
    team.say("ls uploads", under=asked)
    first, second = until(lambda: len(found := runs(user)) == 2 and found)
    assert (user.wait(first)["result"], user.wait(second)["result"]) == ("from a file", "notes ü.txt\n")
    assert workspace(stack, first) == workspace(stack, second)


def test_notify_reports_the_outcome_and_a_reply_there_continues_the_thread(user, team):
    user.run("true", notify={"slack_channel": "#builds", "on": "Failed"})
    run = user.run("echo '<!channel>' > kept; echo broke; exit 3", notify={"slack_channel": "Builds"})
    root = team.wait_for(None, "Failed")
    assert (root["channel"], "exit_status" in shown(root)) == (team.channels["builds"], True)
    team.wait_for(root, "broke")
    team.say("cat kept", under=root)
    team.wait_for(root, "&lt;!channel&gt;")
    assert (runs(user)[-1]["thread_id"], team.posts()) == (run["thread_id"], [root])


def test_a_schedule_says_in_its_channel_that_it_paused(stack, user, team):
    run = {"prompt": "exit 1", "engine": "shell", "notify": {"slack_channel": GENERAL, "on": []}}
    schedule = user.post("/schedules", name="<!here> nightly", cron="0 0 29 2 *", run=run)
    query(stack, "UPDATE schedules_schedule SET failures = 4, next_at = now() WHERE id = %s", schedule["id"])
    assert "failed 5 times in a row" in team.wait_for(None, "nightly> paused itself")["text"]


def test_the_command_line_connects_and_disconnects(stack, slack, user):
    team, caller = slack.team(), {"USEAGENT_URL": user.url, "USEAGENT_API_KEY": user.key}
    typed = f"{team.bot_token}\n{team.signing_secret}\n"
    said = stack.cli("slack", "connect", "--events-api", stdin=typed, **caller).stdout
    assert ("manifest_json=" in said, "Connected to Loopback." in said, team.bot_token in said) == (True, True, False)
    stack.cli("slack", "disconnect", **caller)
    assert "not connected" in stack.cli("slack", **caller).stdout


def test_a_secret_that_the_agent_prints_is_not_posted(user, team):
    user.put("/secrets/TOKEN", value="plum-1234-pudding")
    user.run("echo token $TOKEN; exit 1", secrets=["TOKEN"], notify={"slack_channel": GENERAL})
    team.wait_for(team.wait_for(None, "Failed"), "token")
    assert "plum-1234" not in json.dumps(team.messages)
