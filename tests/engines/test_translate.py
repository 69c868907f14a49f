import json
import subprocess

from hypothesis import example, given
from hypothesis import strategies as st

from apps.engines.translate import finish, translate


def frame(name, **update):
    params = {"update": {"sessionUpdate": name, "toolCallId": "t", **update}}
    return {"type": "acp", "message": {"method": "session/update", "params": params}}


def text(said):
    return [{"type": "content", "content": {"type": "text", "text": said}}]


def change(old, new):
    return [{"type": "diff", "path": "a", "oldText": old, "newText": new}]


def events(*frames):
    return [(kind, {k: v for k, v in data.items() if k != "tool_id"}) for kind, data in translate({}, frames)]


def test_a_call_starts_once_it_is_named_and_its_description_is_not_output():
    assert events(
        frame("tool_call", status="pending", title="Terminal", kind="execute"),
        frame("tool_call_update", title="make test", content=text("Run the tests")),
    ) == [("tool.started", {"title": "make test", "kind": "execute"})]


def test_output_that_is_sent_whole_each_time_is_shown_once():
    updates = [frame("tool_call_update", status="in_progress", content=text(said)) for said in ("a", "ab", "ab", "abc")]
    shown = events(frame("tool_call", status="in_progress"), *updates)
    assert [data["text"] for kind, data in shown if kind == "tool.output"] == ["a", "b", "c"]


def test_an_edit_that_fails_changes_no_file():
    begun = frame("tool_call", status="in_progress", content=change("a", "b"))
    for status, expected in (("failed", 0), ("completed", 1)):
        assert [kind for kind, _ in events(begun, frame("tool_call_update", status=status))].count(
            "file.changed"
        ) == expected


def test_a_command_that_a_signal_ends_has_failed():
    report = text("Output: (empty)\nSignal: 9\nProcess Group PGID: 7")
    ended = frame("tool_call", status="completed", kind="execute", content=report)
    assert events(ended)[1:] == [("tool.finished", {"status": "failed", "exit_code": 137})]


def test_a_small_edit_at_the_end_of_a_large_file_has_a_small_diff():
    old = "".join(f"line {number}\n" for number in range(100_000))
    [_, (_, changed), _] = events(frame("tool_call", status="completed", content=change(old, old + "more\n")))
    assert changed["diff"].splitlines()[2:] == [
        "@@ -99998,3 +99998,4 @@",
        " line 99997",
        " line 99998",
        " line 99999",
        "+more",
    ]


FILES = st.lists(st.sampled_from(["a\n", "b\n", "c\r\n", "\n", "d\x0ce\n"]), max_size=25).map("".join)


@given(FILES, FILES)
@example("a\na\na\nb\nc\nd\ne\n", "a\na\na\na\nb\nc\nd\ne\n")
@example("a\n" * 6, "b\n" + "a\n" * 7)
def test_a_diff_turns_the_old_text_into_the_new(tmp_path_factory, old, new):
    [_, (_, changed), _] = events(frame("tool_call", status="completed", content=change(old, new)))
    file = tmp_path_factory.mktemp("diff") / "a"
    file.write_bytes(old.encode())
    if old != new:
        subprocess.run(["git", "apply", "-p0"], cwd=file.parent, input=f"{changed['diff']}\n".encode(), check=True)
    assert file.read_bytes() == new.encode()


ANYTHING = st.recursive(st.none() | st.integers() | st.text(max_size=2), lambda inner: st.lists(inner, max_size=2))
UPDATES = st.builds(
    lambda name, fields: frame(name, **fields),
    st.sampled_from(["tool_call", "tool_call_update", "plan", "agent_message_chunk"]),
    st.fixed_dictionaries(
        {"toolCallId": st.sampled_from("tu")},
        optional={
            "status": st.sampled_from(["pending", "in_progress", "completed", "failed"]) | ANYTHING,
            "content": st.text("ab", max_size=3).map(text) | st.just(change("a", "b")) | ANYTHING,
            **dict.fromkeys(("title", "rawOutput", "_meta", "locations", "entries"), ANYTHING),
        },
    ),
)


@given(st.lists(UPDATES, max_size=12))
def test_any_updates_give_calls_that_start_and_finish_however_they_are_batched(frames):
    whole, stored, stepwise = {}, "{}", []
    drafts = list(translate(whole, frames))
    for each in frames:
        state = json.loads(stored)
        stepwise += translate(state, [each])
        stored = json.dumps(state)
    assert stepwise == drafts
    running = set()
    for kind, data in [*drafts, *finish(whole, "failed")]:
        if "tool_id" in data:
            assert (data["tool_id"] in running) == (kind != "tool.started")
            (running.discard if kind == "tool.finished" else running.add)(data["tool_id"])
    assert not running
