from datetime import timedelta

import pytest

from apps.runs.models import Run
from apps.spend.budget import midnight, say_what_is_left
from apps.spend.models import Charge
from apps.spend.prices import price_list
from tests import factories
from tests.engines.caller import add_caller
from tests.tools import gate, workspace
from useagent.journeys.stack import until


def test_the_daily_budget_stops_a_run_then_its_queue_then_new_runs(stack, user, stranger, model):
    engine = add_caller(user, model, "openai", model="gpt-5.5")  # $0.0065 a call.
    user.put("/spend/budget", daily_usd=0.015)
    code = f"import os; say('Ready'); os.system({gate('go')!r})\nwhile True: chat(model='gpt-5.5')"
    looping = user.submit(code, engine=engine)
    queued = user.submit("chat()", thread_id=looping["thread_id"])
    user.wait_for_output(looping, "Ready", "message.delta")
    (workspace(stack, looping) / "go").touch()
    assert [user.wait(run)["failure"]["code"] for run in (looping, queued)] == ["budget_exceeded"] * 2
    assert len(model.requests) == 3

    refused = user.http.post("/runs", json={"prompt": "chat()"})
    assert (refused.status_code, "daily budget of $0.015" in refused.json()["detail"]) == (429, True)
    assert user.run("true")["status"] == "completed"
    assert stranger.get("/spend")["results"] == []
    user.put("/spend/budget", daily_usd=None)
    assert user.reply(looping, "chat()")["status"] == "completed"


def test_a_run_learns_what_other_runs_have_spent(stack, user, model):
    engine = add_caller(user, model)
    user.put("/spend/budget", daily_tokens=100 * 1050)
    code = f"import os, time; say('Ready'); os.system({gate('go')!r})\nwhile True: chat(); time.sleep(0.2)"
    slow = user.submit(code, engine=engine)
    user.wait_for_output(slow, "Ready", "message.delta")
    assert user.run("while True: chat()", engine=engine)["usage"]["model_calls"] == 100
    (workspace(stack, slow) / "go").touch()
    slow = user.wait(slow)
    assert (slow["failure"]["code"], slow["usage"]["model_calls"] < 100) == ("budget_exceeded", True)


def test_a_run_is_allowed_what_others_have_left_and_what_it_spent_before_midnight(owner):
    run = Run(organization=owner.organization, usage={"model_calls": 2}, created_at=midnight() - timedelta(hours=1))
    for run_id, hours, usd in ((run.id, -0.5, 30), (run.id, 0, 7), (None, 0, 50), (None, -0.5, 500)):
        at = midnight() + timedelta(hours=hours)
        Charge.objects.create(organization=owner.organization, run_id=run_id, created_at=at, tokens=1, cost_usd=usd)
    [told] = say_what_is_left(run)
    assert told["left"]["usd_left"] == 200 - 50 + 30


@pytest.mark.journey
def test_with_the_server_down_each_run_stops_at_what_was_left_when_it_started(stack, user, model):
    engine = add_caller(user, model)
    user.put("/spend/budget", daily_tokens=3 * 1050)
    code = f"import os; say('Ready'); os.system({gate('go')!r})\nwhile True: chat()"
    runs = [user.submit(code, engine=engine) for _ in range(2)]
    for run in runs:
        user.wait_for_output(run, "Ready", "message.delta")
    folders = [workspace(stack, run) for run in runs]
    journals = [path for run in runs for path in stack.home.glob(f"keepers/*/journal/{run['id']}")]
    stack.kill()
    for folder in folders:
        (folder / "go").touch()
    until(lambda: all("budget_exceeded" in journal.read_text() for journal in journals))
    stack.start()
    assert [user.wait(run)["usage"]["model_calls"] for run in runs] == [3, 3]
    assert user.get("/spend/budget")["unpriced_tokens"] == 6 * 1050


def test_spend_is_listed_by_utc_day_and_only_today_counts(api, owner):
    def charge(organization, at, cost_usd):
        Charge.objects.create(organization=organization, created_at=at, model="m", tokens=10, cost_usd=cost_usd)

    charge(owner.organization, midnight() - timedelta(seconds=1), 500)
    charge(owner.organization, midnight(), 1.5)
    charge(owner.organization, midnight(), None)
    charge(factories.OrganizationFactory(), midnight(), 500)
    days = [(day["calls"], day["usd"], day["unpriced_tokens"]) for day in api.get("/api/v1/spend").json()["results"]]
    assert days == [(2, 1.5, 10), (1, 500, 0)]
    assert len(api.get("/api/v1/spend?days=1").json()["results"]) == 1
    budget = api.get("/api/v1/spend/budget").json()
    assert (budget["usd"], budget["daily_usd"], budget["exhausted"]) == (1.5, 200, None)


@pytest.mark.parametrize("body", [{"daily_usd": -1}, {"daily_usd": 201}, {"daily_usd": "nan"}, {"daily_tokens": 1.5}])
def test_a_bad_budget_names_its_field(api, body):
    refused = api.put("/api/v1/spend/budget", body)
    assert (refused.status_code, refused.json()["errors"][0]["field"]) == (400, next(iter(body)))


def test_only_an_owner_sets_the_budget(api_for, owner):
    member = api_for(factories.MemberFactory(organization=owner.organization))
    assert member.put("/api/v1/spend/budget", {"daily_usd": 1}).status_code == 403


def test_a_compatible_server_is_priced_by_its_address_and_never_by_a_model_s_name():
    assert price_list("ollama", "http://127.0.0.1:11434/v1", "gpt-5.5") == {}
    assert list(price_list("mine", "https://api.deepseek.com/v1", "DeepSeek-Chat")) == ["deepseek-chat"]
