import json

import pytest

from tests.engines.caller import add_caller, warnings
from tests.tools import gate, query, workspace
from useagent.journeys.model import MISSING_MODEL
from useagent.journeys.script import cut, fail, say, wait
from useagent.journeys.stack import free_port, until


def test_the_relay_swaps_in_the_key_and_passes_on_no_other_credential(user, model):
    headers = {"Authorization": "Bearer mine", "Cookie": "a=b", "OpenAI-Organization": "other", "User-Agent": "it"}
    code = f"say(str(post('chat/completions?key=mine', headers={headers}, model='scripted')[0]))"
    assert user.run(code, engine=add_caller(user, model))["result"] == "200"
    [request] = model.requests
    sent = {name.lower(): value for name, value in request.headers.items()}
    assert request.path == "/v1/chat/completions"
    assert (sent["authorization"], sent["user-agent"]) == (f"Bearer {model.key}", "it")
    assert not sent.keys() & {"cookie", "openai-organization"}


def test_only_model_calls_are_forwarded(user, model):
    paths = ["files", "batches", "v1/messages", "chat/completions/../../files", "responses/resp_1", "responses%0A"]
    code = f"say(str([post(path)[0] for path in {paths}] + [post('responses', 'GET')[0]]))"
    assert user.run(code, engine=add_caller(user, model))["result"] == str([404] * 7)
    assert not model.requests


def test_a_run_with_no_connection_cannot_use_an_earlier_run_s(user, model):
    first = user.run("chat()", engine=add_caller(user, model))
    command = "curl -s -d '{}' 127.0.0.1:7411/model/chat/completions"
    assert "only during a run that has a model connection" in user.reply(first, command, engine="shell")["result"]
    assert len(model.requests) == 1


def test_a_wrong_key_fails_at_the_first_answer_and_is_never_shown(stack, user, model):
    run = user.run("chat(); say('Unheard')", engine=add_caller(user, model, key="sk-wrong-key"))
    assert (run["failure"]["code"], run["result"], len(model.requests)) == ("model_auth", None, 1)
    assert "Incorrect API key provided: [key]" in run["failure"]["message"]
    assert "sk-wrong-key" not in str(query(stack, "SELECT * FROM engines_modelconnection"))
    add_caller(user, model)
    assert user.reply(run, "say(str(chat()[0]))")["result"] == "200"


@pytest.mark.parametrize(
    ("step", "code"),
    [
        (fail(400, "API_KEY_INVALID"), "model_auth"),
        (fail(429, "insufficient_quota"), "model_rate_limited"),
        (fail(400, "The prompt is too long."), "engine_error"),
        (cut(), "model_unavailable"),
    ],
)
def test_a_turn_whose_last_call_failed_is_failed_though_the_engine_ends_it_well(user, model, step, code):
    prompt = model.script(step)
    run = user.run(f"try: chat({prompt!r})\nexcept Exception: pass", engine=add_caller(user, model))
    assert (run["status"], run["failure"]["code"], len(model.requests)) == ("failed", code, 1)


def test_an_error_that_the_engine_gets_past_does_not_fail_the_run(user, model):
    prompt = model.script(fail(400, f"Too long for {model.key}."), say("Fine."))
    code = f"say(chat({prompt!r})[1]); chat(model={MISSING_MODEL!r}); chat({prompt!r})"
    code += f"; chat(model={MISSING_MODEL!r}, tools=[])"
    run = user.run(code, engine=add_caller(user, model))
    assert (run["status"], json.loads(run["result"])["error"]["message"]) == ("completed", "Too long for [key].")


def test_a_short_outage_is_waited_out_with_a_warning(user, model):
    prompt = model.script(fail(529, "Overloaded"), say("Back."))
    run = user.run(f"say(str(chat({prompt!r})[0]))", engine=add_caller(user, model))
    assert (run["status"], run["result"], run["usage"]["model_calls"]) == ("completed", "200", 1)
    assert ["HTTP 529: Overloaded" in warning["message"] for warning in warnings(user, run)] == [True]


def test_a_provider_that_is_gone_is_named(user, model):
    engine = add_caller(user, model, base_url=f"http://127.0.0.1:{free_port()}/v1", retry_seconds=0)
    failure = user.run("chat()", engine=engine)["failure"]
    assert (failure["code"], "scripted could not be reached" in failure["message"]) == ("model_unavailable", True)


def test_a_private_address_is_refused_at_the_call_unless_a_superuser_gave_it(stack, user, model):
    engine = add_caller(user, model)
    query(stack, "UPDATE engines_modelconnection SET private = false WHERE base_url = %s", model.base_url(""))
    assert "USEAGENT_MODEL_PRIVATE_HOSTS" in user.run("chat()", engine=engine)["failure"]["message"]
    assert not model.requests


def test_a_call_that_a_cancel_cuts_short_is_still_counted(user, model):
    prompt = model.script(say("One two"), wait(lambda: False))
    body = {"model": "scripted", "stream": True, "tools": [{}], "messages": [{"role": "user", "content": prompt}]}
    code = f"""
desk = HTTPConnection("127.0.0.1:7411")
desk.request("POST", "/model/chat/completions", {json.dumps(body)!r})
answer = desk.getresponse()
say(answer.readline().decode())
answer.read()
"""
    run = user.submit(code, engine=add_caller(user, model))
    user.wait_for_output(run, "One", "message.delta")
    user.post(f"/runs/{run['id']}/cancel")
    usage = user.wait(run)["usage"]
    assert (usage["estimated"], usage["model_calls"], usage["total_tokens"] > 0) == (True, 1, True)


def test_a_limit_on_cost_holds_while_the_backend_is_down(stack, user, model):
    engine = add_caller(user, model, "openai", model="gpt-5.5")  # $0.0065 a call.
    code = f"import os; say('Ready'); os.system({gate('go')!r})\nwhile True: chat(model='gpt-5.5')"
    run = user.submit(code, engine=engine, limits={"max_cost_usd": 0.02})
    user.wait_for_output(run, "Ready", "message.delta")
    folder = workspace(stack, run)
    stack.kill()
    (folder / "go").touch()
    until(
        lambda: any(b'"seal"' in journal.read_bytes() for journal in stack.home.glob(f"keepers/*/journal/{run['id']}"))
    )
    stack.start()
    run = user.wait(run)
    assert (run["failure"]["code"], run["usage"]["cost_usd"], len(model.requests)) == ("budget_exceeded", 0.026, 4)
    assert user.get("/spend/budget")["usd"] == pytest.approx(0.026)


def test_an_unknown_price_reads_unknown_and_tokens_limit_the_run(user, model):
    run = user.run("while True: chat()", engine=add_caller(user, model), limits={"max_tokens": 2000})
    assert (run["failure"]["code"], run["usage"]["total_tokens"]) == ("budget_exceeded", 2100)
    assert run["usage"]["cost_usd"] is None
    assert user.reply(run, "chat()")["usage"]["total_tokens"] == 1050
