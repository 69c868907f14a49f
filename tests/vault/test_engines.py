import uuid

import pytest

from useagent.journeys.model import ScriptedModel
from useagent.journeys.script import say, shell

SLOWLY = 'printf "<%.20s" "$DEPLOY"; sleep 1; echo "$DEPLOY>" | cut -c21-; echo "$DEPLOY" >&2'


@pytest.mark.journey
@pytest.mark.parametrize("engine", ["opencode", "claude", "codex", "gemini"])
@pytest.mark.thorough
def test_a_real_engine_has_the_secret_and_the_proxy_and_shows_neither_half_of_the_value(user, engine):
    value = f"{uuid.uuid4().hex} {uuid.uuid4().hex[:12]}"
    user.put("/secrets/DEPLOY", value=value)
    with ScriptedModel() as model:
        model.connect(user, engine)
        prompt = model.script(shell(f"{SLOWLY}; curl -s http://packages.invalid"), say(f"It is {value} again"))
        run = user.run(prompt, engine=engine, secrets=["DEPLOY"])
    assert (run["status"], run["result"].strip()) == ("completed", "It is [masked] again")
    assert "[masked]>" in user.output(run)
    assert "packages.invalid" in [event["data"].get("host") for event in user.events(run, "warning")]
    stored = user.http.get(f"/runs/{run['id']}/frames", params={"limit": 10_000}).text
    assert [at for at in range(len(value) - 11) if value[at : at + 12] in stored] == []
