"""Inside this process: the test sends events to the view, and does the outbox's work by hand."""

import re
from datetime import timedelta

import pytest
from django.utils import timezone
from slack_sdk import WebClient
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.response import SocketModeResponse

from apps.accounts.membership import remove_member
from apps.core import outbox
from apps.core.batch import open_batch
from apps.core.duties import DUTIES
from apps.core.models import OutboxRow
from apps.runs import state
from apps.runs.finalize import finalize
from apps.runs.models import Run
from apps.slack import cards, posting
from apps.slack.models import Link, Mark, Post, Workspace
from tests.factories import MemberFactory
from useagent.journeys.loopback import Reply
from useagent.journeys.receiver import Receiver
from useagent.journeys.slack import GENERAL, MEMBER, shown

BACKEND = "apps.accounts.backends.MemberBackend"


@pytest.fixture
def team(slack, api, client):
    made = slack.team()
    url = api.put("/api/v1/slack", {"bot_token": made.bot_token, "signing_secret": made.signing_secret}).json()[
        "events_url"
    ]
    api.post("/api/v1/slack/links", {"slack_user_id": MEMBER})
    api.post("/api/v1/slack/channels", {"channel_id": GENERAL, "engine": "shell"})

    def send(signed):
        return client.post(url, signed["content"], signed["headers"].pop("Content-Type"), headers=signed["headers"])

    def deliver(payload):
        assert send(made.signed(payload)).status_code == 200

    made.send, made.deliver = send, deliver
    return made


def work():
    """Try each row once, in order. Returns what was raised."""
    raised = []
    DUTIES["slack.report"].perform()
    for row in OutboxRow.objects.filter(kind__in=outbox._couriers, dead=False).order_by("id"):
        Mark.objects.filter(key__startswith="pace").delete()
        try:
            outbox._couriers[row.kind].handler(row)
            row.delete()
        except Exception as error:
            raised.append(error)
            OutboxRow.objects.filter(id=row.id).update(dead=isinstance(error, outbox.Hopeless))
    return raised


def finish(**outcome):
    with open_batch() as batch:
        run = state.lock_run(batch, Run.objects.get())
        vars(run).update(outcome)
        finalize(batch, run, "completed", result=run.result)


def test_a_wrong_stale_or_missing_signature_starts_nothing(team):
    event = team.events(team.write("<@UB0T> true"))[0]
    altered, bare = team.signed(event), team.signed(event)
    altered["content"] = altered["content"].replace("true", "oops")
    del bare["headers"]["X-Slack-Signature"]
    assert [team.send(each).status_code for each in (altered, bare, team.signed(event, age=400))] == [401] * 3
    assert team.send(team.signed({"type": "url_verification", "challenge": "c"})).json() == {"challenge": "c"}
    assert team.send(team.signed({**event, "event": {"type": "message", "ts": 1}})).status_code == 400
    team.deliver({**event, "team_id": "T0THER"})
    assert not Run.objects.exists()


def test_what_is_not_meant_for_the_app_is_ignored(team):
    asked = team.mention("true")
    chat = team.say("lunch?")
    team.say("yes", under=chat)
    team.say("<@U2OTHER> have a look", under=asked)
    team.mention("true", bot_id="B2")
    team.deliver(team.events(team.write("<@UB0T> true", subtype="message_changed"))[1])
    assert (Run.objects.count(), work(), team.notes) == (1, [], [])


def test_a_direct_message_starts_a_thread_and_a_refusal_is_explained_privately(api, owner, team):
    team.say("true", channel="D1")
    team.mention("")
    work()
    assert ["useagent connect" in team.notes[0]["text"], "Say what" in team.notes[1]["text"]] == [True, True]
    owner.organization.default_engine = "shell"
    owner.organization.save()
    team.say("a\x00\ud800", channel="D1")
    assert Run.objects.get().prompt == "a\ufffd\ufffd"


def test_a_channel_gives_new_threads_its_engine_and_repository(api, team):
    values = {"channel_id": GENERAL, "engine": "shell", "repository": "https://git.invalid/a/b.git"}
    assert api.post("/api/v1/slack/channels", values).status_code == 200
    team.mention("true")
    assert [repo["url"] for repo in Run.objects.get().settings["repos"]] == [values["repository"]]
    for bad in ({"channel_id": "#general"}, {"repository": "?"}, {"options": {"limts": 1}}, {"options": [1]}):
        assert api.post("/api/v1/slack/channels", values | bad).status_code == 400


