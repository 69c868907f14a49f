import psycopg
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from apps.accounts.actors import member_actor
from apps.core.text import storable
from apps.engines import inside
from apps.memory.models import Memory
from apps.memory.search import search
from apps.memory.store import remember
from tests import factories
from tests.gateway import answers, call, errors, use
from tests.tools import query


def texts(found):
    return [each["text"] if isinstance(each, dict) else each.text for each in found]


def keep(actor, *said, scope="organization"):
    for text in said:
        remember(actor, text, scope, creator="test")


def test_a_run_remembers_a_later_one_recalls_and_forgets(user, stranger):
    said = call("remember", text="Deploys go out on Tuesdays")
    first, again = answers(user.run(f"{said}; {said}"))
    assert first == again
    assert use(stranger, "recall", query="deploy") == {"memories": []}
    assert "not_found" in errors(stranger, call("forget", id=first["id"]))[0]
    recall = call("recall", query="when do we deploy?")
    run = user.run(f"{recall}; {call('forget', id=first['id'])}; {recall}")
    assert [answer.get("memories") for answer in answers(run)] == [[first], None, []]
    assert user.event(run, "memory.recalled")["memories"] == [first]


def test_a_personal_memory_is_hidden_even_from_an_owner(api, api_for, owner):
    colleague = api_for(factories.MemberFactory(organization=owner.organization))
    private = colleague.post("/api/v1/memories", {"text": "likes tabs"}).json()
    colleague.post("/api/v1/memories", {"text": "no tabs here", "scope": "organization"})
    for asked in ("", "?q=tab"):
        assert texts(api.get(f"/api/v1/memories{asked}").json()["results"]) == ["no tabs here"]
    assert texts(colleague.get("/api/v1/memories?q=tab&scope=personal").json()["results"]) == ["likes tabs"]
    assert api.delete(f"/api/v1/memories/{private['id']}").status_code == 404


def test_an_edit_is_searched_at_once_and_cannot_make_a_double(api):
    first, second = (api.post("/api/v1/memories", {"text": text}).json()["id"] for text in ("apples", "pears"))
    assert api.post("/api/v1/memories", {"text": " apples\r\n"}).status_code == 200
    assert api.patch(f"/api/v1/memories/{first}", {"text": "plums"}).json()["scope"] == "personal"
    assert [texts(api.get(f"/api/v1/memories?q={q}").json()["results"]) for q in ("apple", "PLUM")] == [[], ["plums"]]
    assert api.patch(f"/api/v1/memories/{second}", {"text": "plums"}).json()["code"] == "already_remembered"


def test_more_words_and_rarer_words_come_first_and_then_the_newest(actor):
    keep(actor, "the staging database is on kestrel", "kestrel is slow")
    Memory.objects.bulk_create(Memory(organization_id=actor.organization_id, text=f"database {n}") for n in range(600))
    assert texts(search(actor, "which database has Kestrel?", 2)) == [
        "the staging database is on kestrel",
        "kestrel is slow",
    ]
    assert texts(search(actor, "database", 2)) == ["database 599", "database 598"]
    assert texts(search(actor, "database 7", 1)) == ["database 7"]


@pytest.mark.parametrize("asked", ["ÉCOLE", "o'brien", "example.com/a'b\\c", "москва", "ecole", "quoted", "东京"])
def test_words_of_any_spelling_are_found(actor, asked):
    keep(actor, "L'école de O'Brien à Москва, “quoted”, 我在东京工作, example.com/a'b\\c")
    assert len(search(actor, asked, 5)) == 1


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("ab'\\&|!():*<>@- /.") | st.text())
def test_a_query_is_only_ever_words(owner, text):
    colleague = member_actor(factories.MemberFactory(organization=owner.organization))
    keep(member_actor(owner), "a b ab", scope="personal")
    assert search(colleague, storable(f"{text} @{owner.id}"), 5) == []


ECHO = """
import json, sys
for m in map(json.loads, sys.stdin):
    if m.get("method") == "session/prompt":
        update = {"sessionUpdate": "agent_message_chunk", "content": m["params"]["prompt"][0]}
        params = {"sessionId": "s", "update": update}
        print(json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": params}))
    result = {"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"}
    print(json.dumps({"jsonrpc": "2.0", "id": m.get("id"), "result": result}), flush=True)
"""


@pytest.fixture
def echo(user):
    """An engine that answers with the prompt that it was given."""
    command = [f"{inside.PYTHON}/bin/python3", "-ISc", ECHO]
    return user.post("/engines", name="echo", command=command, env={"LD_LIBRARY_PATH": f"{inside.PYTHON}/lib"})["name"]


def test_an_agent_gets_what_bears_on_its_prompt_and_the_timeline_keeps_personal_text_back(user, echo):
    for text, scope in (("deploy with care", "organization"), ("I deploy at night", "personal"), ("cats", "personal")):
        user.post("/memories", text=text, scope=scope)
    run = user.run("Please deploy", engine=echo)
    assert [each in run["result"] for each in ("with care", "at night", "cats")] == [True, True, False]
    assert texts(user.event(run, "memory.recalled")["memories"]) == ["A personal memory.", "deploy with care"]
    assert user.reply(run, "Please deploy", recall=False)["result"] == "Please deploy"


def test_a_broken_memory_table_fails_no_run(stack, user, echo):
    query(stack, "ALTER TABLE memory_memory RENAME TO away")
    try:
        said = errors(user, call("remember", text="x"), call("recall", query="x"))
        run = user.run("deploy", engine=echo)
    finally:
        query(stack, "ALTER TABLE away RENAME TO memory_memory")
    assert [line.split(":")[0] for line in said] == ["memory_unavailable"] * 2
    assert (run["result"], user.event(run, "warning")["code"]) == ("deploy", "memory_unavailable")


@pytest.mark.journey
def test_a_locked_memory_table_holds_no_run_for_ever(stack, user):
    with psycopg.connect(stack.database_url) as holder:
        holder.execute("LOCK memory_memory")
        assert errors(user, call("recall", query="x"))[0].startswith("memory_unavailable")
