import pytest

from apps.runs.models import Run
from apps.schedules.models import Schedule
from tests.factories import MemberFactory

RUN = {"prompt": "true", "engine": "shell"}
FORM = {"name": "n", "timezone": "UTC", "overlap": "skip", "catch_up": "latest", "same_thread": "False", **RUN}


def test_a_new_schedule_has_the_safe_defaults_and_starts_nothing(api, create):
    made = api.get(create(cron="0  9 * * mon-fri", timezone="Europe/Berlin")).json()
    assert (made["overlap"], made["catch_up"], made["enabled"]) == ("skip", "latest", True)
    assert (made["next_at"], made["description"]) == ("2027-03-02T08:00:00Z", "At 09:00 on Monday through Friday")
    assert not Run.objects.exists()


def test_preview(api, create):
    schedule = create(cron="30 2 * * *", timezone="America/New_York")
    found = api.get(f"{schedule}/preview?after=2027-03-13T00:00:00+00:00&count=3").json()["results"]
    assert found == ["2027-03-13T07:30:00Z", "2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"]
    assert api.get(f"{schedule}/preview?after=soon").status_code == 400
    assert api.post("/api/v1/schedules/preview?count=1", {"cron": "@daily"}).json()["results"] == [
        "2027-03-02T00:00:00Z"
    ]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"cron": "0 0 9 * * *"}, "cron: A cron line has five fields"),
        ({"timezone": "Mars/Olympus"}, "timezone: There is no time zone"),
        ({"at": "2030-01-01 10:00"}, "cron: Give either"),
        ({"cron": ""}, "cron: Give either"),
        ({"cron": None, "at": "2020-01-01 10:00"}, "at: That time has passed"),
        ({"run": {"engine": "shell"}}, "run.prompt: This field is required"),
        ({"run": {**RUN, "engine": "nope"}}, "no engine named 'nope'"),
        ({"run": {**RUN, "on_busy": "reject"}}, "`overlap`"),
        ({"run": "true"}, "run: Invalid data"),
        ({"crno": "x"}, "crno: Unknown field"),
    ],
)
def test_bad_input_names_its_cause(api, values, cause):
    response = api.post("/api/v1/schedules", {"name": "n", "cron": "@daily", "run": RUN, **values})
    assert (response.status_code, Schedule.objects.count()) == (400, 0)
    assert cause in response.json()["detail"]


def test_changing_the_time_plans_again_and_renaming_does_not(api, create, clock):
    schedule = create()
    clock.now = clock.now.replace(minute=1)
    assert api.patch(schedule, {"name": "other"}).json()["next_at"] == "2027-03-01T12:01:00Z"
    once = api.patch(schedule, {"at": "2027-04-01 10:00"}).json()
    assert (once["cron"], once["next_at"]) == ("", "2027-04-01T10:00:00Z")
    assert api.patch(schedule, {"enabled": False}).json()["next_at"] is None


def test_run_now_works_while_paused_and_a_double_click_gives_one_run(api, create):
    schedule = create(enabled=False)
    first, again = (api.post(f"{schedule}/run", headers={"Idempotency-Key": "k"}) for _ in range(2))
    assert (first.status_code, again.status_code, again.json()["run_id"]) == (201, 200, str(Run.objects.get().id))
    assert api.post(f"{schedule}/run").json()["code"] == "schedule_busy"
    assert api.delete(schedule).status_code == 204
    assert Run.objects.count() == 1


def test_whoever_changes_the_run_becomes_its_owner(api_for, owner, create):
    other = MemberFactory(organization=owner.organization)
    schedule, client = create(), api_for(other)
    assert client.patch(schedule, {"name": "x", "run": RUN}).json()["owner"] == str(owner)
    assert client.patch(schedule, {"run": {**RUN, "prompt": "id"}}).json()["owner"] == str(other)


def test_viewers_only_read_and_strangers_see_nothing(api, api_for, client, owner, create):
    schedule = create()
    viewer, stranger = MemberFactory(organization=owner.organization, role="viewer"), MemberFactory(role="owner")
    page = schedule.removeprefix("/api/v1")
    for member, read, write in [(viewer, 200, 403), (stranger, 404, 404)]:
        client.force_login(member.user, "apps.accounts.backends.MemberBackend")
        assert api_for(member).get(f"{schedule}/history").status_code == client.get(page).status_code == read
        assert api_for(member).post(f"{schedule}/run").status_code == write
        assert client.post(page, {"do": "run"}).status_code == write
    ours = {**RUN, "thread_id": api.post("/api/v1/runs", RUN).json()["thread_id"]}
    assert api_for(stranger).post("/api/v1/schedules", {"name": "n", "cron": "@daily", "run": ours}).status_code == 404


def test_the_form_shows_errors_by_field_and_keeps_what_it_has_no_field_for(client, owner):
    client.force_login(owner.user, "apps.accounts.backends.MemberBackend")
    refused = client.post("/schedules/new", {**FORM, "cron": "0 9 31 2 *"})
    assert "never comes" in refused.context["form"].errors["cron"][0]
    typed = {**FORM, "name": "<b>", "prompt": "a\r\nb", "at": "2099-01-01 10:00", "more": '{"metadata": {"k": 1}}'}
    page = client.post("/schedules/new", typed).url
    saved = Schedule.objects.values().get()
    assert saved["run"] == {"prompt": "a\nb", "engine": "shell", "metadata": {"k": 1}}
    form = client.get(f"{page}/edit").context["form"]
    assert (
        client.post(f"{page}/edit", {field.name: "" if field.value() is None else field.value() for field in form}).url
        == page
    )
    assert Schedule.objects.values().get() == saved
    assert "&lt;b&gt;" in client.get("/schedules").text


def test_the_admin_runs_pauses_and_shows_history(client, owner, create):
    pk = create().rpartition("/")[2]
    client.force_login(owner.user, "apps.accounts.backends.MemberBackend")
    for action in ("run_now", "pause"):
        client.post("/admin/schedules/schedule/", {"action": action, "_selected_action": pk})
    assert (Run.objects.count(), Schedule.objects.get().enabled) == (1, False)
    assert "Every minute" in client.get("/admin/schedules/schedule/").text
    assert "2027-03-01 12:05 UTC" in client.get(f"/admin/schedules/schedule/{pk}/change/").text
    assert "Started" in client.get(f"/admin/schedules/firing/?schedule={pk}").text
