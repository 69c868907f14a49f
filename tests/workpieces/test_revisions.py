from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.workpieces import diff
from tests import factories
from tests.gateway import answers, call, errors, use
from tests.tools import gate, query, workspace
from useagent.journeys.stack import until


def test_an_agent_writes_a_person_revises_and_the_agents_stale_edit_is_a_tool_error(user, stranger):
    run = user.run(call("create_workpiece", kind="document", title="Plan", content="one\ntwo"))
    [made] = answers(run)
    assert user.event(run, "workpiece.revised")["url"] == f"/workpieces/{made['id']}"
    user.http.patch(f"/workpieces/{made['id']}", json={"base_revision": 1, "content": "one\r\n2"})
    stale, fresh = (call("revise_workpiece", id=made["id"], base_revision=n, content="one\n2\n3") for n in (1, 2))
    said = errors(user, stale, call("read_workpiece", id=made["id"]), fresh)
    assert said[0].startswith("stale_revision") and r'"one\n2"' in said[1]
    assert [each["number"] for each in user.get(f"/workpieces/{made['id']}/revisions")["results"]] == [3, 2, 1]
    assert [each["revision"] for each in use(user, "list_workpieces", title_contains="PLA")["workpieces"]] == [3]
    assert errors(stranger, fresh)[0].startswith("not_found")


def test_an_agent_imports_a_file_and_exports_it_to_the_user_and_its_workspace(user):
    [made] = answers(user.run(f"printf 'a;b\\n1,5;x\\n' > t.csv; {call('import_workpiece', path='t.csv')}"))
    run = user.run(f"{call('export_workpiece', id=made['id'], format='csv', path='out/t.csv')}; cat out/t.csv")
    assert run["result"].endswith('"a","b"\r\n1.5,"x"\r\n')
    assert [each["name"] for each in user.get(f"/runs/{run['id']}/artifacts")["results"]] == ["t.csv"]


def test_of_simultaneous_edits_one_wins(user):
    path = "/workpieces/" + user.post("/workpieces", kind="document", title="Race")["id"]
    with ThreadPoolExecutor(6) as threads:
        sent = threads.map(lambda n: user.http.patch(path, json={"base_revision": 1, "content": str(n)}), range(6))
    assert sorted(response.status_code for response in sent) == [200, *[409] * 5]


def test_an_edit_sent_twice_makes_one_revision_and_an_old_one_can_be_restored(api, make):
    path = make("spreadsheet", [["a", 1]])
    edit = {"base_revision": 1, "cells": {"b1": True, "Other!A2": "x"}}
    assert [api.patch(path, edit).json()["revision"] for _ in range(2)] == [2, 2]
    assert api.get(path).json()["content"] == [
        {"name": "Sheet1", "rows": [["a", True]]},
        {"name": "Other", "rows": [[], ["x"]]},
    ]
    stale = api.patch(path, {"base_revision": 1, "title": "New"})
    assert (stale.status_code, stale.json()["revision"]) == (409, 2)
    restored = api.patch(path, {"base_revision": 2, "restore": 1}).json()
    assert (restored["revision"], restored["content"]) == (3, api.get(f"{path}?revision=1").json()["content"])


def test_a_diff_names_the_rows_that_changed_however_far_they_moved(api, make):
    rows = [[f"row {n}", n] for n in range(2000)]
    path = make("spreadsheet", rows)
    api.patch(path, {"base_revision": 1, "content": [["new"], *rows[:1500], ["row 1500", "1500"], *rows[1501:]]})
    assert [tuple(each.values()) for each in api.get(f"{path}/diff").json()["changes"] if each["op"] != "same"] == [
        ("added", "Sheet1!1", "new"),
        ("removed", "Sheet1!1501", "row 1500 | 1500"),
        ("added", "Sheet1!1502", "row 1500 | '1500"),
    ]


@given(*[st.lists(st.sampled_from("abcdefghij"), max_size=15)] * 2, st.sampled_from([0, 1000]))
def test_a_diff_holds_both_texts(before, after, max_pairs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(diff, "MAX_PAIRS", max_pairs)
        steps = diff.align(*([diff.Line("", text) for text in side] for side in (before, after)))
    assert [[line.text for op, line in steps if op != left_out] for left_out in ("added", "removed")] == [before, after]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"content": "text"}, "list of rows"),
        ({"content": [[[1]]]}, "Sheet1!A1: a cell is"),
        ({"content": [{"name": "a/b", "rows": []}]}, "name of sheet 1"),
        ({"cells": {"B2": 12345678901234567}}, "B2: spreadsheets keep 15 digits"),
        ({"cells": {"B2": {"date": "31/01/2030"}}}, "B2: Invalid isoformat"),
        ({"cells": {"A1": {"formula": "=cmd|'/c calc'!A0"}}}, "may not reach outside"),
        ({"cells": {"A1": {"formula": '=webservice ("x"&B1)'}}}, "may not reach outside"),
        ({"cells": {"1A": 1}}, "not an address"),
        ({"cells": {"A999999": 1}}, "200,000 cells"),
        ({"cells": {}, "content": []}, "only one"),
        ({"restore": 7}, "No such revision"),
    ],
)
def test_a_bad_edit_names_its_cause_and_changes_nothing(api, make, change, cause):
    path = make("spreadsheet", [[1]])
    assert cause in api.patch(path, {"base_revision": 1, **change}).json()["detail"]
    assert api.get(path).json()["revision"] == 1


def test_viewers_only_read_and_other_organizations_see_nothing(api, api_for, owner, make):
    path = make("document", "x")
    viewer = api_for(factories.MemberFactory(organization=owner.organization, role="viewer"))
    assert (viewer.get(path).status_code, viewer.delete(path).status_code) == (200, 403)
    outsider = api_for(factories.MemberFactory())
    assert {outsider.get(path + part).status_code for part in ("", "/diff", "/revisions", "/export")} == {404}
    assert (api.delete(path).status_code, api.get(path).status_code) == (204, 404)


def test_a_slow_import_holds_up_neither_the_threads_events_nor_stop(stack, user):
    script = f"echo a,b > t.csv; {call('import_workpiece', path='t.csv')} & {gate('go')}; echo heard; sleep 600"
    held_up = "SELECT 1 FROM pg_locks WHERE relation = 'workpieces_workpiece'::regclass AND NOT granted"
    with psycopg.connect(stack.database_url) as blocker:
        blocker.execute("LOCK workpieces_workpiece IN SHARE MODE")
        run = user.submit(script)
        until(lambda: query(stack, held_up))
        (workspace(stack, run) / "go").touch()
        user.wait_for_output(run, "heard")
        user.post(f"/runs/{run['id']}/cancel")
        assert user.wait(run)["status"] == "cancelled"
    until(lambda: not query(stack, "SELECT 1 FROM core_outboxrow WHERE kind = 'workpieces.work'"))
    assert user.get("/workpieces")["results"] == []


@pytest.mark.journey
@pytest.mark.thorough
def test_a_crash_during_an_import_makes_one_workpiece(stack, user):
    armed = stack.arm("workpiece.before_commit")
    run = user.run(f"echo a,b > t.csv; {call('import_workpiece', path='t.csv')}")
    assert (run["status"], armed.exists()) == ("completed", False)
    assert len(user.get("/workpieces")["results"]) == len(user.events(run, "workpiece.revised")) == 1