def test_a_stranger_gets_one_private_note_whose_link_works_once_for_a_member(client, owner, team):
    asked = team.mention("true", user="U2OTHER", files=[team.file("a", b"a")])
    team.deliver(team.events(asked)[0])
    work()
    [note] = team.notes
    assert (note["user"], team.posts(asked), Run.objects.count()) == ("U2OTHER", [], 0)
    page = re.search(r"/slack/link/[^|]+", note["text"])[0]
    member = MemberFactory(organization=owner.organization)
    for who, status in [(MemberFactory(), 403), (member, 302), (owner, 409)]:
        client.force_login(who.user, BACKEND)
        assert client.post(page).status_code == status
    assert "@u2other" in client.get(page).text
    assert client.get(f"{page}x").status_code == 410
    team.mention("true", user="U2OTHER")
    assert Run.objects.get().creator == str(member)


def test_viewers_and_removed_members_start_nothing_and_a_bystander_is_told_once(actor, owner, team):
    asked = team.mention("true")
    viewer, gone = (MemberFactory(organization=owner.organization, role=role) for role in ("viewer", "member"))
    for user, member in [("U3VIEWER", viewer), ("U4GONE", gone)]:
        Link.objects.create(organization=owner.organization, slack_user_id=user, member=member)
    remove_member(actor, gone)
    for user in ["U3VIEWER", "U4GONE"] * 2:
        team.say("true", under=asked, user=user)
    work()
    assert (Run.objects.count(), [note["thread_ts"] for note in team.notes]) == (1, [asked["ts"]] * 2)


def test_a_button_cannot_reach_another_organizations_run(api_for, team):
    theirs = api_for(MemberFactory()).post("/api/v1/runs", {"prompt": "true", "engine": "shell"}).json()
    team.press({"channel": GENERAL, **cards.status(Run.objects.get(), titled=False)}, "Stop")
    work()
    assert (Run.objects.get(id=theirs["id"]).status, team.notes[0]["text"]) == ("queued", "No such run.")


@pytest.mark.parametrize("fault", ["drop", "lose", "internal_error"])
def test_after_an_unclear_answer_it_looks_before_it_posts_again(team, fault, monkeypatch):
    monkeypatch.setattr(posting, "SETTLE", timedelta(minutes=5))
    asked = team.mention("true")
    for _ in range(20):
        team.write("so that the thread has several pages", under=asked, user="U2OTHER")
    team.faults["chat.postMessage"].append(fault)
    assert len(work()) == 1
    work()
    assert len(team.posts(asked)) == (fault == "drop")
    Post.objects.update(unsure_until=timezone.now() - timedelta(seconds=1))
    assert (work(), len(team.posts(asked))) == ([], 1)


def test_retry_after_holds_for_every_channel(team):
    team.faults["chat.postMessage"].append(3000)
    team.mention("true")
    team.mention("true")
    assert [2700 < error.seconds <= 3000 for error in work()] == [True, True]
    assert team.calls.count("chat.postMessage") == 1


def test_a_notice_has_the_cost_and_pull_request_and_a_failed_one_can_be_retried(api, client, owner, team):
    api.post("/api/v1/runs", {"prompt": "Fix it\nnow", "engine": "shell", "notify": {"slack_channel": "#new"}})
    finish(result="done", usage={"cost_usd": 1.234}, pull_request_url="https://git.invalid/a/b/pull/1")
    assert (len(work()), Run.objects.get().status) == (2, "completed")
    assert "/invite" in api.get("/api/v1/slack").json()["last_error"]
    client.force_login(owner.user, BACKEND)
    assert "channel_not_found" in client.get("/admin/slack/post/").text
    team.channels["new"] = "C3NEW"
    chosen = list(Post.objects.values_list("id", flat=True))
    client.post("/admin/slack/post/", {"action": "retry", "_selected_action": chosen})
    assert work() == []
    [root] = team.posts()
    assert shown(root).startswith("*Fix it*\n:white_check_mark: Completed · $1.23 · <https://git.invalid/a/b/pull/1|")
    assert [each["text"] for each in team.posts(root)] == ["```\ndone\n```"]


def test_an_endless_answer_ends_with_a_link():
    parts = cards.answer(Run(result="word " * 10**6, settings={"engine": "any"}))
    assert (len(parts), "Read all of it" in parts[-1]) == (cards.MAX_PARTS + 1, True)


def test_a_file_that_cannot_be_read_starts_nothing_and_the_token_stays_with_slack(team, settings):
    settings.MAX_UPLOAD_BYTES = 100
    large, forbidden, elsewhere = team.file("a", b"x" * 101), team.file("b", b"b"), team.file("c", b"c")
    del team.files[forbidden["id"]]["content"]
    with Receiver() as other:
        seen = []
        other.answer = lambda request: seen.append(request) or Reply()
        team.files[elsewhere["id"]]["url_private_download"] = other.url
        for file in (large, forbidden, elsewhere, {"id": "F404"}):
            team.mention("true", files=[file])
        assert work() + work() == seen == []
    causes = ["larger than", "files:read", "not stored in Slack", "file_not_found"]
    assert [cause in note["text"] for cause, note in zip(causes, team.notes, strict=True)] == [True] * 4
    assert not Run.objects.exists()


def test_a_download_that_keeps_failing_is_given_up_and_explained(team):
    team.faults["files.info"].extend(["internal_error"] * 2)
    team.mention("true", files=[team.file("a", b"a")])
    assert (len(work()), team.notes) == (1, [])
    OutboxRow.objects.update(attempts=5)
    assert work() + work() == []
    assert "Nothing was started" in team.notes[0]["text"]


def test_a_post_that_waited_a_day_fails_and_an_operator_may_still_send_it(team):
    asked = team.mention("true")
    OutboxRow.objects.update(created_at=timezone.now() - timedelta(days=2))
    assert "within a day" in str(*work())
    outbox.revive(OutboxRow.objects.all())
    assert (work(), len(team.posts(asked))) == ([], 1)


def test_connecting_names_what_is_wrong_and_never_shows_a_token(api, api_for, client, owner, slack):
    team = slack.team()
    notify = {"prompt": "true", "engine": "shell", "notify": {"slack_channel": "#builds"}}
    assert api.post("/api/v1/runs", notify).json()["code"] == "slack_not_connected"
    for given, cause in [
        ({"bot_token": team.app_token, "app_token": team.bot_token}, "starts with xoxb-"),
        ({"bot_token": team.bot_token}, "Give an app token"),
        ({"bot_token": "xoxb-0", "signing_secret": "s"}, "invalid_auth"),
    ]:
        assert cause in api.put("/api/v1/slack", given).json()["detail"]
    good = {"bot_token": f" {team.bot_token}\n", "app_token": team.app_token}
    assert api_for(MemberFactory(organization=owner.organization)).put("/api/v1/slack", good).status_code == 403
    client.force_login(owner.user, BACKEND)
    assert (
        client.post("/admin/slack/workspace/add/", {"organization": owner.organization_id, **good}).status_code == 302
    )
    page = client.get(f"/admin/slack/workspace/{Workspace.objects.get().id}/change/").text
    assert team.bot_token not in page + api.get("/api/v1/slack").text + str(Workspace.objects.values().get())
    api.delete("/api/v1/slack")
    assert api.post("/api/v1/runs", notify).status_code == 201


def test_the_manifest_has_an_address_only_for_the_events_api(api):
    url = api.get("/api/v1/slack").json()["events_url"]
    for query, address in [("", None), ("?socket_mode=false", url)]:
        found = api.get(f"/api/v1/slack/manifest{query}").json()["manifest"]["settings"]
        assert found["event_subscriptions"].get("request_url") == found["interactivity"].get("request_url") == address


def test_the_loopback_socket_mode_is_what_slacks_own_client_speaks(slack):
    team, heard = slack.team(), []

    def acknowledge(socket, request):
        heard.append(request.payload["event"]["text"])
        socket.send_socket_mode_response(SocketModeResponse(request.envelope_id))

    socket = SocketModeClient(team.app_token, web_client=WebClient(base_url=f"{slack.url}/api/"))
    socket.socket_mode_request_listeners.append(acknowledge)
    socket.connect()
    team.say("hello")
    socket.close()
    assert set(heard) == {"hello"}
